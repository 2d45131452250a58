//go:build unix

package server

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func (s *Server) liveJobs(p peer, prefix string) []protocol.Job {
	return loop.Read(s.Loop, func(s *scheduler.Scheduler) []protocol.Job { return s.Jobs(p.Viewer, prefix) })
}

// find resolves a unique prefix among the peer's jobs: to a live job, a completed one's record, or a refusal.
func (s *Server) find(p peer, prefix string) (live *protocol.Job, stored *job.Record, _ *protocol.Reply) {
	prefix = strings.ToLower(display.Cut(prefix, job.MaxName))
	if prefix == "" {
		return nil, nil, new(refusal(protocol.CodeBadRequest, "the job id is empty"))
	}
	var ids []string
	for _, view := range s.liveJobs(p, prefix) {
		live, ids = &view, append(ids, view.ID)
	}
	s.Loop.Flush() // a job that has just completed is on its way to the store
	records, err := s.Store.JobsWithPrefix(p.storeViewer(), prefix)
	if err != nil && live == nil {
		return nil, nil, new(refusal(protocol.CodeFault, "cannot read the history: "+err.Error()))
	}
	for _, r := range records {
		live, stored, ids = nil, &r, append(ids, r.ID)
	}
	slices.Sort(ids)
	switch ids = slices.Compact(ids); len(ids) {
	case 0:
		return nil, nil, new(refusal(protocol.CodeNotFound, fmt.Sprintf("you have no job %q; `tollrun jobs --all` lists yours", prefix)))
	case 1:
		return live, stored, nil
	}
	return nil, nil, new(refusal(protocol.CodeBadRequest,
		fmt.Sprintf("%q begins the ids of several jobs, such as %s; give more of it", prefix, strings.Join(ids[:min(len(ids), 4)], ", "))))
}

// control shows, waits for, cancels, reaps, keeps, extends or moves one job.
func (s *Server) control(conn *protocol.Conn, p peer, op protocol.Op, id string, extension time.Duration) *protocol.Reply {
	live, stored, reply := s.find(p, id)
	switch {
	case live == nil:
	case op == protocol.OpCancel, op == protocol.OpKeep, op == protocol.OpExtend:
		reply = s.ownJobsOnly(p, op, *live)
	case op == protocol.OpFront:
		reply = s.personsOnly(p, "move job "+live.ID+" to the front", "the order of the queue is the user's to change")
	}
	switch {
	case reply != nil:
		return reply
	case op == protocol.OpKeep && live != nil:
		return s.ask(s.ctx, func(c scheduler.Client) scheduler.Event { return scheduler.Keep{Client: c, ID: live.ID} })
	case op == protocol.OpExtend && live != nil:
		return s.ask(s.ctx, func(c scheduler.Client) scheduler.Event {
			return scheduler.Extend{Client: c, ID: live.ID, By: extension}
		})
	case op == protocol.OpFront && live != nil && !p.Admin:
		return new(refusal(protocol.CodeForbidden, "only root can change the order of a queue that several users share"))
	case op == protocol.OpFront && live != nil:
		return s.ask(s.ctx, func(c scheduler.Client) scheduler.Event { return scheduler.MoveToFront{Client: c, ID: live.ID} })
	case op == protocol.OpKeep || op == protocol.OpExtend || op == protocol.OpFront:
		return new(refusal(protocol.CodeBadRequest, "job "+stored.ID+" has ended"))
	case live == nil:
		return &protocol.Reply{Job: stored.Detail()}
	}

	watch := scheduler.Watch{ID: live.ID, Reap: op == protocol.OpReap}
	switch op {
	case protocol.OpShow:
		live.Processes = s.Runner.Processes(live.ID, s.reader(p).ownsJob(*live))
		return &protocol.Reply{Job: live}
	case protocol.OpCancel:
		watch.CancelBy = "user " + userName(p.User)
	case protocol.OpReap: // reaping ends nothing
		if alive := len(s.Runner.Processes(live.ID, false)); live.State == protocol.Queued || alive > 0 && live.State != protocol.CancelRequested {
			return new(refusal(protocol.CodeBusy, fmt.Sprintf(
				"job %[1]s is %[2]s, with %[3]s alive, so it cannot be reaped; `tollrun job wait %[1]s` waits, `tollrun job cancel %[1]s` ends it",
				live.ID, live.State, scheduler.Processes(max(alive, 1)))))
		}
	}
	ctx, cancel := s.untilHangUp(conn)
	defer cancel()
	return s.watch(ctx, p, watch)
}

