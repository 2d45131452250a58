package memory

import (
	"cmp"
	"slices"
)

// fitInRAM freezes the youngest jobs where swap has let more run than the
// machine can hold. The others then run at full speed, where all would thrash.
//
// Once one is frozen, a job runs only if it could grow as large as the largest:
// it would else be paged out later, when there is more of it to write.
func (l *ledger) fitInRAM() {
	if l.swap <= 0 {
		return
	}
	short := slices.ContainsFunc(l.started, func(j *entry) bool { return j.State == Frozen })
	running := slices.DeleteFunc(slices.Clone(l.started), func(j *entry) bool { return !l.matters(j) || j.order.Action != Run })
	slices.SortStableFunc(running, func(a, b *entry) int {
		// One that does not fit by itself goes last, however old it is.
		return cmp.Or(cmp.Compare(b.Role, a.Role), cmp.Compare(max(a.size, l.share), max(b.size, l.share)), cmp.Compare(a.State, b.State))
	})
	var largest, used, wanted int64
	for _, j := range running {
		if !j.known() && j.size <= l.share {
			largest = max(largest, j.size)
		}
	}
	for i, j := range running {
		likely := j.expected()
		if !j.known() && !j.steady() {
			likely = max(likely, largest)
		}
		fits := used+j.size <= l.share
		switch {
		case j.State == Frozen: // with a margin, or it would go in and out
			fits = wanted+likely+l.share/8 <= l.share
		case short && !j.steady():
			fits = wanted+likely <= l.share
		}
		if i > 0 && !fits && j.Role <= Timed {
			j.order.Action = Freeze
			continue
		}
		used += j.size
		wanted += likely
	}
}
