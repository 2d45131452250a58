package cgroup

import (
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

// From <linux/ioprio.h>. A priority is a class and, in the low bits, a level.
const (
	ioprioWhoThread  = 1
	ioprioClassShift = 13
	ioprioUnset      = 0
	ioprioBestEffort = 2 << ioprioClassShift
	ioprioLowest     = ioprioBestEffort | 7
)

// changeIOPriority sets the priority of each thread whose present one matches.
func changeIOPriority(p Process, matches func(uintptr) bool, to uintptr) {
	for _, thread := range proc.Process(p).ThreadIDs() {
		if now, _, errno := unix.Syscall(unix.SYS_IOPRIO_GET, ioprioWhoThread, uintptr(thread), 0); errno == 0 && matches(now) {
			_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, ioprioWhoThread, uintptr(thread), to)
		}
	}
}

func readNProc(p Process) (limit unix.Rlimit, ok bool) {
	ok = p.Alive() && unix.Prlimit(p.PID, unix.RLIMIT_NPROC, nil, &limit) == nil
	return limit, ok
}

func (s settings) applyLimits(p Process) {
	if s.YieldsDisk {
		// The idle class is lower still, and stays.
		changeIOPriority(p, func(now uintptr) bool { return now < ioprioLowest }, ioprioLowest)
	}
	if s.NProc == 0 {
		return
	}
	if limit, ok := readNProc(p); ok && limit.Cur > s.NProc {
		_ = unix.Prlimit(p.PID, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: s.NProc, Max: limit.Max}, nil)
	}
}

func (s settings) restoreLimits(p Process) {
	if s.YieldsDisk {
		changeIOPriority(p, func(now uintptr) bool { return now == ioprioLowest }, ioprioUnset)
	}
	if limit, ok := readNProc(p); ok && s.NProc != 0 && limit.Cur == s.NProc {
		_ = unix.Prlimit(p.PID, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: min(s.NProcBefore, limit.Max), Max: limit.Max}, nil)
	}
}
