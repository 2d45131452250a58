//go:build unix

package server

import (
	"os"
	"slices"
	"sync"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// A reader is a client that is shown commands. It may read its user's, and from inside
// a session only that session's: what a model reads leaves the machine.
type reader struct {
	peer
	// ownStore is true of a private daemon's user, also once the store has moved to a machine where they have another id.
	ownStore bool
	inside   func() []protocol.Session
}

func (s *Server) reader(p peer) reader {
	return reader{peer: p, ownStore: !s.Shared && p.UID == os.Geteuid(), inside: sync.OnceValue(func() []protocol.Session {
		ancestors := p.process.Ancestors()
		sessions := loop.Read(s.Loop, func(s *scheduler.Scheduler) []protocol.Session { return s.Sessions(p.Viewer) })
		return slices.DeleteFunc(sessions, func(each protocol.Session) bool {
			return !each.Alive || !slices.ContainsFunc(ancestors, func(a proc.Process) bool { return a.PID == each.PID })
		})
	})}
}

func (r reader) owns(uid int, container string, isOf func(protocol.Session) bool) bool {
	return (r.ownStore || r.UID == uid) && r.Container == container && (len(r.inside()) == 0 || slices.ContainsFunc(r.inside(), isOf))
}

func (r reader) ownsJob(view protocol.Job) bool {
	return r.owns(view.UID, view.Container, func(s protocol.Session) bool { return s.ID == view.Session })
}

func (r reader) ownsRecord(origin verdict.Origin) bool {
	return r.owns(origin.UID, origin.Container, func(s protocol.Session) bool { return slices.Contains(s.Conversations, origin.Owner) })
}

// ownsHistory reports whether every job that the store shows it is its own.
func (r reader) ownsHistory() bool { return (r.ownStore || !r.Admin) && len(r.inside()) == 0 }

func ownsNone(protocol.Job) bool { return false }

// narrow leaves only a public name of the commands in a reply that are not the client's own.
func narrow(reply protocol.Reply, owns func(protocol.Job) bool) protocol.Reply {
	return eachJob(reply, func(view *protocol.Job) {
		if !owns(*view) {
			view.Label, view.Command = job.PublicName(*view), nil
		}
	})
}
