//go:build unix && !linux

package containers

import (
	"net"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

// Supported is false where the kernel does not name a socket's clients. Every container is nobody's there.
const Supported = false

type finder struct {
	socket string
	podman bool
}

func (*finder) dialed(*net.UnixConn)               {}
func (*finder) clients(bool) ([]client, time.Time) { return nil, time.Now() }

func locate(int, string) (proc.Process, string) { return proc.Process{}, "" }
func readCgroup(string) Usage                   { return Usage{} }

// InUse reports whether somebody is connected to the container's stack.
func (*Container) InUse() bool { return false }
