package memory

import (
	"cmp"
	"slices"
)

// lease shares out the memory and swap that no job has, and freezes the jobs that ask in vain.
//
// Those that grow are served first, the nearest to its claim before the others:
// two jobs that finish are worth more than six that are each half grown.
func (l *ledger) lease() {
	spare := l.free + l.swap
	left := l.free
	calm := l.calm()
	each := int64(max(len(l.started), 1))

	work := slices.DeleteFunc(slices.Clone(l.started), func(j *entry) bool { return !l.matters(j) })
	l.inTurn = slices.Clone(l.started)
	slices.SortStableFunc(l.inTurn, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.need(), b.need()))
	})
	margin := l.margin()
	var running int64 // the sizes of the work that goes on
	for _, j := range work {
		if j.steady() {
			running += j.size
		}
	}
	for _, j := range l.inTurn {
		var raise int64
		switch {
		case j.State == Ending:
		case j.Role == Ordinary && !l.matters(j): // it asks again when it is large enough to matter
			raise = min(spare, l.small+l.step-j.size)
		case j.Role != Ordinary:
			if spare+l.overdraft(j) >= l.step {
				raise = max(spare/2/each, l.step)
			}
		default:
			raise = min(l.wanted(j), l.safeRaise(j, work, left, margin))
			if raise < l.leastRaise(j, running) {
				raise = 0
			}
			j.held += raise
			left -= raise
		}
		if calm > 0 && spare >= l.step {
			raise = max(raise, calm/each, l.step)
		}
		l.grant(j, max(raise, 0))
		if l.matters(j) && j.order.Action == Run && !j.steady() {
			running += j.order.Claim
		}
	}
}

// overdraft is what a job that cannot wait may take of the reserve, so that no check dies of a helper's noise.
func (l *ledger) overdraft(j *entry) int64 {
	if l.poolBound || j.Growth >= l.small {
		return 0
	}
	return l.Reserve / 2
}

// wanted is the raise that would last a job for a while.
func (l *ledger) wanted(j *entry) int64 {
	switch {
	case j.steady():
		return l.step
	case j.known():
		return max(j.need(), l.step)
	}
	return max(l.share/16, l.step)
}

// margin is what small jobs may still take without asking.
func (l *ledger) margin() (margin int64) {
	if l.poolBound { // a pool has no reserve for a job that overshoots its lease
		margin = l.small
	}
	for _, j := range l.started {
		if j.finishes() && !l.matters(j) {
			margin += l.small + l.step - j.size
		}
	}
	return min(margin, l.share/3)
}

// loan is what the next job to finish may use besides the free memory: swap, or else part of the reserve while others wait for its end.
func (l *ledger) loan(next *entry, work []*entry) int64 {
	if l.swap > 0 || l.poolBound || len(work) < 2 {
		return l.swapFor(next)
	}
	return l.Reserve / 2
}

// rank puts the growing jobs before the frozen ones, and the steady ones last.
func (j *entry) rank() int {
	switch {
	case j.steady():
		return 2
	case j.State == Frozen:
		return 1
	}
	return 0
}

// leastRaise keeps a frozen job from being resumed for a moment, while others are about to make real room.
func (l *ledger) leastRaise(j *entry, running int64) int64 {
	if j.State == Frozen && running > j.size/8 {
		return max(min(j.need(), l.share/16), l.step)
	}
	return l.step
}

// safeRaise is the most that a job can be given while there remains an order in
// which every job reaches its claim, finishes and frees its memory: the banker's algorithm.
//
// With 4 GiB free, A lacks 3 of its claim and B lacks 5. A can have all 4. B can
// have 1, since A must finish first. If none can reach its claim, the nearest gets all.
func (l *ledger) safeRaise(j *entry, work []*entry, free, margin int64) int64 {
	slices.SortFunc(work, func(a, b *entry) int { return cmp.Or(cmp.Compare(a.need(), b.need()), byAge(a, b)) })
	// With swap, jobs that have reached their claims need not be waited for.
	grows := func(before *entry) bool { return l.swap <= 0 || before.need() > 0 || !before.steady() }
	if !slices.ContainsFunc(work[:slices.Index(work, j)], grows) {
		return free + l.loan(j, work)
	}
	free -= margin
	raise := free
	for _, before := range work {
		if before == j || j.need() <= free {
			break
		}
		raise = min(raise, free-before.need())
		free += before.held
	}
	return raise
}

// grant turns a raise into an order.
func (l *ledger) grant(j *entry, raise int64) {
	// A job asks again before it makes the machine swap, so that another can be paged out first.
	raise = min(raise, max(l.free, l.share/32, l.step))
	// What is left of the last lease is not taken back, or a job would be frozen for its noise.
	kept := min(j.Lease, j.Resident+l.step)
	j.order.Lease = max(j.Resident+raise, kept, l.small)
	// A lease that is about right stays, which spares the kernel a write for each sample.
	if left := j.Lease - j.Resident; left >= raise/2 && left <= raise+raise/8 && raise > 0 && !j.asks {
		j.order.Lease = j.Lease
	}
	j.refused = raise == 0 && j.asks && j.size >= l.small && j.State != Ending
	if j.refused && j.Role <= Timed {
		j.order.Action = Freeze
	}
}
