//go:build unix

package runner

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/agent/internal/diskguard"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
)

// The sampler reads every tree from one snapshot of the process table in each
// tick. With no tree and no session it sleeps.
type sampler struct {
	*Runner
	changed chan struct{}
	freed   atomic.Bool // a tree is gone since the last tick

	mu   sync.Mutex // held for a tick
	last time.Time
	// rest is the least time from the start of the last tick to the next.
	rest      time.Duration
	discovery discovery
	disk      diskguard.Guard
	diskDue   time.Time
	memory    map[string]int64 // of each harness
	memoryAt  time.Time
}

func newSampler(r *Runner) *sampler {
	return &sampler{Runner: r, changed: make(chan struct{}, 1), discovery: newDiscovery(r)}
}

// sampleSoon has a tree read in a tick of its own.
func (s *sampler) sampleSoon(t *tree) {
	t.urgent.Store(true)
	s.reschedule()
}

// reschedule has the sampler work out anew when its next tick is due.
func (s *sampler) reschedule() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// memoryFreed has a waiting or frozen job go on at once, if it fits now.
func (s *sampler) memoryFreed() {
	s.freed.Store(true)
	s.reschedule()
}

func (s *sampler) run() {
	timer := time.NewTimer(time.Hour)
	for {
		next, disksOnly := s.nextTick()
		timer.Stop()
		if !next.IsZero() {
			timer.Reset(time.Until(next))
		}
		select {
		case <-s.ctx.Done():
			return
		case <-s.changed:
		case <-timer.C:
			if disksOnly {
				s.mu.Lock()
				s.checkDisks(s.running())
				s.mu.Unlock()
			} else {
				s.sampleNow()
			}
		}
	}
}

// sampleNow is one tick.
func (s *sampler) sampleNow() {
	s.mu.Lock()
	defer s.mu.Unlock()
	list, trees := s.watchlist(), s.running()
	s.last = time.Now()
	freed := s.freed.Swap(false)
	defer s.chooseRest()
	var started []proc.Status
	if len(list.Sessions) > 0 || slices.ContainsFunc(trees, (*tree).needsTable) {
		var err error
		started, err = s.table.Refresh()
		s.warn("list processes", err)
	}
	s.discovery.look(list.Sessions, started)
	// A report sets off slow work, so every call of a burst is held before the first is reported.
	s.holdUnleased()
	s.discovery.report()

	// Trees that are half due come along, so that they share their ticks.
	due := slices.DeleteFunc(slices.Clone(trees), func(t *tree) bool {
		return !t.urgent.Swap(false) && s.last.Sub(t.sampled.at) < t.samplePeriod()/2 && !list.Tight && t.timeToLease(t.sampled.growth) > idleSample &&
			(len(started) == 0 || t.cgroup.Kind() != cgroup.ProcessGroup)
	})
	for _, t := range due {
		t.read()
	}
	// Memory runs out fastest, so the scheduler hears of it before anything else is looked at.
	if len(due) > 0 || list.Waiters || freed || s.last.Sub(s.memoryAt) >= idleSample/2 {
		event := scheduler.Sampled{Machine: s.Machine(), Harnesses: s.readHarnesses(list.Sessions)}
		for _, t := range due {
			sample := t.sample(trees, list.Tight, nil)
			sample.Clients = t.findClients(trees)
			event.Jobs = append(event.Jobs, sample)
		}
		s.Loop.Post(event)
	}
	sockets := &proc.Sockets{}
	for _, t := range due {
		if activity := t.lookIfDue(sockets, len(started) > 0); activity != nil {
			s.Loop.Post(scheduler.Looked{ID: t.id, Activity: *activity})
		}
	}
	for _, t := range trees {
		if list.MayTakeTurn[t.id] && (len(started) > 0 || t.sampled.busy && slices.Contains(due, t) || !t.sampled.programs.settled) {
			t.lookForHeavyProgram()
		}
	}
	for id, wrapper := range list.Suspended {
		if status, err := wrapper.Status(); err != nil || !status.Stopped {
			s.Loop.Post(scheduler.WaiterSuspended{ID: id})
		}
	}
	s.checkDisks(trees)
	if slices.ContainsFunc(trees, func(t *tree) bool { return t.record.Life.Unwrapped }) || len(list.Sessions) > 0 {
		s.discovery.handBackSettled(started)
	}
	for _, t := range due {
		if t.mainEnded.Load() && t.sampled.busy && !t.frozen.Load() && len(started) > 0 || t.mainEnded.Load() && s.last.Sub(t.began) < 10*time.Second {
			t.handBackShared(true) // a server may take its name late
		}
	}
}

func (t *tree) needsTable() bool {
	return t.cgroup.Kind() == cgroup.ProcessGroup || t.record.Life.Unwrapped
}

func (s *sampler) checkDisks(trees []*tree) {
	jobs := s.unleasedWriters()
	for _, t := range trees {
		jobs = append(jobs, diskguard.Job{ID: t.id, Members: t.members, Busy: t.sampled.busy || time.Since(t.began) < time.Second})
	}
	if len(jobs) == 0 {
		s.diskDue = time.Time{}
		return
	}
	found, next := s.disk.Check(jobs, s.Settings.Current().Jobs.MinFreeDisk)
	s.diskDue = time.Now().Add(next)
	for _, each := range found {
		t := s.tree(each.ID)
		if t == nil {
			s.holdWriter(each.ID)
			continue
		}
		if t.record.Git == nil && t.record.Run.Server == "" && t.mayFreeze() && !t.frozen.Swap(true) {
			t.runner.warn("freeze job "+t.id, t.cgroup.Freeze()) // it writes on while its end is arranged
		}
		s.Loop.Post(scheduler.LimitHit{Sample: t.sample(trees, false, &scheduler.DiskFilling{Mount: each.Mount, Free: each.Free, Written: each.Written, Inodes: each.Inodes})})
	}
}

func (s *sampler) readHarnesses(sessions []scheduler.WatchedSession) map[string]int64 {
	if s.last.Sub(s.memoryAt) >= idleSample/2 || len(s.memory) != len(sessions) {
		s.memory, s.memoryAt = map[string]int64{}, s.last
		for _, each := range sessions {
			s.memory[each.ID] = each.Process.Memory()
		}
	}
	return s.memory
}
