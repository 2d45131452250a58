package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/agent/internal/settings"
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
	// OrKept also asks for it once it is kept.
	OrKept bool
}

func (e Watch) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	switch {
	case j == nil:
		s.reply(e.Client, protocol.Reply{})
		return
	case j.phase == stuck:
		s.refuse(e.Client, protocol.CodeFault, "job "+j.ID+" "+stuckNote(j))
		return
	case j.Kept && e.OrKept:
		s.reply(e.Client, protocol.Reply{Job: j.Detail()})
		return
	}
	j.watchers = append(j.watchers, watcher{e.Client, e.OrKept})
	s.byClient[e.Client] = j
	if e.CancelBy != "" {
		s.requestStop(j, cancelCause(j, e.CancelBy))
	}
	if e.Reap && j.Life.State == protocol.Reaped {
		j.reportBy = s.now.Add(time.Second)
	}
}

// StopDaemon asks whether the daemon may exit. Only checks and git jobs keep it:
// the next daemon takes the rest over. With Force, all but the shared servers are cancelled. The reply lists those.
type StopDaemon struct {
	Client Client
	Force  bool
}

func (e StopDaemon) apply(s *Scheduler) {
	blocking := s.where(func(j *liveJob) bool {
		return e.Force && j.Kind != protocol.Shared || j.inQueue() || j.Kind == protocol.Admitted || j.Git != nil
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

// Exiting says that the daemon is about to exit. Nothing starts any more, and nothing stays frozen.
type Exiting struct{}

func (Exiting) apply(s *Scheduler) {
	s.stopping = true
	for _, j := range s.started {
		s.thawInMidRun(j)
	}
}

// SetPause is `tollrun pause`, or with no Pause `tollrun resume`.
type SetPause struct{ Pause *session.Pause }

func (e SetPause) apply(s *Scheduler) { s.setPause(e.Pause) }

func (s *Scheduler) setPause(pause *session.Pause) {
	s.stateChanged = s.stateChanged || pause != s.pause
	s.pause = pause
	s.replan = true
	switch {
	case pause == nil:
		s.queue.Resume()
	case pause.Until.IsZero():
		s.queue.Pause(fmt.Sprintf("user %s has paused heavy work, until they run `tollrun resume`", pause.By))
	default:
		s.queue.Pause(fmt.Sprintf("user %s has paused heavy work until %s", pause.By, pause.Until.Format("15:04:05 MST")))
	}
}

// Reconfigured brings a reloaded config. Running jobs keep their limits.
type Reconfigured struct{ Settings *settings.Settings }

func (e Reconfigured) apply(s *Scheduler) {
	s.settings = e.Settings
	s.queue.SetLimits(e.Settings.QueueLimits())
	s.limitPool()
	s.replan = true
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
