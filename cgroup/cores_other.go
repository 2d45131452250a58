//go:build !linux

package cgroup

// Only Linux can bind another process to CPUs.
type cores struct{}

func (*cores) choose(*common, Process, int) error { return nil }
func (*cores) apply(Process) error                { return nil }
func (*cores) restore(Process)                    {}
func (*cores) release(*common)                    {}
