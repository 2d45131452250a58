package doctor

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

// peerOf returns the pid of the process that listens on a socket, or 0, and whether a signal has stopped it.
func peerOf(socket int) (pid int, stopped bool) {
	peer, err := syscall.GetsockoptUcred(socket, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return 0, false
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", peer.Pid)) // hidden, or in another pid namespace
	return int(peer.Pid), bytes.Contains(status, []byte("\nState:\tT"))
}
