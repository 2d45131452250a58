package cgroup

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Nothing is contained on Windows. These let programs that share code with an
// daemon build there.

var errWindows = fmt.Errorf("process trees on Windows: %w", errors.ErrUnsupported)

func readStatus(int) (status, error)           { return status{}, errWindows }
func readTable() (map[int]status, error)       { return nil, errWindows }
func describe(int) (Description, error)        { return Description{}, errWindows }
func measure([]Process) (int64, time.Duration) { return 0, 0 }
func sessionOf(int) int                        { return -1 }
func readBootID() string                       { return "" }
func readMachineMemory() (Memory, error)       { return Memory{}, errWindows }

// Wait fails on Windows.
func (Process) Wait(context.Context) error { return errWindows }
