//go:build unix

package runner

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file says when the sampler ticks.

const (
	// A young job is sampled often, so that a short run teaches its size too.
	fastestSample = 50 * time.Millisecond
	slowestSample = 500 * time.Millisecond
	// idleSample is for sessions in which nothing happens.
	idleSample = time.Second
	// urgentSample is for the shell of a heavy call that is due, and a lease that is about to be reached.
	urgentSample = 15 * time.Millisecond
	// fastestGrowth is how fast one job may take memory, in bytes a second, for the next sample to come in time.
	fastestGrowth = 2 << 30
)

// nextTick is zero if there is nothing to look at.
func (s *sampler) nextTick() (next time.Time, disksOnly bool) {
	list, trees := s.watchlist(), s.running()
	s.engines.SetWanted(len(list.Sessions) > 0)
	s.mu.Lock()
	defer s.mu.Unlock()
	by := func(at time.Time) {
		if next.IsZero() || at.Before(next) {
			next = at
		}
	}
	for _, t := range trees {
		by(cmp.Or(t.sampled.at, t.began).Add(t.samplePeriod()))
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
	for _, t := range trees {
		if t.urgent.Load() {
			by(s.last)
		} else if left := t.timeToLease(t.sampled.growth); left < time.Until(next) {
			by(t.sampled.at.Add(max(left/2, urgentSample)))
		}
	}
	if s.freed.Load() && list.Waiters {
		by(s.last)
	}
	if s.diskDue.After(s.last) && s.diskDue.Before(next) {
		return s.diskDue, true
	}
	return next, false
}

// samplePeriod is short for a young tree, and for a busy one that could soon reach its lease unnoticed.
func (t *tree) samplePeriod() time.Duration {
	if t.frozen.Load() {
		return slowestSample
	}
	slowest := slowestSample
	lasting := t.record.Kind == protocol.Helper || t.record.Kind == protocol.Shared || t.record.Run.Leftover || t.mainEnded.Load()
	if t.record.Life.Unwrapped && !t.sampled.busy && lasting {
		slowest = idleSample
	}
	period := fastestSample + time.Since(t.began)/16
	if t.sampled.busy {
		period = min(period, t.timeToLease(fastestGrowth))
	}
	return min(max(period, fastestSample), slowest)
}

// timeToLease is how long a tree takes to reach its lease or its limit, at so many bytes a second, where only a sample would tell.
func (t *tree) timeToLease(growth int64) time.Duration {
	if growth == 0 || t.cgroup.HoldsLease() || t.frozen.Load() {
		return math.MaxInt64
	}
	lease := t.lease.Load()
	room := min(lease, cmp.Or(t.record.Run.Limits.Memory, lease)) - t.sampled.usage.Memory
	return time.Duration(min(float64(room)/float64(growth), time.Hour.Seconds()) * float64(time.Second))
}

// chooseRest keeps a slow machine from spending its time on ticks.
func (s *sampler) chooseRest() {
	const restFactor, longestRest = 25, 2 * time.Second
	switch took := time.Since(s.last); {
	case s.discovery.young:
		s.rest = 0
	case len(s.discovery.placing) > 0:
		s.rest = min(took, jobAge) // the tree is being made on the same cores
	default:
		s.rest = min(restFactor*took, took+max(slowestSample, min(2*took, longestRest)))
	}
}
