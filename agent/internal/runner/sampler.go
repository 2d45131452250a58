//go:build unix

package runner

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/agent/internal/diskguard"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
)

const (
	// A young job is sampled often, so that a short run teaches its size too.
	fastestSample = 50 * time.Millisecond
	slowestSample = 500 * time.Millisecond
	// idleSample is for sessions in which nothing happens.
	idleSample = time.Second
	// claimSample is how soon the shell of a heavy call is found.
	claimSample = 15 * time.Millisecond
	// worthNaming is the memory from which a tree's largest process is looked for.
	worthNaming = 8 << 20
	// fastestGrowth is how fast one job may take memory, in bytes a second, for the next sample to come in time.
	fastestGrowth = 2 << 30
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

// sampledTree is what the sampler remembers of one tree.
type sampledTree struct {
	at          time.Time
	reading     cgroup.Usage
	growth      int64 // in bytes a second, between the last two samples
	busy        bool  // it used the CPU between the last two samples
	largestAt   int64 // its memory when its largest process was last looked for
	saved       string
	nextGitLook time.Time
	programs    programWatch

	holdsIndexLock bool
}

func newSampler(r *Runner) *sampler {
	return &sampler{Runner: r, changed: make(chan struct{}, 1), discovery: newDiscovery(r)}
}

// reschedule has the sampler work out anew when its next tick is due.
func (s *sampler) reschedule() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// memoryFreed has a paused job resumed at once, if it fits now.
func (s *sampler) memoryFreed() {
	s.freed.Store(true)
	s.reschedule()
}

func (s *sampler) run() {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.discovery.abandon()
	}()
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
	defer s.chooseRest(list, trees)
	var started []proc.Status
	if len(list.Sessions) > 0 || slices.ContainsFunc(trees, (*tree).needsTable) {
		var err error
		started, err = s.table.Refresh()
		s.warn("list processes", err)
	}
	s.discovery.look(list.Sessions, started)
	s.discovery.holdGrowing(list)

	// Trees that are half due come along, so that they share their ticks.
	due := slices.DeleteFunc(slices.Clone(trees), func(t *tree) bool {
		return s.last.Sub(t.sampled.at) < t.samplePeriod(list)/2 && (list.Headroom > s.Settings.Current().Pool/8 || t.frozen.Load()) &&
			(len(started) == 0 || t.cgroup.Kind() != cgroup.ProcessGroup)
	})
	for _, t := range due {
		t.read()
	}
	// Memory runs out fastest, so the scheduler hears of it before anything else is looked at.
	if len(due) > 0 || list.Waiters || freed || s.last.Sub(s.memoryAt) >= idleSample/2 {
		event := scheduler.Sampled{Machine: s.Machine(), Harnesses: s.readHarnesses(list.Sessions)}
		for _, t := range due {
			event.Jobs = append(event.Jobs, t.sample(trees, nil))
		}
		s.Loop.Post(event)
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
		s.discovery.handBackPersonal(started)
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

func (t *tree) read() {
	reading, err := t.cgroup.Usage()
	since := time.Since(cmp.Or(t.sampled.at, t.began))
	t.sampled.at = time.Now()
	if err == nil {
		before := t.sampled.reading
		t.sampled.growth = int64(float64(max(reading.Memory-before.Memory, 0)) / max(since, fastestSample).Seconds())
		t.sampled.reading, t.sampled.busy = reading, reading.CPU-before.CPU > time.Millisecond || reading.Memory > before.Memory
	}
}

var memoryLimits = map[cgroup.OOM]scheduler.MemoryLimit{
	cgroup.OwnLimit: scheduler.OwnLimit, cgroup.PoolLimit: scheduler.PoolLimit,
	cgroup.CallerLimit: scheduler.CallerLimit, cgroup.MachineLimit: scheduler.MachineLimit,
}

func (t *tree) toSample(reading cgroup.Usage) scheduler.Sample {
	return scheduler.Sample{
		ID: t.id, Memory: reading.Memory, Own: reading.Memory, Shmem: reading.Shmem, KernelPeak: reading.Peak, CPU: reading.CPU,
		KilledAt: memoryLimits[reading.OOM], HitProcessLimit: reading.HitProcessLimit,
	}
}

// sample adds to the tree's last reading what is dearer to find out, where that is needed.
func (t *tree) sample(all []*tree, disk *scheduler.DiskFilling) scheduler.Sample {
	state := &t.sampled
	sample := t.toSample(state.reading)
	sample.Disk = disk
	for _, inner := range all {
		if inner.outer.Load() == t {
			sample.Own, sample.Shmem = max(sample.Own-inner.sampled.reading.Memory, 0), max(sample.Shmem-inner.sampled.reading.Shmem, 0)
		}
	}
	// After a kill by the kernel it is too late to ask which process was the largest.
	if sample.Memory > max(state.largestAt+state.largestAt/4, worthNaming) || disk != nil || sample.HitProcessLimit {
		state.largestAt, sample.Largest = sample.Memory, t.largestProcess()
	}
	if t.cgroup.Kind() == cgroup.ProcessGroup && !sample.HitProcessLimit {
		if saved := t.cgroup.Save(); saved != state.saved {
			state.saved, sample.Tree = saved, saved
		}
	}
	if start := time.Now(); t.gitDir != nil && start.After(state.nextGitLook) {
		sample.Packs = new(job.Packs(t.gitDir.Packs()))
		state.nextGitLook = time.Now().Add(20 * time.Since(start)) // for a repository with very many packs
	}
	if t.frozen.Load() {
		sample.Signalled = t.record.Run.Main.AskedToEnd()
	} else if t.record.Life.Unwrapped && (state.holdsIndexLock || state.growth > 0 && len(all) > 1) {
		state.holdsIndexLock = slices.ContainsFunc(t.runner.table.Family(t.record.Run.Main), t.holdsIndexLock)
	}
	sample.HoldsIndexLock = state.holdsIndexLock
	return sample
}

func (t *tree) largestProcess() string {
	const mostLookedAt = 200
	members := t.members()
	var largest proc.Process
	var most int64 = -1
	for _, member := range members[:min(len(members), mostLookedAt)] {
		memory := member.Memory()
		// Among small processes the call's own shell would often win, and tells nothing.
		if member == t.record.Run.Main && memory < worthNaming || memory <= most || memory < worthNaming && runsText(member) {
			continue
		}
		largest, most = member, memory
	}
	if most < 0 && len(members) > 0 {
		largest, most = members[0], members[0].Memory()
	}
	command := describeProcess(largest, 80)
	if argv := largest.Argv(); runsText(largest) && len(argv) > 0 {
		command = argv[0] // its text is the whole call, and this is stored
	}
	if command == "" {
		return ""
	}
	return fmt.Sprintf("`%s` (pid %d, last seen with %s, among %s)", command, largest.PID, display.Size(most), scheduler.Processes(len(members)))
}

func runsText(p proc.Process) bool {
	_, ok := session.ShellText(p.Argv())
	return ok
}

func (s *sampler) checkDisks(trees []*tree) {
	if len(trees) == 0 {
		return
	}
	jobs := make([]diskguard.Job, len(trees))
	for i, t := range trees {
		jobs[i] = diskguard.Job{ID: t.id, Members: t.members, Busy: t.sampled.busy}
	}
	found, next := s.disk.Check(jobs, s.Settings.Current().Jobs.MinFreeDisk)
	s.diskDue = time.Now().Add(next)
	for _, each := range found {
		t := s.tree(each.ID)
		if t == nil {
			continue
		}
		if t.record.Git == nil && t.mayFreeze() && !t.frozen.Swap(true) {
			t.runner.warn("pause job "+t.id, t.cgroup.Freeze()) // it writes on while its end is arranged
		}
		s.Loop.Post(scheduler.LimitHit{Sample: t.sample(trees, &scheduler.DiskFilling{Mount: each.Mount, Free: each.Free, Written: each.Written, Inodes: each.Inodes})})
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
