//go:build unix

package runner

import (
	"cmp"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file decides when the sampler ticks.

// nextTick is zero if there is nothing to look at.
func (s *sampler) nextTick() (next time.Time, disksOnly bool) {
	list, trees := s.watchlist(), s.running()
	s.mu.Lock()
	defer s.mu.Unlock()
	by := func(at time.Time) {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	for _, t := range trees {
		by(cmp.Or(t.sampled.at, t.began).Add(t.samplePeriod(list)))
	}
	if len(list.Suspended) > 0 || list.Waiters {
		by(s.last.Add(slowestSample))
	}
	for _, each := range list.Sessions {
		by(s.discovery.nextLook(each, s.last))
	}
	starting := func(each scheduler.WatchedSession) bool {
		return each.Expecting || slices.ContainsFunc(each.Calls, func(c scheduler.WatchedCall) bool { return c.Returned.IsZero() && time.Since(c.Began) < slowestSample })
	}
	if !next.IsZero() && !slices.ContainsFunc(list.Sessions, starting) {
		next = later(next, s.last.Add(s.rest))
	}
	if s.freed.Load() && slices.ContainsFunc(trees, func(t *tree) bool { return t.frozen.Load() }) {
		by(s.last)
	}
	if len(trees) > 0 && s.diskDue.After(s.last) && s.diskDue.Before(next) {
		return s.diskDue, true
	}
	return next, false
}

// samplePeriod is short for a young tree, and for a busy one that could soon run out of memory.
func (t *tree) samplePeriod(list scheduler.Watchlist) time.Duration {
	slowest := slowestSample
	if t.record.Life.Unwrapped && !t.sampled.busy && !t.frozen.Load() && (t.record.Kind == protocol.Helper || t.record.Run.Leftover || t.mainEnded.Load()) {
		slowest = idleSample
	}
	period := fastestSample + time.Since(t.began)/16
	if t.frozen.Load() {
		return slowest
	}
	if t.sampled.busy {
		headroom := min(list.Headroom, cmp.Or(t.record.Run.Limits.Memory, list.Headroom)-t.sampled.reading.Memory)
		period = min(period, time.Duration(float64(headroom)/float64(max(fastestGrowth, 8*t.sampled.growth))*float64(time.Second)))
	}
	return min(max(period, fastestSample), slowest)
}

// chooseRest keeps a slow machine from spending its time on ticks, unless a surprise may be near.
func (s *sampler) chooseRest(list scheduler.Watchlist, trees []*tree) {
	const restFactor, longestRest = 25, 2 * time.Second
	surprises := func(t *tree) bool {
		return t.sampled.growth > max(list.Headroom/64, 0) && t.sampled.reading.Memory > list.Expected[t.id]
	}
	switch took := time.Since(s.last); {
	case s.discovery.young || slices.ContainsFunc(trees, surprises):
		s.rest = 0
	case len(s.discovery.placing) > 0:
		s.rest = min(took, jobAge) // the tree is being made on the same cores
	default:
		s.rest = min(restFactor*took, took+max(slowestSample, min(2*took, longestRest)))
	}
}
