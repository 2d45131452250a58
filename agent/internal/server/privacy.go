//go:build unix

package server

import (
	"os"
	"slices"
	"sync"

	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
)

// owns returns a test for the jobs whose commands a client may read: its user's, and
// from inside a session only that session's. What a model reads leaves the machine.
func (s *Server) owns(p peer) func(protocol.Job) bool {
	inside := sync.OnceValue(func() (ids []string) {
		ancestors := p.process.Ancestors()
		for _, each := range loop.Read(s.Loop, func(s *scheduler.Scheduler) []protocol.Session { return s.Sessions(p.Viewer) }) {
			if each.Alive && slices.ContainsFunc(ancestors, func(a proc.Process) bool { return a.PID == each.PID }) {
				ids = append(ids, each.ID)
			}
		}
		return ids
	})
	// A private store is its user's, also once it has moved to a machine where they have another id.
	ownStore := !s.Shared && p.UID == os.Geteuid()
	return func(view protocol.Job) bool {
		return (ownStore || p.UID == view.UID) && p.Container == view.Container && (len(inside()) == 0 || slices.Contains(inside(), view.Session))
	}
}

func ownsNone(protocol.Job) bool { return false }

// narrow leaves only a public name of the commands in a reply that are not the client's own.
func narrow(reply protocol.Reply, owns func(protocol.Job) bool) protocol.Reply {
	return eachJob(reply, func(view *protocol.Job) {
		if !owns(*view) {
			view.Label, view.Command = redact.Public(view.Label, view.Command), nil
		}
	})
}
