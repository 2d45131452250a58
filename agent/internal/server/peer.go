//go:build unix

package server

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"sync"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/internal/proc"
)

// A peer is a client as the kernel describes it. An admin is root on the host, or the user whose own daemon this is.
type peer struct {
	job.Viewer
	process  proc.Process
	group    int    // its process group
	mailbox  string // the mailbox through which it came, if any
	override bool   // it has set protocol.ControlOverride
}

func (p peer) storeViewer() store.Viewer {
	return store.Viewer{UID: p.UID, Container: p.Container, All: p.Admin}
}

func (p peer) traced() tracing.Client {
	return tracing.Client{Process: p.process, UID: p.UID, Container: p.Container, Root: p.Admin}
}

// identifySocket names the process at the other end of a socket.
func (s *Server) identifySocket(conn *net.UnixConn) (peer, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer{}, err
	}
	var process proc.Process
	var uid int
	var readErr error
	err = raw.Control(func(fd uintptr) { process, uid, readErr = peerOf(int(fd)) })
	var p peer
	if err = errors.Join(err, readErr); err == nil {
		p, err = identify(process, uid)
	}
	// A hook does not wait long, and its records still count. With one user there is nobody to mistake it for.
	if errors.Is(err, proc.ErrGone) && !s.Shared && uid == os.Geteuid() {
		return peer{Viewer: job.Viewer{User: job.User{UID: uid}}, process: proc.Process{PID: process.PID}}, nil
	}
	return p, err
}

func identify(process proc.Process, uid int) (peer, error) {
	described, err := process.Describe()
	if err != nil {
		return peer{}, err
	}
	if described.UID != uid && uid != 0 {
		return peer{}, fmt.Errorf("process %d runs as user %d, not %d", process.PID, described.UID, uid)
	}
	p := peer{process: process, group: described.Group}
	p.User = job.User{UID: uid, Container: described.Container}
	p.Admin = p.Container == "" && (uid == 0 || uid == os.Geteuid())
	return p, nil
}

var hostUsers sync.Map // uid to name

// userName is the number inside a container, whose names the host does not know.
func userName(u job.User) string {
	name := strconv.Itoa(u.UID)
	if u.Container != "" {
		return name
	}
	if known, ok := hostUsers.Load(u.UID); ok {
		return known.(string)
	}
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	hostUsers.Store(u.UID, name)
	return name
}
