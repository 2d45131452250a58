package memory

import "slices"

// This file has what swap changes. A pause can then free memory, so nobody is paused on a guess.
// But moving a job out and back can take longer than running it, so as little is moved as will do.

// calm is what jobs may take before anyone is refused: a third of the capacity, and as
// much more as swap could take back, until the jobs at hand have proved too large.
func (l *ledger) calm() int64 {
	var expected, swapped int64
	short := false
	for _, j := range l.started {
		if l.matters(j) {
			expected += j.expected()
			swapped += j.Swapped
			short = short || j.WasFrozen
		}
	}
	used := l.capacity - l.free
	if short || expected > l.share {
		return l.capacity/3 - used - swapped
	}
	return min(l.capacity/3+l.swap, l.capacity-l.share/32) - used
}

// swapFor is how far the next job to finish may grow past the free memory: by what frozen jobs can give up,
// if it could then be as large as its running peers. With no peers to speak of, it has all the swap.
func (l *ledger) swapFor(next *entry) int64 {
	var frozen, working, running, largest int64
	for _, j := range l.started {
		switch {
		case j == next || !j.finishes():
		case j.asks && j.Role == Ordinary && l.matters(j):
			frozen += j.Resident
		default:
			running += j.Resident
			largest = max(largest, j.Resident)
			if l.matters(j) {
				working += j.order.Claim
			}
		}
	}
	switch {
	case working <= next.size/8:
		return l.swap
	case running+max(largest, next.expected()) > l.share:
		return 0
	}
	return min(frozen, l.swap)
}

// pageOut moves frozen jobs to swap, the last to resume first, to keep ahead of what the running ones take.
// Other work swaps only when that is not enough.
func (l *ledger) pageOut() {
	if l.swap <= 0 {
		return
	}
	ahead := l.share / 32
	lacking, room := -l.free, l.free
	if slices.ContainsFunc(l.started, func(j *entry) bool { return l.matters(j) && j.order.Action == Run && !j.steady() }) {
		lacking += ahead
	}
	for _, j := range slices.Backward(l.inTurn) {
		if j.order.Action != Freeze {
			continue
		}
		room += j.Resident
		if lacking > 0 {
			j.order.Action = PageOut
			lacking -= j.Resident
		}
	}
	for _, j := range l.started {
		j.order.NoSwap = j.finishes() && j.order.Action != PageOut && room > ahead
	}
}
