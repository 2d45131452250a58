// Package queue decides which waiting jobs start. It does no I/O and reads no
// clock: the server reports events and measurements, then calls Admit.
// docs/admission.md describes the policy. A Queue is not safe for concurrent use.
package queue

import (
	"slices"
	"time"
)

// Limits is what the machine and the daemon's config allow.
type Limits struct {
	Pool     int64 // bytes for all jobs together; 0 when memory is not managed
	Cores    int
	Capacity map[string]int // only resources whose capacity is configured
}

// Ticket is one job's request for a slot.
type Ticket struct {
	ID, Resource, Owner string
	// Tickets of one resource with the same non-empty Group share a slot. They
	// start together, and at once if one of them already holds it.
	Group    string
	Since    time.Time // its place; earlier than its arrival for a retry
	Size     int64     // learned from past runs; 0 when unknown
	Limit    int64     // its memory limit; 0 for none
	Urgent   bool      // it runs beneath a git that holds index.lock
	Duration time.Duration
	Cores    float64
	First    bool
	Using    int64
}

// Machine is the latest reading of memory.
type Machine struct {
	Available int64   // page cache counts as available; 0 when it could not be read
	Pressure  float64 // PSI, as a percentage of recent time
	Outside   int64   // anonymous memory of our jobs that hold no slot
}

// Queue holds the waiters and holders of every resource.
type Queue struct {
	limits  Limits
	jobs    map[string]*job
	lanes   []*lane  // resources that have a waiter or a holder
	joined  []string // added to a group that holds; the next Admit reports them
	events  uint64   // orders what happens within one tick of the clock
	now     time.Time
	machine Machine
}

type job struct {
	Ticket
	party *party
	usage usage
}

// A party is what takes one slot: a single job, or a group.
type party struct {
	lane     *lane
	jobs     []*job
	owner    string
	group    string
	arrived  moment
	urgent   bool
	admitted uint64 // the event that gave it a slot; 0 while it waits
}

// New returns an empty queue.
func New(limits Limits) *Queue {
	return &Queue{limits: limits, jobs: map[string]*job{}}
}

// SetLimits applies a reloaded config. Holders keep their slots.
func (q *Queue) SetLimits(limits Limits) { q.limits = limits }

// Add enters a waiter. An id that is already present is left as it is.
func (q *Queue) Add(t Ticket) {
	if p := q.enter(t); p != nil && p.admitted != 0 {
		q.joined = append(q.joined, t.ID)
	}
}

// Hold restores a job that an earlier daemon admitted, whether or not it fits.
func (q *Queue) Hold(t Ticket, admitted time.Time) {
	p := q.enter(t)
	if p == nil || p.admitted != 0 {
		return
	}
	for _, j := range p.jobs[:len(p.jobs)-1] {
		q.joined = append(q.joined, j.ID)
	}
	p.lane.seat(p, q.moment(admitted))
}

// enter files a ticket under its party, or returns nil for a duplicate.
func (q *Queue) enter(t Ticket) *party {
	if q.jobs[t.ID] != nil {
		return nil
	}
	l := q.lane(t.Resource)
	if l == nil {
		l = newLane(t.Resource)
		q.lanes = append(q.lanes, l)
	}
	p := l.groups[t.Group]
	if p == nil {
		p = &party{lane: l, owner: t.Owner, group: t.Group, arrived: q.moment(t.Since)}
		l.enqueue(p)
	}
	if t.Urgent {
		p.urgent, l.sorted = true, false
	}
	j := &job{Ticket: t, party: p}
	p.jobs = append(p.jobs, j)
	q.jobs[t.ID] = j
	return p
}

// Remove forgets a waiter or a holder. An unknown id is ignored.
func (q *Queue) Remove(id string) {
	j := q.jobs[id]
	if j == nil {
		return
	}
	delete(q.jobs, id)
	q.joined = without(q.joined, id)
	p := j.party
	if p.jobs = without(p.jobs, j); len(p.jobs) > 0 {
		return
	}
	p.lane.leave(p)
	if len(p.lane.holders) == 0 && len(p.lane.lines) == 0 {
		q.lanes = without(q.lanes, p.lane)
	}
}

// Resize gives a job the size that another run of its command has just taught.
func (q *Queue) Resize(id string, size int64) {
	if j := q.jobs[id]; j != nil {
		j.Size = size
	}
}

// Observe records a holder's anonymous memory.
func (q *Queue) Observe(id string, anon int64, now time.Time) {
	if j := q.jobs[id]; j != nil && j.party.admitted != 0 {
		j.usage.observe(anon, now)
	}
}

// Holders lists the jobs that hold a slot of the resource, oldest first.
func (q *Queue) Holders(resource string) []string {
	l := q.lane(resource)
	if l == nil {
		return nil
	}
	var ids []string
	for _, p := range l.holders {
		ids = p.appendIDs(ids)
	}
	return ids
}

func (q *Queue) lane(resource string) *lane {
	for _, l := range q.lanes {
		if l.resource == resource {
			return l
		}
	}
	return nil
}

func (q *Queue) moment(at time.Time) moment {
	q.events++
	return moment{at, q.events}
}

func (p *party) appendIDs(ids []string) []string {
	for _, j := range p.jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

// sized reports whether every job of the party has a learned size.
func (p *party) sized() bool {
	return !slices.ContainsFunc(p.jobs, func(j *job) bool { return j.Size <= 0 })
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
