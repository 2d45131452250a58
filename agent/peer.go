//go:build unix

package agent

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"sync"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/watch"
	"github.com/tollrun/tollrun/cgroup"
)

// A principal is one user in one container. Jobs and evidence are kept apart by it.
type principal struct {
	uid       int
	container string
}

// A peer is a client as the kernel describes it.
type peer struct {
	principal
	process cgroup.Process
	group   int    // its process group
	mailbox string // the mailbox through which it came, if any
	// admin is root on the host, or the user whose own daemon this is.
	admin bool
}

func (p peer) mayUse(other principal) bool { return p.admin || p.principal == other }

func (p peer) viewer() store.Viewer {
	return store.Viewer{UID: p.uid, Container: p.container, All: p.admin}
}

func (p peer) watched() watch.Peer {
	return watch.Peer{Process: p.process, UID: p.uid, Container: p.container, Root: p.admin}
}

// sharesOurView reports whether the daemon can open the principal's paths as its own.
func (p principal) sharesOurView(mode Mode) bool {
	return p.container == "" && (!mode.shared() || p.uid == 0 && mode == System)
}

// identifySocket names the process at the other end of a socket.
func (s *server) identifySocket(conn *net.UnixConn) (peer, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer{}, err
	}
	var process cgroup.Process
	var uid int
	var readErr error
	err = raw.Control(func(fd uintptr) { process, uid, readErr = peerOf(int(fd)) })
	var p peer
	if err = errors.Join(err, readErr); err == nil {
		p, err = s.identify(process, uid)
	}
	// A hook does not wait long, and its records still count. With one user there is nobody to mistake it for.
	if errors.Is(err, cgroup.ErrGone) && !s.mode.shared() && uid == os.Geteuid() {
		return peer{principal: principal{uid: uid}, process: cgroup.Process{PID: process.PID}}, nil
	}
	return p, err
}

func (s *server) identify(process cgroup.Process, uid int) (peer, error) {
	described, err := process.Describe()
	if err != nil {
		return peer{}, err
	}
	if described.UID != uid && uid != 0 {
		return peer{}, fmt.Errorf("process %d runs as user %d, not %d", process.PID, described.UID, uid)
	}
	p := peer{principal: principal{uid, described.Container}, process: process, group: described.Group}
	p.admin = p.container == "" && (uid == 0 || uid == os.Geteuid())
	return p, nil
}

var hostUsers sync.Map // uid to name

// userName is the number inside a container, whose names the host does not know.
func (p principal) userName() string {
	name := strconv.Itoa(p.uid)
	if p.container != "" {
		return name
	}
	if known, ok := hostUsers.Load(p.uid); ok {
		return known.(string)
	}
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	hostUsers.Store(p.uid, name)
	return name
}
