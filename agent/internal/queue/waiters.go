package queue

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/display"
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
	room, ends, order := q.memoryTotals().headroom(r), q.expectedEnds(r), q.order(r)
	waiters := make([]Waiter, 0, len(order))
	type cause struct {
		why  obstacle
		size int64
	}
	reasons := map[cause]string{}
	for i, request := range order {
		c := cause{why: room.obstacle(request)}
		if (c.why == poolFull || c.why == machineFull) && request.sized() {
			c.size = request.claim(0, q.limits.Pool, false).firm
		}
		reason, ok := reasons[c]
		if !ok {
			reason = room.reason(c.why, c.size)
			reasons[c] = reason
		}
		var start time.Time
		if q.passesOver(request) == none {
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

func (h *headroom) reason(why obstacle, size int64) string {
	need := "a first run"
	if size > 0 {
		const mebibyte = 1 << 20
		need = display.Size((size + mebibyte - 1) / mebibyte * mebibyte)
	}
	switch why {
	case isSuspended:
		return "it is suspended"
	case queuePaused:
		return cmp.Or(h.pauseReason, "the queue is paused")
	case noSlot:
		return fmt.Sprintf("no free slot (%d of %d taken)", len(h.users), h.slots.total)
	case noUnsizedSlot:
		return fmt.Sprintf("no free slot for a first run (%d of %d taken)", h.unsized, h.slots.unsized)
	case coresBusy:
		return "no free slot: the cores are busy"
	case underPressure:
		return "the machine is under memory pressure"
	case poolFull:
		return "no memory in the pool for " + need
	case machineFull:
		return "no memory on the machine for " + need
	case reservedForAnother:
		return "memory is kept for a job that is ahead"
	default:
		return "about to start"
	}
}
