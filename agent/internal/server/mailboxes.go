//go:build unix

package server

import (
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/mailbox"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Each mailbox takes an inotify instance, of which the kernel gives a user 128.
// Past a bound, the one that was named longest ago is dropped until a hook names it again.
const (
	maxMailboxes        = 96
	maxMailboxesPerUser = 4
)

// mailboxes are those being served, in the order in which they were last named.
type mailboxes struct {
	mu     sync.Mutex
	served []servedMailbox
	closed bool
}

type servedMailbox struct {
	*mailbox.Box
	user job.Account
}

// serveMailbox serves the directory that the process sees at path.
func (s *Server) serveMailbox(user job.User, process proc.Process, path string) error {
	pid := process.PID
	if s.Runner.SharesOurView(user) {
		pid = 0
	}
	box, err := mailbox.Open(pid, user.UID, filepath.Join("/", path))
	if err != nil {
		return err
	}
	m := &s.mailboxes
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.IndexFunc(m.served, func(old servedMailbox) bool { return old.Same(box) }); i >= 0 {
		known := m.served[i]
		m.served = append(slices.Delete(m.served, i, i+1), known)
		return box.Close()
	}
	if m.closed {
		return box.Close()
	}
	m.makeRoom(user.Account(s.Sidecar))
	err = box.Serve(func(conn *protocol.Conn, client cgroup.Process) {
		go s.serveSandboxed(conn, proc.Process(client), user.UID, path)
	})
	if err == nil {
		m.served = append(m.served, servedMailbox{box, user.Account(s.Sidecar)})
	}
	return err
}

func (s *Server) serveSandboxed(conn *protocol.Conn, client proc.Process, uid int, path string) {
	p, err := identify(client, uid)
	if err == nil {
		_, err = conn.Write([]byte{protocol.MailboxGreeting})
	}
	if err != nil {
		conn.Close()
		return
	}
	p.mailbox, p.Admin = path, false
	s.serve(conn, p)
}

func (m *mailboxes) makeRoom(user job.Account) {
	oldest, count := 0, 0
	for i, box := range slices.Backward(m.served) {
		if box.user == user {
			oldest, count = i, count+1
		}
	}
	if count >= maxMailboxesPerUser || len(m.served) >= maxMailboxes {
		m.served[oldest].Close()
		m.served = slices.Delete(m.served, oldest, oldest+1)
	}
}

func (m *mailboxes) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, box := range m.served {
		box.Close()
	}
	m.served, m.closed = nil, true
}

// ReopenMailboxes serves the sandboxed wrappers that are trying to come back after a restart.
func (s *Server) ReopenMailboxes(jobs []job.Record) {
	if _, err := os.Stat(s.Home.Mailbox); err == nil && !s.Shared {
		s.warn("serve the mailbox", s.serveMailbox(job.User{UID: os.Geteuid()}, proc.Process{}, s.Home.Mailbox))
	}
	for _, r := range jobs {
		if r.Run.Mailbox != "" && r.Run.Boot == proc.BootID() && r.Run.Wrapper.Alive() {
			s.warn("serve a mailbox", s.serveMailbox(r.User, r.Run.Wrapper, r.Run.Mailbox))
		}
	}
}
