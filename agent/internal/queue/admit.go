package queue

import "time"

const (
	// A blocked waiter is passed freely until it has waited this long or has
	// been passed this often. After that, memory is reserved for it.
	patience       = 30 * time.Second
	patiencePasses = 8
	// highPressure is the share of time, in percent, that tasks stall on memory.
	highPressure = 10
	// unsizedFloor is the most available memory that a guess alone asks for.
	unsizedFloor = 512 << 20
)

// An obstacle is what keeps a waiter from starting.
type obstacle int

const (
	none obstacle = iota
	isSuspended
	queuePaused
	noSlot
	noUnsizedSlot
	coresBusy
	// The rest are for want of memory.
	underPressure
	poolFull
	machineFull
	reservedForAnother
)

// Admit starts every waiter that may start, and returns their ids. Call it
// after each event and each sample.
func (q *Queue) Admit(now time.Time, m Machine) []string {
	q.now, q.machine = now, m
	started := q.joined
	q.joined = nil
	for request := q.next(); request != nil; request = q.next() {
		request.resource.start(request, q.moment(now))
		started = request.appendIDs(started)
		for _, r := range q.resources {
			if b := &r.blocked; b.request != nil && (r == request.resource || b.request.before(request)) {
				b.passed++
			}
		}
	}
	return started
}

// next picks the waiter to start, or nil.
func (q *Queue) next() *slotRequest {
	for {
		for _, r := range q.resources {
			q.updateReservation(r)
		}
		if request, settled := q.pick(); settled {
			return request
		}
	}
}

func (q *Queue) updateReservation(r *resourceQueue) {
	switch b := &r.blocked; {
	case b.request == nil:
	case q.passesOver(b.request) != none:
		r.blocked, r.sorted = blockedWaiter{}, false
	case b.reserved == 0 && (b.request.priority != ordinary || b.passed >= patiencePasses || q.now.Sub(b.request.arrived.at) >= patience):
		b.reserved = q.moment(q.now).event
	}
}

// passesOver tells why a waiter is not considered at all.
func (q *Queue) passesOver(request *slotRequest) obstacle {
	switch {
	case request.suspended():
		return isSuspended
	case q.paused && request.priority != personal:
		return queuePaused
	}
	return none
}

// pick finds the earliest waiter with no obstacle. It is not settled when it
// found a new blocked waiter, which may need a reservation before anyone passes it.
func (q *Queue) pick() (best *slotRequest, settled bool) {
	totals := q.memoryTotals()
	for _, r := range q.resources {
		room := totals.headroom(r)
		if len(r.turns) == 0 || room.full() {
			continue
		}
		for _, request := range q.order(r) {
			why := room.obstacle(request)
			if why == none {
				if best == nil || request.before(best) {
					best, request.squeezed = request, room.coresFull
				}
				break
			}
			if blocked := r.blocked.request; why >= underPressure && (blocked == nil || request.compareRank(blocked) < 0) {
				r.blocked, r.sorted = blockedWaiter{request: request}, false
				return nil, false
			}
		}
	}
	return best, true
}

// memoryTotals is the state of memory across all resources.
type memoryTotals struct {
	*Queue
	held claim
	// running counts the holders, and busy those that are not idle.
	running, busy int
	reservedFor   *slotRequest
	spare         int64 // what others may take without delaying reservedFor
}

