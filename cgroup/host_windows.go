package cgroup

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Nothing is contained on Windows. These let programs that share code with the
// daemon build there.

var errWindows = fmt.Errorf("process trees on Windows: %w", errors.ErrUnsupported)

func startWithTimedInput(*exec.Cmd, time.Duration) (*os.File, error) { return nil, errWindows }

func readMachine() (Machine, error) { return Machine{}, errWindows }
func taskLimit(Process) int64       { return 0 }
func stopGroup(int)                 {}

// No process is ever found to send these to.
const sigStop, sigContinue = syscall.Signal(-1), syscall.Signal(-2)
