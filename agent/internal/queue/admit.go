package queue

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A waiter is overdue once it has waited for patience, or so many others have started since it came.
const (
	patience       = 30 * time.Second
	patiencePasses = 8
)

// Admit starts the first waiter that may start, with its group, and returns
// their ids. Each start changes what memory is left, so call it again with a new Room until it returns none.
func (q *Queue) Admit(now time.Time, room Room) []string {
	q.now = now
	q.room = room
	if joined := q.joined; len(joined) > 0 {
		q.joined = nil
		return joined
	}
	var best *slotRequest
	for _, r := range q.resources {
		taken := q.occupancy(r)
		if len(r.turns) == 0 || taken.full != "" {
			continue
		}
		order := q.order(r)
		i := slices.IndexFunc(order, func(request *slotRequest) bool { return taken.obstacle(request) == "" })
		if i >= 0 && (best == nil || order[i].before(best)) {
			best = order[i]
			best.squeezed = taken.coresFull
		}
	}
	if best == nil {
		return nil
	}
	best.resource.start(best, q.moment(now))
	return best.appendIDs(nil)
}

// Candidate is a waiter that is considered for a start.
type Candidate struct {
	ID string
	// Overdue says that smaller jobs should no longer pass it.
	Overdue bool
}

// Candidates lists those of all resources, in the order in which they are offered a slot.
func (q *Queue) Candidates(now time.Time) []Candidate {
	q.now = now
	var orders [][]*slotRequest
	for _, r := range q.resources {
		if len(r.turns) > 0 {
			orders = append(orders, q.order(r))
		}
	}
	var candidates []Candidate
	for len(orders) > 0 {
		next := 0
		for i, order := range orders {
			if order[0].before(orders[next][0]) {
				next = i
			}
		}
		request := orders[next][0]
		orders[next] = orders[next][1:]
		if len(orders[next]) == 0 {
			orders = slices.Delete(orders, next, next+1)
		}
		if q.passesOver(request) != "" {
			continue
		}
		overdue := request.priority != ordinary || request.passes() >= patiencePasses || now.Sub(request.arrived.at) >= patience
		for _, j := range request.jobs {
			candidates = append(candidates, Candidate{j.ID, overdue})
		}
	}
	return candidates
}

// passesOver tells why a waiter is not considered at all, if so.
func (q *Queue) passesOver(request *slotRequest) string {
	switch {
	case request.suspended():
		return "it is suspended"
	case q.paused && request.priority != personal:
		return cmp.Or(q.pauseReason, "the queue is paused")
	}
	return ""
}

// occupancy is what the holders of one resource take.
type occupancy struct {
	*Queue
	resource *resourceQueue
	users    []coreUser
	// full is the reason for a wait, if no slot is free.
	full      string
	coresFull bool
}

func (q *Queue) occupancy(r *resourceQueue) occupancy {
	h := occupancy{Queue: q, resource: r, users: make([]coreUser, 0, len(r.holders))}
	for _, holder := range r.holders {
		if !q.idle(holder) {
			left, _ := q.remaining(holder)
			h.users = append(h.users, coreUser{holder.cores(q.limits.Cores), left, holder.squeezed})
		}
	}
	if slots := cmp.Or(q.limits.Capacity[r.name], max(q.limits.Cores, 1)*maxJobsPerCore); len(h.users) >= slots {
		h.full = fmt.Sprintf("no free slot (%d of %d taken)", len(h.users), slots)
	}
	h.coresFull = !q.fixed(r.name) && !h.coresFree(func(coreUser) bool { return true })
	return h
}

// obstacle is what keeps a waiter from starting, or empty.
func (h *occupancy) obstacle(request *slotRequest) string {
	if why := cmp.Or(h.passesOver(request), h.full); why != "" {
		return why
	}
	if request.priority != personal && !h.coresFit(request) {
		return "no free slot: the cores are busy"
	}
	for _, j := range request.jobs {
		if why := h.room.NoMemory[j.ID]; why != "" {
			return why
		}
	}
	return ""
}
