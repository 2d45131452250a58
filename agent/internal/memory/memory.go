// Package memory decides which jobs start, grow, freeze, are paged out, resume
// and end. [Decide] is a pure function of one snapshot, and the policy has no
// scale: every size in it is a share of the capacity or of the reserve.
//
// docs/admission.md describes the policy to users.
package memory

import "time"

// Snapshot is the machine and all jobs at one moment. Sizes are in bytes.
type Snapshot struct {
	// Total and Available are the machine's or the container's. Page cache is available.
	Total, Available int64
	// Reserve is the available memory that is left to everything but jobs.
	Reserve int64
	// Swap is what is free of it.
	Swap int64
	// Pool is the user's limit on all jobs together, or 0.
	Pool int64
	// Thrashing is true once the machine has spent a long time reading back what it swapped out.
	Thrashing bool
	// StuckFor is for how long the last plans have all been Stuck.
	StuckFor time.Duration
	// Jobs has the waiters in the order of the queue. The others' order does not matter.
	Jobs []Job
}

// Reserve is the usual one for a machine of that size.
func Reserve(total int64) int64 { return min(max(total/32, 64<<20), 1<<30, total/8) }

// Job is what the policy knows of one job.
type Job struct {
	ID    string
	State State
	Role  Role
	// Since is when it started, or when a waiter came.
	Since time.Time

	Resident, Swapped int64
	// Growth is what it has taken since it was last steady, and Flat how long it has run without growing.
	Growth int64
	Flat   time.Duration
	// Stalls is true while the kernel makes it wait for memory, as it does for seconds after an overshot lease.
	Stalls bool
	// Work is the CPU time that would be lost with it.
	Work time.Duration

	// Learned is its peak in past runs, and Limit what the user allows it. Either may be 0.
	Learned, Limit int64
	// Usual is the percentage of Learned that it holds on average, or 0 if that is not known.
	Usual int
	// Guessed says that Learned is no peak of a whole run of its own.
	Guessed bool
	// Lease is what the last plan gave it.
	Lease int64
	// WasFrozen is true once a plan has frozen it.
	WasFrozen bool

	// Overdue is true for a waiter that smaller ones have passed for long enough.
	Overdue bool
	// Upfront sets its whole claim aside from its start, since it cannot be frozen later.
	Upfront bool
}

// State is what a job does at the time of the snapshot.
type State int

// The states.
const (
	Running State = iota
	Waiting       // for its turn in the queue
	Frozen        // by an earlier plan
	Ending        // it was killed, so its memory is about to be free
)

// Role says what a job will do with its memory, and what may be done to it.
type Role int

// The roles. The first three will finish and free their memory.
const (
	// Ordinary work may be frozen.
	Ordinary Role = iota
	// Timed work runs beneath a timer, so it is frozen only when no memory is left at all.
	Timed
	// Pinned work is never frozen, as when it holds a lock that others wait for.
	Pinned
	// Idle work may never finish, as a watcher that has done nothing for a while. It claims nothing, and no waiter waits for it.
	Idle
	// Lasting is a service or a helper, or idle work that its caller has left. It is not going to finish.
	Lasting
	// Disposable is an idle build daemon, which starts again by itself.
	Disposable
)

// Plan is what is to happen now.
type Plan struct {
	// Capacity is what jobs can have without swap, and Free the part of it that none has.
	Capacity, Free int64
	// Swap is what they can have besides.
	Swap int64
	// PoolBound is true if it is the pool that sets these, and not the machine.
	PoolBound bool
	// Stuck is true if a job is frozen, and nothing that runs is likely to make room for it.
	Stuck bool
	// Orders has one for each job of the snapshot, in the same order.
	Orders []Order
}

// Order is the plan for one job.
type Order struct {
	Action Action
	// Claim is what the job may still come to need in all.
	Claim int64
	// Lease is the resident size at which a job that runs must ask again.
	Lease int64
	// NoSwap keeps its pages in memory, where there is room for them.
	NoSwap bool
}

// Action is what happens to a job.
type Action int

// The actions.
const (
	// Run lets a job go on, or resume. A waiter may start, if it is the next one to.
	Run Action = iota
	Freeze
	PageOut // frozen, and moved to swap for as long as this order stands
	End
	// Wait and GiveWay keep a waiter back: its memory is not free, or is kept for a waiter ahead of it.
	Wait
	GiveWay
)

// Decide makes the plan for a snapshot.
func Decide(s Snapshot) Plan {
	l := newLedger(s)
	l.lease()
	l.endOne()
	l.admit()
	l.pageOut()

	plan := Plan{Capacity: l.capacity, Free: l.free, Swap: l.swap, PoolBound: l.poolBound, Stuck: l.stuck, Orders: make([]Order, len(l.all))}
	for i, j := range l.all {
		plan.Orders[i] = j.order
	}
	return plan
}
