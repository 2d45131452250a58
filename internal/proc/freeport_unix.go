//go:build unix

package proc

import (
	"errors"
	"syscall"
)

// FreePort returns the first of the next hundred TCP ports that no socket is bound to, or 0.
func FreePort(above int) int {
	const lastPort = 65535
	for port := above + 1; port <= min(above+100, lastPort); port++ {
		v4, v6 := tryBind(syscall.AF_INET, &syscall.SockaddrInet4{Port: port}), tryBind(syscall.AF_INET6, &syscall.SockaddrInet6{Port: port})
		if v4 == nil && !errors.Is(v6, syscall.EADDRINUSE) {
			return port
		}
	}
	return 0
}

// tryBind does not listen, so nobody can connect and no firewall asks.
func tryBind(family int, address syscall.Sockaddr) error {
	syscall.ForkLock.RLock() // a child would keep the port
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(family, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	return syscall.Bind(socket, address)
}