// watch returns a job once it is completed, or nil if ctx ends first.
func (s *Server) watch(ctx context.Context, p peer, watch scheduler.Watch) *protocol.Reply {
	reply := s.ask(ctx, func(c scheduler.Client) scheduler.Event {
		watch.Client = c
		return watch
	})
	if reply == nil || reply.Job != nil || reply.Error != nil {
		return reply
	}
	_, stored, refused := s.find(p, watch.ID) // it completed meanwhile
	if stored == nil {
		return cmp.Or(refused, new(refusal(protocol.CodeNotFound, "job "+watch.ID+" is gone")))
	}
	return &protocol.Reply{Job: stored.Detail()}
}

// awaitAll replaces each job by its completed self, until ctx ends.
func (s *Server) awaitAll(ctx context.Context, p peer, jobs []protocol.Job, orKept bool) {
	for i := range jobs {
		if reply := s.watch(ctx, p, scheduler.Watch{ID: jobs[i].ID, OrKept: orKept}); reply != nil && reply.Job != nil {
			jobs[i] = *reply.Job
			jobs[i].Transitions = nil
		}
	}
}

func (s *Server) clean(conn *protocol.Conn, p peer, request protocol.Request) *protocol.Reply {
	s.Runner.CatchUpSessions()
	reply := s.ask(s.ctx, func(c scheduler.Client) scheduler.Event {
		return scheduler.Clean{Client: c, Viewer: p.Viewer, All: request.All, DryRun: request.DryRun}
	})
	if reply != nil && !request.DryRun {
		ctx, cancel := s.untilHangUp(conn)
		defer cancel()
		// The runner may find only now that an orphan has detached.
		s.awaitAll(ctx, p, reply.Jobs, !request.All)
		reply.Jobs = slices.DeleteFunc(reply.Jobs, func(job protocol.Job) bool { return job.Kept })
	}
	return reply
}

func (s *Server) pause(p peer, request protocol.Request) *protocol.Reply {
	if !p.Admin {
		return new(refusal(protocol.CodeForbidden, "only root can pause or resume a queue that several users share"))
	}
	if refused := s.ownPauseOnly(p, request.Op); refused != nil {
		return refused
	}
	var event scheduler.SetPause
	if request.Op == protocol.OpPause {
		event.Pause = &session.Pause{By: userName(p.User)}
		if request.For > 0 {
			event.Pause.Until = time.Now().Add(request.For)
		}
	}
	s.Loop.Post(event)
	s.Loop.Flush()
	return s.status(p, "")
}

// stop has the daemon exit once it has answered. Forced, it first cancels the live jobs.
func (s *Server) stop(p peer, force bool) *protocol.Reply {
	if !p.Admin {
		return new(refusal(protocol.CodeForbidden, "only root can stop a daemon that serves several users"))
	}
	if refused := s.personsOnly(p, "tollrun daemon stop", "the daemon serves every session"); refused != nil {
		return refused
	}
	reply := s.ask(s.ctx, func(c scheduler.Client) scheduler.Event { return scheduler.StopDaemon{Client: c, Force: force} })
	if reply == nil || reply.Error != nil {
		return reply
	}
	// The next daemon goes on with those that will not die.
	ctx, cancel := context.WithTimeout(s.ctx, time.Duration(s.Settings.Current().Jobs.Grace)+stallLimit)
	defer cancel()
	s.awaitAll(ctx, p, reply.Jobs, false)
	return &protocol.Reply{Agent: s.describe()}
}

// exitIfStopping leaves the wrappers of cancelled jobs a moment to hear of it, or each would start a new daemon to ask.
func (s *Server) exitIfStopping() {
	if !loop.Read(s.Loop, (*scheduler.Scheduler).Load).Stopping {
		return
	}
	for start := time.Now(); s.Connections() > 1 && time.Since(start) < time.Second; {
		time.Sleep(10 * time.Millisecond)
	}
	s.Unlisten()
	s.Exit()
}
