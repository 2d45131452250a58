package cgroup

import (
	"errors"
	"fmt"
	"syscall"
)

// Nothing is contained on Windows. These let programs that share code with the
// daemon build there.

var errWindows = fmt.Errorf("process trees on Windows: %w", errors.ErrUnsupported)

func readMachineMemory() (MemoryDetails, error) { return MemoryDetails{}, errWindows }
func taskLimit(Process) int64                   { return 0 }
func stopGroup(int)                             {}

// No process is ever found to send these to.
const sigStop, sigContinue = syscall.Signal(-1), syscall.Signal(-2)
