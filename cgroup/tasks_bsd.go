//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package cgroup

import (
	"math"

	"golang.org/x/sys/unix"
)

// The limit of another process cannot be read here, so the system limits stand in for it.
func taskLimit(Process) int64 {
	limit := int64(math.MaxInt32)
	for _, name := range []string{"kern.maxproc", "kern.maxprocperuid"} {
		if n, err := unix.SysctlUint32(name); err == nil && n > 0 {
			limit = min(limit, int64(n))
		}
	}
	return limit
}
