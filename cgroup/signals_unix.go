//go:build unix

package cgroup

import (
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	sigStop     = syscall.SIGSTOP
	sigContinue = syscall.SIGCONT
)

// stopGroup stops a process group in one step, which no fork can outrun. If it
// fails, the members are still stopped one by one.
func stopGroup(group int) {
	if own, _ := unix.Getpgid(0); group > 1 && group != own {
		_ = unix.Kill(-group, unix.SIGSTOP)
	}
}
