package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/protocol"
)

// recentUse is for how long the kernel remembers a closed connection.
const recentUse = time.Minute

// Looked brings what a tree's processes are doing. A call that has left a service, or gone on to one, becomes that.
type Looked struct {
	ID       string
	Activity Activity
}

func (e Looked) apply(s *Scheduler) {
	j, a := s.jobs[e.ID], e.Activity
	if j == nil || !j.Life.Active() {
		return
	}
	j.handedOff.ever = j.handedOff.ever || a.HandsOff
	switch {
	case a.Connected, j.activity.Connected:
		j.used, j.cleaned = s.now, time.Time{}
	case a.WasConnected && s.now.Sub(j.used) > recentUse:
		j.used = s.now.Add(-recentUse)
	}
	j.activity = a
	j.Ports = a.Ports
	switch {
	case a.Checks:
		j.check = nil
	case a.AfterCheck && j.check == nil:
		s.endCheck(j)
		if j.size() >= j.PeakMemory*7/8 { // the next step has made that peak since the last look
			j.check.Peak = max(j.lookedPeak, j.handedOff.peak)
		}
	}
	j.lookedPeak = j.PeakMemory
	if a.Detached && j.Orphan {
		s.keepDetached(j)
	}
	if a.Serves && !a.Checks && (a.AfterCheck || j.Life.Unattended != "") {
		s.makeService(j)
	}
}

// endCheck notes what a call has taken so far, in case what follows is a service.
func (s *Scheduler) endCheck(j *liveJob) {
	if j.check == nil {
		j.check = new(s.measured(j))
	}
}

// makeService frees a job of its check's slot, deadline and learned size.
func (s *Scheduler) makeService(j *liveJob) {
	if !j.Life.Unwrapped || !j.Life.Active() || j.Kind != protocol.Call && j.Kind != protocol.Admitted || j.program != nil {
		return
	}
	if j.Kind == protocol.Admitted && j.check != nil {
		s.learn(j, *j.check)
	}
	j.Kind = protocol.Service
	j.Label = cmp.Or(j.activity.Step, j.Label)
	j.Run.Past = job.Past{}
	j.DropDeadline()
	s.takeNoTurns(j)
	s.thawInMidRun(j)
	j.Resource = ""
	s.advance(j, true)
	s.replan = true
}

func (s *Scheduler) keepDetached(j *liveJob) {
	if !j.Kept && j.Life.Cause == nil {
		j.Note("it detached itself on purpose, so it stays until `tollrun clean --all`")
		s.keep(j)
	}
}

func (s *Scheduler) keep(j *liveJob) {
	j.Kept = true
	// A wrapper's job that is only kept along with its call has the deadline that it was given.
	if j.Git == nil && (j.Life.Unwrapped || j.Run.KeptWhole) {
		j.DropDeadline()
	}
	for _, w := range j.watchers {
		if w.orKept {
			s.reply(w.client, protocol.Reply{Job: j.Detail()})
		}
	}
	j.watchers = slices.DeleteFunc(j.watchers, func(w watcher) bool { return w.orKept })
	s.advance(j, true)
}

// stopAtDeadline ends a job that is past its deadline. In a session that is only the check's.
func (s *Scheduler) stopAtDeadline(j *liveJob, cause job.Cause) {
	if !j.Life.Unwrapped || j.Git != nil {
		s.requestStop(j, cause)
		return
	}
	j.sparing = true
	s.emit(StopAllBut{ID: j.ID, Spare: Services, Cause: cause})
}

// Spared answers a StopAllBut. If it spared nothing, it has ended nothing either.
type Spared struct {
	StopAllBut
	Spared, Ended int // processes
}

func (e Spared) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || !j.Life.Active() && j.Life.State != protocol.Queued {
		return
	}
	j.sparing = false
	switch {
	case e.Spared == 0:
		s.requestStop(j, e.Cause)
	case e.Spare == Detached:
		if e.Ended > 0 {
			j.Note("cleaned up " + Processes(e.Ended) + " that had not detached")
		}
		s.keepDetached(j)
	default:
		if e.Ended > 0 {
			j.check = new(s.measured(j))
			j.check.Outcome = queue.Interrupted
			j.Note("its check " + e.Cause.Explanation)
			s.warnModel(j, fmt.Sprintf("the check in %s %s. The service that it started runs on.", j.named(), e.Cause.Explanation))
		}
		s.makeService(j)
		j.DropDeadline()
	}
}

// FoundDetached says that a job has a process that left its session on purpose, so it is kept as an orphan.
type FoundDetached struct{ ID string }

func (e FoundDetached) apply(s *Scheduler) {
	if j := s.jobs[e.ID]; j != nil {
		s.keepDetached(j)
	}
}
