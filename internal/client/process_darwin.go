package client

import "golang.org/x/sys/unix"

func visiblePeer(socket int) int {
	pid, err := unix.GetsockoptInt(socket, unix.SOL_LOCAL, unix.LOCAL_PEERPID)
	if err != nil {
		return 0
	}
	return pid
}

func frozen(int) bool { return false }
