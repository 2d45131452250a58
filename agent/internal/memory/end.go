package memory

import (
	"cmp"
	"slices"
	"time"
)

const (
	// patience lets later samples confirm a deadlock: the memory of a job that has just exited takes a moment to be free.
	patience = 1500 * time.Millisecond
	// longPatience is for where an idle job or a far smaller one may still finish.
	longPatience = time.Minute
)

// endOne ends a job if nothing can go on otherwise.
func (l *ledger) endOne() {
	freeing := func(j *entry) bool { return j.State == Ending && j.size >= l.small }
	if slices.ContainsFunc(l.started, freeing) {
		return
	}
	var mayEnd func(*entry) bool
	switch {
	case l.overPool:
		largest := slices.MaxFunc(l.all, func(a, b *entry) int { return cmp.Compare(a.size, b.size) })
		mayEnd = func(j *entry) bool { return j.size >= min(l.small, largest.size) }
	case l.deadlocked():
		mayEnd = func(j *entry) bool { return j.size >= l.small || j.Role == Disposable }
	case l.free+l.swap < 0:
		mayEnd = func(j *entry) bool { return j.Role == Disposable }
	case l.Thrashing: // unless it is the user's own programs that fill the machine
		mayEnd = func(j *entry) bool { return j.order.Action == Run && j.Swapped >= l.small && j.size >= l.Total/2 }
	default:
		return
	}
	candidates := slices.DeleteFunc(slices.Clone(l.started), func(j *entry) bool { return j.State == Ending || !mayEnd(j) })
	if len(candidates) > 0 {
		slices.MinFunc(candidates, byBlame).order.Action = End
	}
}

// deadlocked is true if a job was refused that cannot wait, or has waited in vain.
func (l *ledger) deadlocked() bool {
	var frozen, working, idle int64
	for _, j := range l.started {
		switch runs := j.order.Action == Run; {
		case j.refused && runs:
			return true
		case j.refused:
			frozen = max(frozen, j.size)
		case runs && l.matters(j):
			working += j.order.Claim
		case j.Role == Idle && j.size >= l.small:
			idle += j.size
		}
	}
	// With swap to spare, a frozen job goes on once the others have finished or are idle.
	l.stuck = working < frozen/8 && (l.swap <= 0 || l.free+l.swap < l.step)
	if working+idle > 0 {
		return l.stuck && l.StuckFor >= longPatience
	}
	return l.stuck && l.StuckFor >= patience
}

// byBlame is a total order, with the job to end first.
func byBlame(a, b *entry) int {
	return cmp.Or(
		cmp.Compare(b.disposable(), a.disposable()),
		cmp.Compare(b.surprise(), a.surprise()),
		cmp.Compare(b.Growth, a.Growth),
		cmp.Compare(a.Work, b.Work),
		cmp.Compare(a.ID, b.ID),
	)
}

// disposable is what ending a job frees at no loss.
func (j *entry) disposable() int64 {
	if j.Role == Disposable {
		return j.size
	}
	return -1
}

// surprise is what a job holds past its learned size, or with none what it has taken lately.
func (j *entry) surprise() int64 {
	if j.Learned > 0 && !j.Guessed {
		return max(j.size-j.Learned, 0)
	}
	return j.Growth
}
