//go:build linux || darwin || freebsd

package inherited

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// A limit is a resource, and how much of it a daemon may come to need.
type limit struct {
	name     string
	resource int
	needed   uint64
}

func limits() []limit {
	return []limit{
		{"the size of files (ulimit -f)", unix.RLIMIT_FSIZE, 1 << 30},
		{"CPU time (ulimit -t)", unix.RLIMIT_CPU, 24 * 60 * 60},
		{"data (ulimit -d)", unix.RLIMIT_DATA, 512 << 20},
		{"virtual memory (ulimit -v)", unix.RLIMIT_AS, 2 << 30},
		{"open files (ulimit -n)", unix.RLIMIT_NOFILE, 1024},
		{"processes (ulimit -u)", unix.RLIMIT_NPROC, 256},
	}
}

func raiseLimits() {
	for _, l := range limits() {
		var now syscall.Rlimit
		if syscall.Getrlimit(l.resource, &now) != nil {
			continue
		}
		// A hard limit that suffices may be the administrator's, and stays. To raise one takes privilege.
		const roomToSpare = 64
		if uint64(now.Max) < l.needed { //nolint:unconvert // signed on FreeBSD
			raised := now
			assign(&raised.Max, roomToSpare*l.needed)
			if syscall.Setrlimit(l.resource, &raised) == nil {
				now = raised
			}
		}
		now.Cur = now.Max
		_ = syscall.Setrlimit(l.resource, &now) // macOS has a lower ceiling on open files, which the runtime has found
	}
}

func assign[N int64 | uint64](field *N, value uint64) { *field = N(value) }

func tightLimits() (names []string) {
	for _, l := range limits() {
		var now syscall.Rlimit
		if syscall.Getrlimit(l.resource, &now) == nil && uint64(now.Max) < l.needed { //nolint:unconvert // signed on FreeBSD
			names = append(names, l.name)
		}
	}
	return names
}
