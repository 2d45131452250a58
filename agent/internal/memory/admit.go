package memory

import (
	"cmp"
	"slices"
)

// admit says of each waiter whether it could start now. Waiting costs no memory and breaks no
// timer, so a job of known size waits until what it usually holds is free. One of unknown size
// starts while there is room to try: it can be frozen if it turns out large.
func (l *ledger) admit() {
	free := l.capacity
	calm := l.capacity / 3 // what may start whatever the others claim
	for _, j := range l.all {
		free -= l.promised(j)
		if j.State != Waiting {
			calm -= j.expected()
		}
	}
	crowded := slices.ContainsFunc(l.started, func(j *entry) bool { return j.order.Action == Freeze })
	// With no work that could finish, waiting would gain nothing.
	alone := !slices.ContainsFunc(l.started, l.matters)

	var first *entry // the first overdue waiter that does not fit
	var spare int64
	for _, j := range l.all {
		if j.State != Waiting {
			continue
		}
		need := l.toStart(j)
		switch {
		case need < l.small && !j.Upfront, first == nil && !j.Upfront && calm > 0 && need <= l.capacity/3+calm:
		case !alone && (need > free || crowded):
			j.order.Action = Wait
			if first == nil && j.Overdue {
				first, spare = j, l.spareBeside(j)
			}
		case first != nil && need >= spare:
			j.order.Action = GiveWay
		}
	}
}

// promised is what a job counts for against a waiter.
func (l *ledger) promised(j *entry) int64 {
	switch {
	case j.State == Waiting || !l.matters(j):
		return j.Resident
	case j.steady() && !j.known():
		return j.size
	}
	return j.usual()
}

// usual is the part of its claim that is set aside for a job. Jobs seldom peak
// together, and if they do, those that may be frozen take turns.
func (j *entry) usual() int64 {
	if !j.known() || j.Upfront || j.Role != Ordinary {
		return j.order.Claim
	}
	return max(j.order.Claim*int64(cmp.Or(j.Usual, 100))/100, j.size)
}

// toStart is the free memory that a waiter needs.
func (l *ledger) toStart(j *entry) int64 {
	lacks := j.usual() - j.size
	if j.Upfront || j.known() {
		return lacks
	}
	return min(l.share/8, lacks)
}

// spareBeside is what others may take without delaying a waiter.
//
// Take 10 GiB, a running job A of 5, and a waiter B of 9. B waits for A in any
// case, and then leaves 1 GiB. So jobs of under 1 GiB in all may still pass it.
func (l *ledger) spareBeside(waiter *entry) int64 {
	spare := l.share - waiter.size - l.toStart(waiter)
	for _, j := range l.started {
		if l.matters(j) && j.Since.After(waiter.Since) {
			spare -= l.promised(j)
		}
	}
	return spare
}
