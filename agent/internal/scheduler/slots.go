package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/queue"
)

// placeLifetime is how long a caller may take to come back to its place.
const placeLifetime = 30 * time.Minute

// enqueue makes a job a waiter, at the place of its last try if that was kept.
func (s *Scheduler) enqueue(j *liveJob) {
	if kept, ok := s.places.get(j.placeKey(), s.now); ok {
		s.places.forget(j.placeKey())
		j.Run.Since = kept.since
		j.Run.MissedTurn = kept.missedTurn
		j.Note("it kept the place of an earlier try")
	}
	j.slot = wantsSlot
	s.queue.Add(queue.Ticket{
		ID: j.ID, Resource: j.Resource, Owner: fmt.Sprint(j.User, j.Owner), Group: j.Run.Group, Since: j.Run.Since,
		Command: j.past().Key, Estimate: s.estimate(j.past().History), Urgent: j.Run.Urgent || j.Run.MissedTurn, First: j.Run.First,
	})
	s.replan = true
}

func (s *Scheduler) keepPlace(j *liveJob, missedTurn bool) {
	s.places.put(j.placeKey(), place{j.Run.Since, missedTurn}, s.now, placeLifetime)
}

// releaseSlot takes a job out of the queue, as a waiter or a holder.
func (s *Scheduler) releaseSlot(j *liveJob) {
	if j.inQueue() {
		j.slot = noSlot
		s.queue.Remove(j.ID)
		s.replan = true
	}
}

// endTurn releases the slot of a job that runs on. Its share of the cores ends with that.
func (s *Scheduler) endTurn(j *liveJob) {
	s.learnFromProgram(j)
	if j.inQueue() && j.Cores > 0 && j.Life.Unwrapped && j.Life.Active() {
		s.emit(LimitCores{j.ID, 0})
	}
	s.releaseSlot(j)
}

// takeNoTurns is for a job that has turned out to be no check.
func (s *Scheduler) takeNoTurns(j *liveJob) {
	j.Run.TurnsIn = ""
	j.Run.NeedsTurn = false
	if j.waits() {
		s.thaw(j)
	}
	s.endTurn(j)
}

// shareSlot moves the waiters that match into j's group.
func (s *Scheduler) shareSlot(j *liveJob, matches func(*liveJob) bool) {
	for _, other := range s.where(func(other *liveJob) bool {
		return other.waits() && other.Resource == j.Resource && other.Run.Group != j.Run.Group && matches(other)
	}) {
		other.Run.Group = j.Run.Group
		s.releaseSlot(other)
		s.enqueue(other)
		s.save(other)
	}
}
