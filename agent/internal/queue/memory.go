package queue

import (
	"slices"
	"time"
)

const (
	// slotShare is the memory that a command of unknown size is assumed to need.
	slotShare = 4 << 30
	// guessHalfLife is how long a job must stop growing for its guess to halve.
	guessHalfLife = 10 * time.Second
)

// memoryUse is what a holder has been seen to use.
type memoryUse struct {
	anon, peak int64
	level      int64     // the peak when it last grew noticeably
	grew, seen time.Time // when that was; the latest sample
}

// Observe records a holder's anonymous memory.
func (q *Queue) Observe(id string, anon int64, now time.Time) {
	j := q.jobs[id]
	if j == nil || !j.request.holds() {
		return
	}
	u := &j.memory
	u.anon, u.peak, u.seen = anon, max(u.peak, anon), now
	if u.grew.IsZero() || u.peak > u.level+u.level/10 {
		u.level, u.grew = u.peak, now
	}
}

// A claim is memory that a job counts for. One that is known to need 3 GiB and
// uses 1 has firm 3 and growth 2. One of unknown size that uses 1 has firm 1 and guessed 3.
type claim struct {
	firm    int64 // measured or learned: it counts against every resource
	guessed int64 // assumed beyond that: it counts only within its own resource
	growth  int64 // the part of firm that is not in use yet
}

func (c *claim) add(o claim) {
	c.firm += o.firm
	c.guessed += o.guessed
	c.growth += o.growth
}

func (j *job) claim(guess, pool int64, idle bool) claim {
	u := &j.memory
	switch {
	case idle:
		return claim{firm: u.anon}
	case j.Size > 0:
		firm := max(atMost(atMost(j.Size, j.Limit), pool), u.anon)
		return claim{firm: firm, growth: firm - u.anon}
	}
	guess = atMost(guess, j.Limit)
	if u.seen.After(u.grew) {
		guess >>= u.seen.Sub(u.grew) / guessHalfLife
	}
	guess = max(guess, atMost(u.peak+u.peak/4, j.Limit), u.anon)
	return claim{firm: u.anon, guessed: guess - u.anon}
}

// claim sums a request's jobs. They share one slot, so they share one guess.
func (s *slotRequest) claim(guess, pool int64, idle bool) claim {
	var sum claim
	for _, j := range s.jobs {
		c := j.claim(guess, pool, idle)
		sum.add(claim{firm: c.firm, growth: c.growth})
		sum.guessed = max(sum.guessed, c.guessed)
	}
	return sum
}

// using is the memory that a waiter has already.
func (s *slotRequest) using() (sum int64) {
	for _, j := range s.jobs {
		sum += j.Using
	}
	return sum
}

// Expected is the memory that a job counts for now: its learned size or the
// guess, corrected by what it has been seen to use.
func (q *Queue) Expected(id string) int64 {
	j := q.jobs[id]
	if j == nil {
		return 0
	}
	c := j.claim(q.slots(j.Resource).guess, q.limits.Pool, q.idle(j.request))
	return c.firm + c.guessed
}

// Capacity is the number of slots to show for a resource. Unless configured, it
// is one for each 4 GiB of pool, and the number of cores while a command of known
// size waits or runs. Idle jobs and those that use little CPU raise it further.
func (q *Queue) Capacity(resource string) int {
	s, r := q.slots(resource), q.resource(resource)
	if r == nil || s.fixed {
		return s.unsized
	}
	if slices.ContainsFunc(r.holders, (*slotRequest).sized) || slices.ContainsFunc(q.order(r), (*slotRequest).sized) {
		return max(q.limits.Cores, len(r.holders), 1)
	}
	return max(s.unsized, len(r.holders))
}

type slots struct {
	total   int
	unsized int   // how many of them commands of unknown size may take
	guess   int64 // what such a command is assumed to need
	fixed   bool  // the number is configured
}

// toStart is the room that a waiter needs. Whole guesses would fill the pool
// exactly, and the smallest neighbour would then cost a slot. Whoever
// configured a capacity knows the jobs better than the guess does.
func (s slots) toStart(c claim) int64 {
	if s.fixed {
		return c.firm + c.guessed/2
	}
	return c.firm + c.guessed - c.guessed/8
}

func (q *Queue) slots(resource string) slots {
	pool, cores := q.limits.Pool, max(q.limits.Cores, 1)
	s := slots{total: cores * maxJobsPerCore, unsized: min(max(int(pool/slotShare), 1), cores)}
	if n := q.limits.Capacity[resource]; n > 0 {
		s = slots{total: n, unsized: n, fixed: true}
	}
	s.guess = min(slotShare, pool/int64(s.unsized))
	return s
}

// atMost applies a limit for which 0 means none.
func atMost(n, limit int64) int64 {
	if limit > 0 {
		return min(n, limit)
	}
	return n
}
