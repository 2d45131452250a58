package memory

import (
	"cmp"
	"slices"
	"time"
)

const (
	// provenFlat is how long an unknown job must keep its size before that is taken for its peak.
	// Real test runs lie flat for a minute and more before they take ten times as much.
	provenFlat = 2 * time.Minute
	// likelyFlat is enough where swap can make up for a wrong guess, and makes up for the time that paging takes.
	likelyFlat = 15 * time.Second
)

// A ledger is the working copy from which one plan is made.
type ledger struct {
	Snapshot
	all []*entry
	// started are those that are past their wait, oldest first.
	started []*entry
	// inTurn are the same, in the order in which they get memory.
	inTurn []*entry

	capacity, free, swap int64
	// share is the capacity less what lasting jobs hold: the most that any work can come to have.
	share int64
	// small is the size of ordinary work, which is never frozen or ended. A step is the least that a lease rises by.
	small, step int64

	poolBound, overPool, stuck bool
}

type entry struct {
	Job
	size  int64 // resident and swapped
	held  int64 // what is resident, and what this plan has promised it so far
	order Order
	// asks is true if it has used up its lease, and refused if it then got no more.
	asks, refused bool
}

func newLedger(s Snapshot) *ledger {
	l := &ledger{Snapshot: s, free: s.Available - s.Reserve, swap: s.Swap, small: s.Reserve / 2}
	entries := make([]entry, len(s.Jobs))
	var resident, lasting, total, working int64
	for i, job := range s.Jobs {
		j := &entries[i]
		j.Job = job
		j.size = job.Resident + job.Swapped
		j.held = j.Resident
		l.all = append(l.all, j)
		if j.State != Waiting {
			l.started = append(l.started, j)
		}
		resident += j.Resident
		total += j.size
		if !j.finishes() {
			lasting += j.Resident
		} else if j.State != Waiting {
			working++
		}
	}
	slices.SortFunc(l.started, byAge)
	if s.Pool > 0 {
		l.poolBound = s.Pool-total <= l.free
		l.free = min(l.free, s.Pool-total)
		l.swap = 0 // what the user has limited does not swap
		l.small = min(l.small, s.Pool/16)
		l.overPool = total > s.Pool
	}
	l.capacity = max(resident+l.free, 0)
	l.share = max(l.capacity-lasting, 0)
	// A crowd of small jobs must leave room for one that is large.
	l.small = min(l.small, max(l.share/3/max(working, 1), l.small/2))
	l.step = l.small / 8
	for _, j := range l.started {
		// One that stalls has asked already. Left to wake, it would overshoot again.
		j.asks = j.State == Frozen || j.Lease > 0 && j.Resident+l.step/4 >= j.Lease || j.Stalls && j.Growth > 0 && j.Role == Ordinary
	}
	l.setClaims()
	return l
}

func byAge(a, b *entry) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) }

func (j *entry) finishes() bool { return j.Role < Idle }

// known is true for a job that is within its learned size.
func (j *entry) known() bool { return j.Learned > 0 && j.size <= j.Learned }

// steady is true for a running job that has stopped growing.
func (j *entry) steady() bool { return j.State == Running && j.Growth == 0 && j.Flat > 0 && !j.asks }

// expected is what a job is sure to need.
func (j *entry) expected() int64 {
	if j.known() || j.Upfront && !j.steady() {
		return j.order.Claim
	}
	return j.size
}

// need is what a job lacks of its claim.
func (j *entry) need() int64 { return max(j.order.Claim-j.held, 0) }

// matters is true for work whose end would free more than noise.
func (l *ledger) matters(j *entry) bool {
	return j.finishes() && (j.size >= l.small || j.known() && j.Learned >= l.small || j.Upfront && !j.steady())
}

func (l *ledger) setClaims() {
	guess := l.guess()
	for _, j := range l.all {
		claim := max(guess, j.size+l.share/32)
		switch {
		case !j.finishes(), j.State == Ending:
			claim = j.size
		case j.known():
			claim = j.Learned
		case j.Flat >= provenFlat, j.Flat >= likelyFlat && l.swap >= l.unknown(), j.steady() && guess < l.unknown():
			claim = j.size
		}
		j.order.Claim = max(min(claim, l.share, cmp.Or(j.Limit, claim)), j.size)
	}
}

// unknown is the claim of work of which nothing is known: enough for whatever fits twice, with a margin.
func (l *ledger) unknown() int64 { return l.share / 5 * 3 }

// guess is the claim of work that has no learned size. It is less than unknown
// where all would fit, going by the largest such job that has stopped growing.
//
// With 10 GiB and a first run that is steady at 2, four more get 2 each and run
// at once. Five more get 6 each, and so take turns.
func (l *ledger) guess() int64 {
	var largest, total int64
	for _, j := range l.started {
		if l.matters(j) && !j.known() && j.steady() {
			largest = max(largest, j.size)
		}
	}
	for _, j := range l.started {
		switch {
		case !l.matters(j):
		case j.known():
			total += j.Learned
		case j.steady():
			total += j.size
		case j.size > largest+largest/8:
			return l.unknown()
		default:
			total += largest
		}
	}
	if largest == 0 || total > l.share {
		return l.unknown()
	}
	return min(largest, l.unknown())
}
