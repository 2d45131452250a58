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
	Jobs  []RecoveredJob
	State session.State
}

// RecoveredJob is a stored job. Its tree, if it had one, was found again and thawed, unless Lost says why not.
type RecoveredJob struct {
	job.Record
	Lost         string
	WrapperAlive bool
}

func (e Recovered) apply(s *Scheduler) {
	s.news = slices.Concat(e.State.News, s.news)
	// After a handover, a harness may have begun a session here already.
	renamed := map[string]string{}
	for _, stored := range e.State.Sessions {
		if known := s.sessionOf(stored.Process); known != nil {
			renamed[stored.ID] = known.ID
		} else {
			s.sessions, s.stateChanged = append(s.sessions, &stored), true
		}
	}
	var waiters []*liveJob
	for _, r := range e.Jobs {
		j := &liveJob{Record: r.Record, recovered: true, saved: true}
		j.Run.History.Size = cmp.Or(j.Run.History.Size, j.Run.Size)
		j.Session, s.jobs[j.ID] = cmp.Or(renamed[j.Session], j.Session), j
		if !j.Life.Unwrapped && j.Kind != protocol.Adopted {
			s.byMain[j.Run.Main] = j
		}
	}
	// All are known first, so that the end of one does not take a session from the others.
	for _, r := range e.Jobs {
		switch j := s.jobs[r.ID]; {
		case r.Lost != "":
			s.markLost(j, r.Lost)
		case j.Life.State != protocol.Queued:
			s.resume(j)
		case j.Life.Unwrapped: // its hook will send the call again
			s.places.put(j.placeKey(), j.Run.Since, s.now, placeLifetime)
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
	s.setHold(cmp.Or(s.hold, e.State.Hold))
	for _, j := range slices.Clone(s.started) {
		if j.Life.Active() && j.Run.NeedsTurn && !j.inQueue {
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

// resume takes over a job that had started.
func (s *Scheduler) resume(j *liveJob) {
	j.admitted, j.hasTree, s.started = true, true, append(s.started, j)
	if j.Life.Unwrapped {
		j.Life.Reporter = false // its call is not known any more
	}
	if !j.Run.PausedSince.IsZero() {
		j.pause = &pause{since: earliest(j.Run.PausedSince, s.now)}
		s.cutPauseShort(j)
	}
	if j.Kind == protocol.Admitted && j.Life.HoldsSlot() && !j.Run.NeedsTurn {
		j.inQueue = true
		s.queue.Hold(j.ticket(), j.Started)
	}
	if j.Life.State == protocol.CancelRequested {
		s.stopTree(j)
	}
}

func (s *Scheduler) state() session.State {
	state := session.State{News: s.news, Hold: s.hold}
	for _, each := range s.sessions {
		if each.OwnsChildren {
			state.Sessions = append(state.Sessions, each.Stored())
		}
	}
	return state
}
