//go:build !linux

package cgroup

// Only Linux lets one process set the limits or the I/O priority of another.

func (settings) applyLimits(Process)   {}
func (settings) restoreLimits(Process) {}
func (*settings) limitForks(Process)   {}
