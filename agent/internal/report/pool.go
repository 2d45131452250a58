package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/internal/protocol"
)

// steps is how many values the pool's history has: one for each column of a chart.
const steps = 60

// A run is when a job held memory, in Unix milliseconds, and its peak.
type run struct{ from, to, bytes int64 }

func (t *Tally) addRun(u store.Usage) {
	from := u.Created
	if !u.Paused { // a paused job waits within its run
		from = from.Add(u.Waited)
	}
	r := run{max(from.UnixMilli(), t.totals.Since.UnixMilli()), min(from.Add(u.Ran).UnixMilli(), t.totals.Until.UnixMilli()), u.PeakMemory}
	if r.from < r.to && r.bytes > 0 {
		t.runs = append(t.runs, r)
	}
}

// poolHistory spans the time from the first run until now. Runs add up only while they overlap.
func (t *Tally) poolHistory(size int64) protocol.PoolHistory {
	if len(t.runs) == 0 {
		return protocol.PoolHistory{Size: size, From: t.totals.Since, Peaks: []int64{}}
	}
	type change struct{ at, bytes int64 }
	changes := make([]change, 0, 2*len(t.runs))
	for _, r := range t.runs {
		changes = append(changes, change{r.from, r.bytes}, change{r.to, -r.bytes})
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })

	from := changes[0].at
	span := t.totals.Until.UnixMilli() - from
	peaks := make([]int64, steps)
	var held int64
	for i, c := range changes[:len(changes)-1] {
		held += c.bytes
		next := changes[i+1].at
		if next == c.at { // one job may end in the instant in which another starts
			continue
		}
		for step := (c.at - from) * steps / span; step*span < (next-from)*steps; step++ {
			peaks[step] = max(peaks[step], held)
		}
	}
	return protocol.PoolHistory{Size: size, From: time.UnixMilli(from), StepSeconds: float64(span) / 1000 / steps, Peaks: peaks}
}
