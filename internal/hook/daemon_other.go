//go:build !windows

package hook

import (
	"os"

	"golang.org/x/sys/unix"
)

// hasDaemon is true where the wrapper and the daemon run.
const hasDaemon = true

// firstParent is the pid of the harness, or -1 if nobody reads the hook's answer
// any more. The harness has then died, and the parent is whoever inherits orphans.
func firstParent() int {
	parent := os.Getppid()
	answer := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLOUT}}
	if _, err := unix.Poll(answer, 0); err == nil && answer[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0 {
		return -1
	}
	return parent
}
