//go:build linux || darwin || freebsd

package inherited

import (
	"os"
	"runtime"
	"syscall"
)

// Undo lifts all that this process may lift. It must run before any other work,
// since it may start the program again: that leaves only the thread that was
// changed, and has the runtime count the CPUs anew.
func Undo() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	raiseLimits()
	// Only what really changed counts, so the second start finds nothing to do.
	if changed := resetScheduling(); !changed {
		return
	}
	if program, err := os.Executable(); err == nil {
		_ = syscall.Exec(program, os.Args, os.Environ()) // if that fails, it goes on as it is
	}
}

// Find looks at this process as it is now.
func Find() (r Remains) {
	for _, limit := range tightLimits() {
		r.Cramped = true
		r.Problems = append(r.Problems, "the daemon inherited a hard limit on "+limit+
			" from the command that started it, so it exits whenever it is idle; start it from a shell without that limit")
	}
	for _, setting := range lowPriorities() {
		r.Problems = append(r.Problems, "the daemon inherited "+setting+" from the command that started it, and may not undo that; start it from an ordinary shell")
	}
	return r
}