// memoryTotals adds up the holders, and works out the reservation.
//
// Take a pool of 10 GiB, a holder A of 5, and a reservation for B of 9. B waits
// for A in any case, and then leaves 1 GiB. So jobs of less than 1 GiB in all may
// still start while A runs. Once A is gone none may, and B cannot starve.
func (q *Queue) memoryTotals() memoryTotals {
	t := memoryTotals{Queue: q}
	var since uint64
	for _, r := range q.resources {
		if b := r.blocked; b.reserved != 0 && (t.reservedFor == nil || b.request.before(t.reservedFor)) {
			t.reservedFor, since = b.request, b.reserved
		}
	}
	// staying is the memory that will still be taken when the earlier holders are gone.
	var staying, idle int64
	var hasEarlier bool
	for _, r := range q.resources {
		t.held.firm += r.waitersUse
		staying += r.waitersUse
		guess := q.slots(r.name).guess
		for _, holder := range r.holders {
			isIdle := q.idle(holder)
			c := holder.claim(guess, q.limits.Pool, isIdle)
			t.held.add(c)
			t.running++
			switch {
			case isIdle:
				idle += c.firm
				continue
			case holder.admitted.event < since:
				hasEarlier = true
			case t.reservedFor != nil && t.reservedFor.resource == r:
				staying += c.firm + c.guessed
			default:
				staying += c.firm
			}
			t.busy++
		}
	}
	if t.reservedFor == nil {
		return t
	}
	s := q.slots(t.reservedFor.resource.name)
	left := q.limits.Pool - q.machine.Outside - idle - s.toStart(t.reservedFor.claim(s.guess, q.limits.Pool, false)) + t.reservedFor.using()
	switch {
	case idle > 0 && left < 0: // it waits for an idle holder, which may never end
		t.reservedFor = nil
	case hasEarlier:
		t.spare = left - staying
	}
	return t
}

// headroom is what is left for the waiters of one resource.
type headroom struct {
	memoryTotals
	resource *resourceQueue
	slots    slots
	// users are the holders that are not idle, and unsized counts those of unknown size.
	users     []coreUser
	unsized   int
	coresFull bool
	pool      int64
}

func (t memoryTotals) headroom(r *resourceQueue) headroom {
	h := headroom{memoryTotals: t, resource: r, slots: t.slots(r.name), users: make([]coreUser, 0, len(r.holders))}
	h.pool = t.limits.Pool - t.machine.Outside - t.held.firm
	for _, holder := range r.holders {
		if t.idle(holder) {
			continue
		}
		left, _ := t.remaining(holder)
		h.users = append(h.users, coreUser{holder.cores(t.limits.Cores), left, holder.squeezed})
		h.pool -= holder.claim(h.slots.guess, t.limits.Pool, false).guessed
		if !holder.sized() {
			h.unsized++
		}
	}
	h.coresFull = !h.slots.fixed && !h.coresFree(func(coreUser) bool { return true })
	return h
}

func (h *headroom) full() bool { return len(h.users) >= h.slots.total }

func (h *headroom) obstacle(request *slotRequest) obstacle {
	switch why := h.passesOver(request); {
	case why != none:
		return why
	case h.full():
		return noSlot
	case h.unsized >= h.slots.unsized && !request.sized():
		return noUnsizedSlot
	case request.priority != personal && !h.coresFit(request):
		return coresBusy
	case h.limits.Pool <= 0:
		return none
	}
	return h.memoryObstacle(request)
}

func (h *headroom) memoryObstacle(request *slotRequest) obstacle {
	c := request.claim(h.slots.guess, h.limits.Pool, false)
	c.firm -= request.using() // the totals have it already
	need, least, m := h.slots.toStart(c), c.firm+min(c.guessed/2, unsizedFloor), h.machine
	if h.busy == 0 {
		need = least // a guess must not wait for an idle holder
	}
	switch {
	case h.running == 0:
	// A job that fills its own limit with page cache stalls too, on a machine
	// with plenty to spare. So pressure counts only when memory is short.
	case m.Pressure >= highPressure && m.Available < h.limits.Pool/2:
		return underPressure
	case need > h.pool:
		return poolFull
	case m.Available > 0 && least > m.Available-h.held.growth:
		return machineFull
	}
	if other := h.reservedFor; other != nil && other != request && request.compareRank(other) >= 0 && need >= h.spare {
		return reservedForAnother
	}
	return none
}
