package queue

import (
	"cmp"
	"slices"
	"time"
)

// Waiter is a job that has no slot yet.
type Waiter struct {
	ID    string
	Place int // from 1; the jobs of a group share one
	// Reason says what it waits for. It holds no live reading, so it changes
	// only when the cause does.
	Reason string
	// Start is when it is likely to start, or zero if past runs do not tell.
	Start time.Time
}

// Waiters lists a resource's waiters in the order in which they are offered a
// slot, with the reasons as of the last Admit.
func (q *Queue) Waiters(resource string) []Waiter {
	r := q.resource(resource)
	if r == nil || len(r.turns) == 0 {
		return nil
	}
	taken, ends, order := q.occupancy(r), q.expectedEnds(r), q.order(r)
	waiters := make([]Waiter, 0, len(order))
	for i, request := range order {
		reason := cmp.Or(taken.obstacle(request), "about to start")
		var start time.Time
		if q.passesOver(request) == "" {
			start = ends.take(request.duration())
		}
		for _, j := range request.jobs {
			waiters = append(waiters, Waiter{ID: j.ID, Place: i + 1, Reason: reason, Start: start})
		}
	}
	return waiters
}

// endTimes are when the jobs ahead of a waiter are expected to end, soonest first.
type endTimes []time.Time

func (q *Queue) expectedEnds(r *resourceQueue) (ends endTimes) {
	for _, holder := range r.holders {
		if left, known := q.remaining(holder); known && !q.idle(holder) {
			ends = append(ends, q.now.Add(left))
		}
	}
	slices.SortFunc(ends, time.Time.Compare)
	return ends
}

// take starts a job in the place of the next one to end, and returns when that is.
func (e *endTimes) take(duration time.Duration) time.Time {
	if len(*e) == 0 {
		return time.Time{}
	}
	start := (*e)[0]
	*e = slices.Delete(*e, 0, 1)
	if duration > 0 {
		end := start.Add(duration)
		i, _ := slices.BinarySearchFunc(*e, end, time.Time.Compare)
		*e = slices.Insert(*e, i, end)
	}
	return start
}

// Next lists the jobs that stand first in each resource's queue.
func (q *Queue) Next() (ids []string) {
	for _, r := range q.resources {
		if len(r.turns) > 0 {
			ids = q.order(r)[0].appendIDs(ids)
		}
	}
	return ids
}
