package client

import (
	"net"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// DialSocket reaches the daemon that listens at path, and no other.
func DialSocket(path string) (*protocol.Conn, error) {
	name, release, err := home.SocketName(path)
	if err != nil {
		return nil, err
	}
	defer release()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: name, Net: "unix"})
	if err != nil {
		return nil, err
	}
	return protocol.NewConn(conn), nil
}
