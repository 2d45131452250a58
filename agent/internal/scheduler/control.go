package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Watch asks for a job once it is completed. The reply is empty if the job is not live.
type Watch struct {
	Client Client
	ID     string
	// CancelBy, if set, names who cancels the job first.
	CancelBy string
	// Reap gives up soon on an exit status that has not come.
	Reap bool
}

func (e Watch) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	switch {
	case j == nil:
		s.reply(e.Client, protocol.Reply{})
		return
	case j.stuck:
		s.refuse(e.Client, protocol.CodeFault, "job "+j.ID+" "+stuckNote)
		return
	}
	j.watchers, s.byClient[e.Client] = append(j.watchers, e.Client), j
	if e.CancelBy != "" {
		s.requestStop(j, cancelCause(j, e.CancelBy))
	}
	if e.Reap && j.Life.State == protocol.Reaped {
		j.reportBy = s.now.Add(time.Second)
	}
}

// StopDaemon asks whether the daemon may exit. Calls and helpers do not keep it:
// the next daemon takes them over. With Force, every job is cancelled. The reply lists those.
type StopDaemon struct {
	Client Client
	Force  bool
}

func (e StopDaemon) apply(s *Scheduler) {
	blocking := s.where(func(j *liveJob) bool {
		return e.Force || j.inQueue || j.Kind != protocol.Call && j.Kind != protocol.Helper
	})
	reply := protocol.Reply{Jobs: s.views(blocking)}
	if len(blocking) > 0 && !e.Force {
		reply.Error = &protocol.Error{Code: protocol.CodeBusy,
			Message: "the daemon still has " + display.Count(len(blocking), "live job") + "; `tollrun daemon stop --force` cancels them"}
		s.reply(e.Client, reply)
		return
	}
	s.stopping, s.stopAsked = true, true
	for _, j := range blocking {
		s.requestStop(j, cancelCause(j, "`tollrun daemon stop --force`"))
	}
	s.reply(e.Client, reply)
}

// Exiting says that the daemon is about to exit. Nothing starts any more, and nothing stays paused.
type Exiting struct{}

func (Exiting) apply(s *Scheduler) {
	s.stopping = true
	for _, j := range s.started {
		if j.pause != nil {
			s.cutPauseShort(j)
		}
	}
}

// SetHold is `tollrun pause`, or with no Hold `tollrun resume`.
type SetHold struct{ Hold *session.Hold }

func (e SetHold) apply(s *Scheduler) { s.setHold(e.Hold) }

func (s *Scheduler) setHold(hold *session.Hold) {
	s.stateChanged = s.stateChanged || hold != s.hold
	switch s.hold = hold; {
	case hold == nil:
		s.queue.Resume()
	case hold.Until.IsZero():
		s.queue.Pause(fmt.Sprintf("user %s has paused heavy work, until they run `tollrun resume`", hold.By))
	default:
		s.queue.Pause(fmt.Sprintf("user %s has paused heavy work until %s", hold.By, hold.Until.Format("15:04:05 MST")))
	}
	s.dispatch()
}

// MoveToFront has a waiter go first.
type MoveToFront struct {
	Client Client
	ID     string
}

func (e MoveToFront) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || !j.waits() || !s.queue.MoveToFront(j.ID) {
		s.refuse(e.Client, protocol.CodeBadRequest, "job "+e.ID+" is not waiting in the queue")
		return
	}
	s.dispatch()
	s.reply(e.Client, protocol.Reply{Job: new(s.view(j))})
}
