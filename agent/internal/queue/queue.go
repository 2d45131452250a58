// Package queue decides which waiting jobs start. It does no I/O and reads no
// clock: the caller reports events and measurements, then calls Admit.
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
	Group string
	// Command is the same for tickets that learn from each other's runs. It may be empty.
	Command string
	Since   time.Time // its place; earlier than its arrival for a retry
	Limit   int64     // its memory limit; 0 for none
	// Using is the memory that it has already, because it was paused as it started.
	Using int64

	// These are learned from past runs, and 0 when unknown.
	Size     int64
	Duration time.Duration
	Cores    float64

	Urgent bool // it runs beneath a git that holds index.lock
	First  bool // a person runs it: it goes ahead of all others, and past a Pause
}

// Machine is the latest reading of memory.
type Machine struct {
	Available int64   // page cache counts as available; 0 when it could not be read
	Pressure  float64 // PSI, as a percentage of recent time
	Outside   int64   // anonymous memory of our jobs that are not in the queue
}

// Queue holds the waiters and holders of every resource.
type Queue struct {
	limits    Limits
	jobs      map[string]*job
	resources []*resourceQueue // those that have a waiter or a holder
	joined    []string         // added to a group that holds; the next Admit reports them
	events    uint64           // orders what happens within one tick of the clock
	now       time.Time
	machine   Machine

	paused      bool
	pauseReason string
}

type job struct {
	Ticket
	request   *slotRequest
	memory    memoryUse
	cpu       cpuUse
	suspended bool
}

// A slotRequest is what takes one slot: a single job, or a group.
type slotRequest struct {
	resource *resourceQueue
	jobs     []*job
	owner    string
	group    string
	arrived  moment
	// startsBefore is how many requests its resource had started when it came.
	startsBefore int
	priority     priority
	moved        uint64 // the event that moved it to the front
	admitted     moment // zero while it waits
	// squeezed is true if it started on full cores, beside much longer jobs.
	squeezed bool
}

// New returns an empty queue.
func New(limits Limits) *Queue {
	return &Queue{limits: limits, jobs: map[string]*job{}}
}

// SetLimits applies a reloaded config. Holders keep their slots.
func (q *Queue) SetLimits(limits Limits) {
	q.limits = limits
	for _, r := range q.resources {
		r.sorted = false
	}
}

// Add enters a waiter. An id that is already present is left as it is.
func (q *Queue) Add(t Ticket) {
	if request := q.enter(t); request != nil && request.holds() {
		q.joined = append(q.joined, t.ID)
	}
}

// Hold restores a job that an earlier daemon admitted, whether or not it fits.
func (q *Queue) Hold(t Ticket, admitted time.Time) {
	request := q.enter(t)
	if request == nil || request.holds() {
		return
	}
	for _, j := range request.jobs[:len(request.jobs)-1] {
		q.joined = append(q.joined, j.ID)
	}
	request.resource.start(request, q.moment(admitted))
}

// enter files a ticket under its slotRequest, or returns nil for a duplicate.
func (q *Queue) enter(t Ticket) *slotRequest {
	if q.jobs[t.ID] != nil {
		return nil
	}
	r := q.resource(t.Resource)
	if r == nil {
		r = newResourceQueue(t.Resource)
		q.resources = append(q.resources, r)
	}
	request := r.groups[t.Group]
	if request == nil {
		request = &slotRequest{resource: r, owner: t.Owner, group: t.Group, arrived: q.moment(t.Since), startsBefore: r.starts}
		r.enqueue(request)
	}
	request.priority, r.sorted = max(request.priority, priorityOf(t)), false
	j := &job{Ticket: t, request: request, memory: memoryUse{anon: t.Using, peak: t.Using}}
	if !request.holds() {
		r.waitersUse += t.Using
	}
	request.jobs = append(request.jobs, j)
	q.jobs[t.ID] = j
	return request
}

// Remove forgets a waiter or a holder. An unknown id is ignored.
func (q *Queue) Remove(id string) {
	j := q.jobs[id]
	if j == nil {
		return
	}
	delete(q.jobs, id)
	q.joined = without(q.joined, id)
	request, r := j.request, j.request.resource
	if !request.holds() {
		r.waitersUse -= j.Using
	}
	request.jobs = without(request.jobs, j)
	if len(request.jobs) > 0 {
		return
	}
	r.remove(request)
	if len(r.holders) == 0 && len(r.turns) == 0 {
		q.resources = without(q.resources, r)
	}
}

// Relearn gives a job what another run of its command has just taught.
func (q *Queue) Relearn(id string, h History) {
	if j := q.jobs[id]; j != nil {
		j.Size, j.Duration, j.Cores = h.Size, h.Duration, h.Cores
		j.request.resource.sorted = false
	}
}

// Suspend says whether a job is stopped. A waiter that is keeps its place, and
// is passed over. A holder that is does not count as idle, since it will go on.
func (q *Queue) Suspend(id string, suspended bool) {
	if j := q.jobs[id]; j != nil && j.suspended != suspended {
		j.suspended, j.cpu = suspended, cpuUse{}
	}
}

// MoveToFront puts a waiter ahead of all but a person's own commands. It reports
// false if no such job waits.
func (q *Queue) MoveToFront(id string) bool {
	j := q.jobs[id]
	if j == nil || j.request.holds() {
		return false
	}
	request := j.request
	request.priority, request.moved = max(request.priority, movedToFront), q.moment(q.now).event
	request.resource.sorted = false
	return true
}

// Pause admits nothing but First tickets until Resume. The waiters are told the reason.
func (q *Queue) Pause(reason string) { q.paused, q.pauseReason = true, reason }

// Resume ends a Pause.
func (q *Queue) Resume() { q.paused = false }

// Holders lists the jobs that hold a slot of the resource, oldest first.
func (q *Queue) Holders(resource string) []string {
	r := q.resource(resource)
	if r == nil {
		return nil
	}
	var ids []string
	for _, request := range r.holders {
		ids = request.appendIDs(ids)
	}
	return ids
}

func (q *Queue) resource(name string) *resourceQueue {
	for _, r := range q.resources {
		if r.name == name {
			return r
		}
	}
	return nil
}

// fixed reports whether the user has set the resource's capacity.
func (q *Queue) fixed(resource string) bool { return q.limits.Capacity[resource] > 0 }

func (q *Queue) moment(at time.Time) moment {
	q.events++
	return moment{at, q.events}
}

func (s *slotRequest) holds() bool { return s.admitted.event != 0 }

func (s *slotRequest) appendIDs(ids []string) []string {
	for _, j := range s.jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

// sized reports whether every job of the request has a learned size.
func (s *slotRequest) sized() bool {
	return !slices.ContainsFunc(s.jobs, func(j *job) bool { return j.Size <= 0 })
}

func (s *slotRequest) suspended() bool {
	return !slices.ContainsFunc(s.jobs, func(j *job) bool { return !j.suspended })
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
