package scheduler

import "time"

// Tick says that the time from NextTick has come.
type Tick struct{}

func (Tick) apply(s *Scheduler) {
	due := func(at time.Time) bool { return !at.IsZero() && !s.now.Before(at) }
	for _, j := range s.where(func(j *liveJob) bool { return due(s.nextTickOf(j)) }) {
		switch {
		case s.jobs[j.ID] != j: // an earlier one took it along
		case due(j.giveUpAt()):
			s.giveUp(j)
		case due(j.claimBy):
			s.lapse(j)
		case due(j.deadlineAt()):
			s.requestStop(j, deadlineCause(j))
		case due(j.reportBy):
			j.reportBy = time.Time{}
			s.abandon(j, "its wrapper ended")
		case due(j.goneBy):
			s.markStuck(j)
		case due(s.cleanAt(j)):
			s.cleanOrphan(j, orphanCause(s.settings))
		}
	}
	if s.hold != nil && due(s.hold.Until) {
		s.setHold(nil)
	}
	s.forgetSessions()
}

// NextTick is when the scheduler next needs a Tick, or zero if never.
func (s *Scheduler) NextTick() (next time.Time) {
	for _, j := range s.jobs {
		next = earliest(next, s.nextTickOf(j))
	}
	for _, each := range s.sessions {
		if at := forgetAt(each); at.After(s.now) {
			next = earliest(next, at)
		}
	}
	if s.hold != nil {
		next = earliest(next, s.hold.Until)
	}
	return next
}

func (s *Scheduler) nextTickOf(j *liveJob) time.Time {
	if !j.hasTree {
		return earliest(earliest(j.giveUpAt(), j.claimBy), j.reportBy)
	}
	return earliest(earliest(j.deadlineAt(), j.reportBy), earliest(j.goneBy, s.cleanAt(j)))
}

func (j *liveJob) giveUpAt() time.Time {
	if j.admitted || j.hasTree {
		return time.Time{}
	}
	return j.Run.GiveUp
}

// deadlineAt is zero while the job is paused: its deadline does not run then.
func (j *liveJob) deadlineAt() time.Time {
	if !j.Life.Active() || j.pause != nil {
		return time.Time{}
	}
	return j.Deadline
}

// earliest takes zero for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
