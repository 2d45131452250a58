package proc

import (
	"context"
	"errors"
	"fmt"
)

// Nothing is contained on Windows. These let programs that share code with the
// daemon build there.

var errWindows = fmt.Errorf("process trees on Windows: %w", errors.ErrUnsupported)

func readStatus(int) (Status, error)     { return Status{}, errWindows }
func listProcesses(func(entry)) error    { return errWindows }
func describe(int) (Description, error)  { return Description{}, errWindows }
func readArgv(int) []string              { return nil }
func readEnviron(int) []string           { return nil }
func readDir(int) string                 { return "" }
func readIgnoredSignals(int) uint64      { return 0 }
func readMemory(int) int64               { return 0 }
func readCounters(int) (counters, error) { return counters{}, errWindows }
func readBootID() string                 { return "" }

// Wait fails on Windows.
func (Process) Wait(context.Context) error { return errWindows }

func readDiskWrites(int) int64      { return 0 }
func readFileSystems() []FileSystem { return nil }
