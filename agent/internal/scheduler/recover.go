package scheduler

import (
	"cmp"
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Recovered brings what the last daemon left: jobs, places, slots, deadlines and sessions.
type Recovered struct {
	Jobs    []RecoveredJob
	State   session.State
	Machine Machine
}

// RecoveredJob is a stored job. Its tree, if it had one, was found again and thawed, unless Lost says why not.
type RecoveredJob struct {
	job.Record
	Lost         string
	WrapperAlive bool
}

func (e Recovered) apply(s *Scheduler) {
	s.machine = cmp.Or(e.Machine, s.machine)
	s.news = slices.Concat(e.State.News, s.news)
	// After a handover, a harness may have begun a session here already.
	renamed := map[string]string{}
	for _, stored := range e.State.Sessions {
		if known := s.sessionOf(stored.Process); known != nil {
			renamed[stored.ID] = known.ID
		} else {
			s.sessions = append(s.sessions, &stored)
			s.stateChanged = true
		}
	}
	var waiters []*liveJob
	for _, r := range e.Jobs {
		j := &liveJob{Record: r.Record, stored: true}
		j.Run.Recovered = true
		j.Session = cmp.Or(renamed[j.Session], j.Session)
		s.jobs[j.ID] = j
		s.setMain(j, j.Run.Main)
	}
	// All are known first, so that the end of one does not take a session from the others.
	for _, r := range e.Jobs {
		switch j := s.jobs[r.ID]; {
		case r.Lost != "":
			s.markLost(j, r.Lost)
		case j.Life.State != protocol.Queued:
			s.takeOver(j)
		case j.Life.Unwrapped: // its hook will send the call again
			s.keepPlace(j, j.Run.MissedTurn)
			s.forget(j)
		case !r.WrapperAlive:
			s.abandon(j, "its wrapper ended")
		default:
			waiters = append(waiters, j)
		}
	}
	// Holders came first: no waiter may take a slot that is in use.
	for _, j := range waiters {
		s.enqueue(j)
	}
	s.setPause(cmp.Or(s.pause, e.State.Pause))
	for _, j := range slices.Clone(s.started) {
		if j.Life.Active() && j.Run.NeedsTurn && !j.inQueue() {
			s.sessionTreeStarted(j)
		}
	}
	s.emit(PruneHistory{int(s.settings.Jobs.History)})
}

// markLost completes a job whose processes cannot be told from others any more. It signals nothing.
func (s *Scheduler) markLost(j *liveJob, why string) {
	cause := job.Cause{Outcome: protocol.Lost, Explanation: "was lost: " + why}
	if j.Life.State == protocol.Queued {
		j.Life.Stop(s.now, cause)
	}
	j.Life.Reap(s.now, &cause)
	j.Life.Reporter = false
	j.Run.Past = job.Past{} // its end teaches nothing
	s.advance(j, true)
}

// takeOver is for a job that had started.
func (s *Scheduler) takeOver(j *liveJob) {
	s.plant(j)
	if j.Kind == protocol.Service || j.Kind == protocol.Container {
		j.used = s.now // the time of its last use is not stored
	}
	if j.Life.Unwrapped {
		j.Life.Reporter = false // its call is not known any more
	}
	if !j.Run.FrozenSince.IsZero() {
		j.freeze = &freeze{}
		j.Run.FrozenSince = earliest(j.Run.FrozenSince, s.now)
		s.thawInMidRun(j)
	}
	if j.Kind == protocol.Admitted && j.Life.HoldsSlot() && !j.Run.NeedsTurn {
		s.enqueue(j)
		s.queue.Hold(j.ID, j.Started)
		j.slot = hasSlot
	}
	if j.Life.State == protocol.CancelRequested {
		s.stopTree(j)
	}
}
