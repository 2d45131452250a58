package queue

import (
	"fmt"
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
	Start  time.Time
}

// Waiters lists a resource's waiters in the order in which they are offered a
// slot, with the reasons as of the last Admit.
func (q *Queue) Waiters(resource string) []Waiter {
	l := q.lane(resource)
	if l == nil || len(l.lines) == 0 {
		return nil
	}
	room := q.books().room(l)
	order := l.order()
	waiters := make([]Waiter, 0, len(order))
	type cause struct {
		why  obstacle
		size int64
	}
	reasons := map[cause]string{}
	for i, p := range order {
		c := cause{why: room.obstacle(p)}
		if (c.why == poolFull || c.why == machineFull) && p.sized() {
			c.size = p.claim(0, q.limits.Pool).firm
		}
		reason, ok := reasons[c]
		if !ok {
			reason = room.reason(c.why, c.size)
			reasons[c] = reason
		}
		for _, j := range p.jobs {
			waiters = append(waiters, Waiter{ID: j.ID, Place: i + 1, Reason: reason})
		}
	}
	return waiters
}

// Next lists the jobs that stand first in each resource's queue.
func (q *Queue) Next() (ids []string) {
	for _, l := range q.lanes {
		if len(l.lines) > 0 {
			ids = l.order()[0].appendIDs(ids)
		}
	}
	return ids
}

func (r *room) reason(why obstacle, size int64) string {
	need := "a first run"
	if size > 0 {
		const mebibyte = 1 << 20
		need = display.Size((size + mebibyte - 1) / mebibyte * mebibyte)
	}
	switch why {
	case noSlot:
		return fmt.Sprintf("no free slot (%d of %d taken)", r.taken, r.slots.total)
	case noUnsizedSlot:
		return fmt.Sprintf("no free slot for a first run (%d of %d taken)", r.unsized, r.slots.unsized)
	case underPressure:
		return "the machine is under memory pressure"
	case poolFull:
		return "no memory in the pool for " + need
	case machineFull:
		return "no memory on the machine for " + need
	case keptForAnother:
		return "memory is kept for a job that is ahead"
	default:
		return "about to start"
	}
}
