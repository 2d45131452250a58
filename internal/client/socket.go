package client

import (
	"net"
	"sync"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// DialSocket reaches the daemon that listens at path, and no other.
func DialSocket(path string) (*protocol.Conn, error) {
	conn, err := dialUnix(path)
	if err != nil {
		return nil, err
	}
	return protocol.NewConn(&watched{
		Transport: conn,
		pid:       sync.OnceValue(func() int { return listenerOf(conn) }),
		redial:    func() (protocol.Transport, error) { return dialUnix(path) },
	}), nil
}

func dialUnix(path string) (*net.UnixConn, error) {
	name, release, err := home.SocketName(path)
	if err != nil {
		return nil, err
	}
	defer release()
	return net.DialUnix("unix", nil, &net.UnixAddr{Name: name, Net: "unix"})
}

// listenerOf needs no help from the daemon. It is 0 for one whose process is hidden from us.
func listenerOf(conn *net.UnixConn) (pid int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pid = visiblePeer(int(fd)) }) // then the pid stays unknown
	}
	return pid
}
