package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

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
			// Its call has not started, as when a permission prompt is open.
			s.keepPlace(j, true)
			s.forget(j)
		case due(j.deadlineAt()):
			s.stopAtDeadline(j, deadlineCause(j))
		case due(j.reportBy):
			j.reportBy = time.Time{}
			s.abandon(j, "its wrapper ended")
		case due(j.goneBy):
			s.markStuck(j)
		case due(s.cleanAt(j)):
			s.cleanOrphan(j, orphanCause(s.settings), false, true)
		}
	}
	if s.pause != nil && due(s.pause.Until) {
		s.setPause(nil)
	}
}

func (s *Scheduler) giveUp(j *liveJob) {
	s.keepPlace(j, j.Run.MissedTurn)
	waiter := s.waiter(j)
	s.requestStop(j, job.Cause{Outcome: protocol.GaveUp, Explanation: fmt.Sprintf(
		"did not run: it gave up after %s in the queue for %s, at place %d: %s. Send the same command again and it keeps its place",
		display.Duration(s.now.Sub(j.Created)), j.Resource, waiter.Place, s.describeWait(j, waiter))})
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
	if s.pause != nil {
		next = earliest(next, s.pause.Until)
	}
	return next
}

func (s *Scheduler) nextTickOf(j *liveJob) time.Time {
	if !j.hasTree() {
		return earliest(earliest(j.giveUpAt(), j.claimBy), j.reportBy)
	}
	return earliest(earliest(j.deadlineAt(), j.reportBy), earliest(j.goneBy, s.cleanAt(j)))
}

func (j *liveJob) giveUpAt() time.Time {
	if j.phase >= starting {
		return time.Time{}
	}
	return j.Run.GiveUp
}

// deadlineAt is zero while the job is frozen: its deadline does not run then.
func (j *liveJob) deadlineAt() time.Time {
	if !j.Life.Active() || j.freeze != nil || j.sparing {
		return time.Time{}
	}
	return j.Deadline
}
