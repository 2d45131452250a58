//go:build !windows

package hook

import "golang.org/x/sys/unix"

// hasDaemon is true where the wrapper and the daemon run.
const hasDaemon = true

// nobodyReads reports whether the other end of the hook's output is closed.
func nobodyReads() bool {
	answer := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLOUT}}
	_, err := unix.Poll(answer, 0)
	return err == nil && answer[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
