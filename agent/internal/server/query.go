//go:build unix

package server

import (
	"slices"
	"strings"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/protocol"
)

// maxListed bounds the completed jobs that a shared daemon reads for a plain user.
const maxListed = 10_000

func (s *Server) describe() *protocol.Agent {
	daemon := s.Describe()
	daemon.LiveJobs, daemon.Problems = loop.Read(s.Loop, (*scheduler.Scheduler).Load).Jobs, append(daemon.Problems, s.problems()...)
	if err := s.Store.WriteError(); err != nil {
		daemon.Problems = append(daemon.Problems, "jobs cannot be recorded: "+err.Error())
	}
	return &daemon
}

func (s *Server) problems() (problems []string) {
	if problem := s.Settings.Current().Problem; problem != nil {
		problems = append(problems, "the daemon does not use its config as it is now: "+strings.ReplaceAll(problem.Error(), "\n", "; "))
	}
	if problem := s.Store.Problem; problem != "" {
		problems = append(problems, problem)
	}
	return problems
}

func (s *Server) status(p peer, only string) *protocol.Reply {
	if only != "" {
		if err := config.CheckResource(only); err != nil {
			return new(refusal(protocol.CodeBadRequest, err.Error()))
		}
	}
	machine := s.Runner.Machine()
	status := loop.Read(s.Loop, func(s *scheduler.Scheduler) protocol.Status { return s.Status(p.Viewer, only, machine) })
	return &protocol.Reply{Status: &status, Notices: s.problems()}
}

func (s *Server) sessions(p peer) *protocol.Reply {
	s.Runner.CatchUpSessions()
	return &protocol.Reply{Sessions: loop.Read(s.Loop, func(s *scheduler.Scheduler) []protocol.Session { return s.Sessions(p.Viewer) })}
}

// list answers with the peer's live jobs, and with All its newest completed ones, oldest first.
// The daemon holds one page of them at a time.
func (s *Server) list(conn *protocol.Conn, p peer, request protocol.Request) *protocol.Reply {
	// Live jobs are read first, so that one which completes meanwhile is not missed.
	live := s.liveJobs(p, "")
	for i := range live {
		if request.Inotify && live[i].UID == p.UID {
			live[i].InotifyInstances, live[i].InotifyWatches = s.Runner.Inotify(live[i].ID)
		}
	}
	if !request.All {
		return &protocol.Reply{Jobs: live}
	}
	limit := request.Limit
	if limit <= 0 {
		limit = int(s.Settings.Current().Jobs.History)
	}
	if !p.Admin {
		limit = min(limit, maxListed)
	}
	wasLive := map[string]bool{}
	for _, view := range live {
		wasLive[view.ID] = true
	}
	s.Loop.Flush()

	var page []protocol.Job
	err := s.Store.CompletedJobs(p.storeViewer(), request.Since, limit, func(records []job.Record) error {
		if len(page) > 0 {
			if err := send(conn, narrow(protocol.Reply{Jobs: page, More: true}, s.reader(p).ownsJob)); err != nil {
				return err
			}
			page = page[:0]
		}
		first := len(page)
		for _, r := range records {
			for len(live) > 0 && live[0].Created.Before(r.Created) {
				page, live = append(page, live[0]), live[1:]
			}
			if !wasLive[r.ID] {
				page = append(page, r.View())
			}
		}
		slices.SortFunc(page[first:], job.ByAge) // the store orders by the millisecond
		return nil
	})
	if err != nil {
		return new(refusal(protocol.CodeFault, "cannot read the history: "+err.Error()))
	}
	return &protocol.Reply{Jobs: append(page, live...)}
}
