package queue

import (
	"cmp"
	"slices"
	"time"
)

const (
	// A waiter counts as having come later by delayFactor times the work that it
	// brings, so that short jobs go first. The delay is at most maxDelay.
	delayFactor = 30
	maxDelay    = 10 * time.Minute
	// The delay ends sooner once patiencePasses jobs have started since the waiter came,
	// and passesPerOwner more for each owner that waits. It also ends after maxRounds
	// times the time that one job of each owner would take.
	passesPerOwner = 6
	maxRounds      = 1.2
	// These scale the delay of a command that has never run. Its first run teaches
	// what the order depends on, so it goes early. A second one beside it teaches
	// nothing more, and is better placed once the first has ended.
	firstRunFactor  = 0.3
	secondRunFactor = 5
)

// A moment is a time made unique by the number of the event.
type moment struct {
	at    time.Time
	event uint64
}

func (m moment) compare(o moment) int {
	return cmp.Or(m.at.Compare(o.at), cmp.Compare(m.event, o.event))
}

// A waiter with a priority goes ahead of all that have a lower one.
type priority int

const (
	ordinary priority = iota
	urgent
	movedToFront
	personal
)

func priorityOf(t Ticket) priority {
	switch {
	case t.First:
		return personal
	case t.Urgent:
		return urgent
	}
	return ordinary
}

// A resourceQueue is one resource's holders and waiters.
type resourceQueue struct {
	name    string
	holders []*slotRequest
	turns   []*ownerQueue // sorted by turn
	owners  map[string]*ownerQueue
	groups  map[string]*slotRequest
	starts  int // how many requests it has started
	// round is the work of each owner's first waiter together, as of the last sort.
	round   time.Duration
	ordered []*slotRequest
	sorted  bool // ordered is current
}

// An ownerQueue is one owner's waiters, by arrival. Its turn is when the first
// of them came, or when the owner last started a job if that is later. So if
// Ann queues a1, a2 and a3, a1 starts, and Bob queues b1, the order is a2, b1, a3.
type ownerQueue struct {
	requests  []*slotRequest
	lastStart moment
	turn      moment
	due       time.Time // turn, delayed by the length of the first waiter
}

func newResourceQueue(name string) *resourceQueue {
	return &resourceQueue{name: name, owners: map[string]*ownerQueue{}, groups: map[string]*slotRequest{}}
}

func (r *resourceQueue) enqueue(request *slotRequest) {
	own := r.owners[request.owner]
	if own == nil {
		own = &ownerQueue{}
		r.owners[request.owner] = own
	}
	i, _ := slices.BinarySearchFunc(own.requests, request.arrived, func(o *slotRequest, m moment) int { return o.arrived.compare(m) })
	own.requests = slices.Insert(own.requests, i, request)
	if request.group != "" {
		r.groups[request.group] = request
	}
	r.updateTurn(request.owner)
}

// start turns a waiter into a holder.
func (r *resourceQueue) start(request *slotRequest, now moment) {
	// A job that passes its owner's first waiter must not cost that one its turn.
	if own := r.owners[request.owner]; own.requests[0] == request {
		own.lastStart = now
	}
	r.dequeue(request)
	request.admitted = now
	r.starts++
	r.holders = append(r.holders, request)
}

func (r *resourceQueue) remove(request *slotRequest) {
	delete(r.groups, request.group)
	if request.holds() {
		r.holders, r.sorted = without(r.holders, request), false
	} else {
		r.dequeue(request)
	}
}

func (r *resourceQueue) dequeue(request *slotRequest) {
	own := r.owners[request.owner]
	own.requests = without(own.requests, request)
	r.updateTurn(request.owner)
}

// updateTurn moves an owner to its place in turns after its waiters changed.
func (r *resourceQueue) updateTurn(owner string) {
	own := r.owners[owner]
	r.turns, r.sorted = without(r.turns, own), false
	if len(own.requests) == 0 {
		delete(r.owners, owner)
		return
	}
	own.turn = own.requests[0].arrived
	if own.turn.compare(own.lastStart) < 0 {
		own.turn = own.lastStart
	}
	i, _ := slices.BinarySearchFunc(r.turns, own.turn, func(o *ownerQueue, m moment) int { return o.turn.compare(m) })
	r.turns = slices.Insert(r.turns, i, own)
}

// order lists the waiters as they are offered a slot: those with a priority,
// then one of each owner in turn.
func (q *Queue) order(r *resourceQueue) []*slotRequest {
	if r.sorted {
		return r.ordered
	}
	r.ordered, r.sorted = r.ordered[:0], true
	var ahead []*slotRequest
	owners := q.ownersInTurn(r)
	for round := 0; len(owners) > 0; round++ {
		for _, own := range owners {
			if request := own.requests[round]; request.priority != ordinary {
				ahead = append(ahead, request)
			} else {
				r.ordered = append(r.ordered, request)
			}
		}
		owners = slices.DeleteFunc(owners, func(own *ownerQueue) bool { return len(own.requests) == round+1 })
	}
	slices.SortStableFunc(ahead, (*slotRequest).compareRank)
	r.ordered = slices.Insert(r.ordered, 0, ahead...)
	return r.ordered
}

// ownersInTurn returns a copy of r.turns with the short jobs moved ahead, unless
// the capacity is fixed.
func (q *Queue) ownersInTurn(r *resourceQueue) []*ownerQueue {
	owners := slices.Clone(r.turns)
	if q.fixed(r.name) {
		return owners
	}
	r.round = 0
	for _, own := range owners {
		r.round += q.work(own.requests[0])
	}
	for _, own := range owners {
		own.due = own.turn.at.Add(q.delay(own.requests[0]))
	}
	slices.SortStableFunc(owners, func(a, b *ownerQueue) int { return a.due.Compare(b.due) })
	return owners
}

// delay is how much later than it came a waiter counts as having come.
func (q *Queue) delay(request *slotRequest) time.Duration {
	r, factor := request.resource, float64(delayFactor)
	switch {
	case request.passes() >= patiencePasses+passesPerOwner*len(r.turns),
		q.now.Sub(request.arrived.at).Seconds() > maxRounds*r.round.Seconds():
		return 0
	case request.duration() > 0:
	case slices.ContainsFunc(r.holders, request.sameCommand):
		factor *= secondRunFactor
	default:
		factor *= firstRunFactor
	}
	return time.Duration(min(factor*float64(q.work(request)), float64(maxDelay)))
}

// work is the time for which a waiter would keep the whole machine's cores or memory busy.
func (q *Queue) work(request *slotRequest) time.Duration {
	share := request.cores(q.limits.Cores) / float64(max(q.limits.Cores, 1))
	for _, j := range request.jobs {
		share = max(share, min(j.Memory, 1))
	}
	return time.Duration(share * float64(cmp.Or(request.duration(), guessedDuration)))
}

func (s *slotRequest) sameCommand(o *slotRequest) bool {
	return s.jobs[0].Command != "" && s.jobs[0].Command == o.jobs[0].Command
}

// compareRank puts the higher priority first, and of two that were moved to the front the later.
func (s *slotRequest) compareRank(o *slotRequest) int {
	return cmp.Or(cmp.Compare(o.priority, s.priority), cmp.Compare(o.moved, s.moved))
}

// before orders waiters of different resources.
func (s *slotRequest) before(o *slotRequest) bool {
	return cmp.Or(s.compareRank(o), s.arrived.compare(o.arrived)) < 0
}

// passes counts the requests of its resource that have started since it came.
func (s *slotRequest) passes() int { return s.resource.starts - s.startsBefore }
