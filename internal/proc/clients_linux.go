package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// SocketInodes lists the sockets that the process has open. It is empty if we may not look.
func (p Process) SocketInodes() (inodes []uint64) {
	p.eachOpen(func(_ int, target string) {
		if text, ok := strings.CutPrefix(target, "socket:["); ok {
			inode, _ := strconv.ParseUint(strings.TrimSuffix(text, "]"), 10, 64) // the kernel wrote it
			inodes = append(inodes, inode)
		}
	})
	return inodes
}

// HasClients reports whether a TCP connection to one of the ports is open in our
// network, or closed in the last minute. It needs no listener: a firewall may forward the port.
func HasClients(ports []int) bool {
	return len(ports) > 0 && slices.ContainsFunc(readTCP(os.Getpid()), func(s tcpSocket) bool {
		return (s.state == tcpEstablished || s.state == tcpTimeWait) && (slices.Contains(ports, s.port) || slices.Contains(ports, s.remotePort))
	})
}
