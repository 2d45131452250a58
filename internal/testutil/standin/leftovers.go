//go:build unix

package standin

import (
	"bytes"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// killLeftovers kills the processes in those sessions that have variable in their
// environment. A session's number alone may have passed to a stranger.
func killLeftovers(sessions []int, variable string) {
	for _, pid := range pids() {
		if session, err := unix.Getsid(pid); err == nil && slices.Contains(sessions, session) && bytes.Contains(environment(pid), []byte(variable)) {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
		}
	}
}
