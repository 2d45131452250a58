// Package queue decides in what order waiting jobs start, and whether there are
// cores for them. Memory is the caller's to judge. It does no I/O and reads no
// clock: the caller reports events and measurements, then calls Admit.
// docs/admission.md describes the policy. A Queue is not safe for concurrent use.
package queue

import (
	"slices"
	"time"
)

// Limits is what the machine and the daemon's config allow.
type Limits struct {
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
	Estimate

	Urgent bool // it runs beneath a git that holds index.lock, or missed its turn behind a prompt
	First  bool // a person runs it: it goes ahead of all others, and past a Pause
}

// Estimate is what past runs say of a job. A zero field is unknown.
type Estimate struct {
	Duration time.Duration
	Cores    float64
	// Memory is its size, as a share of all that there is.
	Memory float64
}

// Room is what the caller knows of the machine.
type Room struct {
	// Outside is how many cores are kept busy by programs that hold no slot.
	Outside float64
	// NoMemory has the waiters whose memory does not fit, each with the reason.
	NoMemory map[string]string
}

// Queue holds the waiters and holders of every resource.
type Queue struct {
	limits    Limits
	jobs      map[string]*job
	resources []*resourceQueue // those that have a waiter or a holder
	joined    []string         // added to a group that holds; the next Admit reports them
	events    uint64           // orders what happens within one tick of the clock
	now       time.Time
	room      Room

	paused      bool
	pauseReason string
}

type job struct {
	Ticket
	request   *slotRequest
	suspended bool
	// busy is how many cores a holder keeps busy, or 0 until that is measured.
	busy float64
	idle bool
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

// Hold gives a waiter its slot whether or not one is free, as of the time given.
func (q *Queue) Hold(id string, admitted time.Time) {
	q.joined = without(q.joined, id)
	if j := q.jobs[id]; j != nil && !j.request.holds() {
		j.request.resource.start(j.request, q.moment(admitted))
	}
}

// Force is Hold for a waiter that the next Admit is to report, with its group.
func (q *Queue) Force(id string, now time.Time) {
	if j := q.jobs[id]; j != nil && !j.request.holds() {
		q.Hold(id, now)
		q.joined = j.request.appendIDs(q.joined)
	}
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
	j := &job{Ticket: t, request: request}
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
func (q *Queue) Relearn(id string, estimate Estimate) {
	if j := q.jobs[id]; j != nil {
		j.Estimate = estimate
		j.request.resource.sorted = false
	}
}

// Suspend says whether a waiter is stopped. One that is keeps its place, and is passed over.
func (q *Queue) Suspend(id string, suspended bool) {
	if j := q.jobs[id]; j != nil {
		j.suspended = suspended
	}
}

// Suspended reports what Suspend last said.
func (q *Queue) Suspended(id string) bool {
	j := q.jobs[id]
	return j != nil && j.suspended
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

// Resources lists those that have a holder or a waiter.
func (q *Queue) Resources() []string {
	names := make([]string, len(q.resources))
	for i, r := range q.resources {
		names[i] = r.name
	}
	slices.Sort(names)
	return names
}

// Capacity is the number of slots to show for a resource: the configured one, or else one for each core or holder.
func (q *Queue) Capacity(resource string) int {
	if q.fixed(resource) {
		return q.limits.Capacity[resource]
	}
	if r := q.resource(resource); r != nil {
		return max(q.limits.Cores, len(r.holders), 1)
	}
	return max(q.limits.Cores, 1)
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

func (s *slotRequest) suspended() bool {
	return !slices.ContainsFunc(s.jobs, func(j *job) bool { return !j.suspended })
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
