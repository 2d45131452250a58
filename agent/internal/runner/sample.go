//go:build unix

package runner

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
)

const (
	// worthNaming is the memory from which a tree's largest process is looked for.
	worthNaming = 8 << 20
	// tiesPeriod is how often a tree that may soon be frozen is looked at for locks and timers.
	tiesPeriod = 250 * time.Millisecond
)

// sampledTree is what the sampler remembers of one tree.
type sampledTree struct {
	at          time.Time
	usage       cgroup.Usage
	growth      int64 // in bytes a second, between the last two samples
	busy        bool  // it used the CPU between the last two samples
	largestAt   int64 // its memory when its largest process was last looked for
	saved       string
	nextGitLook time.Time
	programs    programWatch
	activity    activityWatch
	ties        scheduler.Ties
	tiesAt      time.Time
}

func (t *tree) read() {
	usage, err := t.cgroup.Usage()
	since := time.Since(cmp.Or(t.sampled.at, t.began))
	t.sampled.at = time.Now()
	if err == nil {
		before := t.sampled.usage
		t.sampled.usage = usage
		if t.frozen.Load() { // once thawed it goes on as it did, and must be sampled at that pace
			return
		}
		t.sampled.growth = int64(float64(max(usage.Memory-before.Memory, 0)) / max(since, urgentSample).Seconds())
		t.sampled.busy = usage.CPU-before.CPU > time.Millisecond || usage.Memory > before.Memory
	}
}

// sample adds to the tree's last reading what is dearer to find out, where that is needed. Tight says that it may soon be frozen.
func (t *tree) sample(all []*tree, tight bool, disk *scheduler.DiskFilling) scheduler.Sample {
	state := &t.sampled
	sample := scheduler.Sample{ID: t.id, Usage: state.usage, Disk: disk}
	for _, inner := range all {
		if inner.outer.Load() == t {
			sample.Memory = max(sample.Memory-inner.sampled.usage.Memory, 0)
			sample.Shmem = max(sample.Shmem-inner.sampled.usage.Shmem, 0)
			sample.Swapped = max(sample.Swapped-inner.sampled.usage.Swapped, 0)
		}
	}
	sample.Inner = state.usage.Memory - sample.Memory
	// After a kill by the kernel it is too late to ask which process was the largest.
	if state.usage.Memory > max(state.largestAt+state.largestAt/4, worthNaming) || disk != nil || sample.HitProcessLimit && t.record.Run.Server == "" {
		state.largestAt = state.usage.Memory
		sample.Largest = t.largestProcess()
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
	frozen := t.frozen.Load()
	sample.Signalled = frozen && t.record.Run.Main.AskedToEnd()
	if frozen || (tight && state.growth > 0 || state.ties != scheduler.Ties{}) && time.Since(state.tiesAt) >= tiesPeriod {
		state.ties = t.findTies()
		state.tiesAt = time.Now()
	}
	sample.Ties = state.ties
	return sample
}

// findTies looks for what a freeze would break.
func (t *tree) findTies() (ties scheduler.Ties) {
	members := t.members()
	for _, member := range members {
		switch row, _ := member.Status(); row.Name {
		case "timeout", "gtimeout":
			ties.Timer = true
		case "git":
			view := t.view(member)
			ties.Lock = ties.Lock || view.IndexLocked(view.Checkout(member.Dir()))
		}
	}
	ties.Lock = ties.Lock || slices.ContainsFunc(proc.LockWaits(members), func(wait proc.LockWait) bool { return !slices.Contains(members, wait.Waiter) })
	return ties
}

func (t *tree) largestProcess() string {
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
	return describeAmong(largest, most, len(members))
}

// describeAmong is empty for a process that is gone.
func describeAmong(p proc.Process, memory int64, processes int) string {
	command := nameProcess(p) // other sessions read a job's explanation and notes
	if command == "" {
		return ""
	}
	return fmt.Sprintf("`%s` (pid %d, last seen with %s, among %s)", command, p.PID, display.Size(memory), scheduler.Processes(processes))
}

func runsText(p proc.Process) bool {
	_, ok := session.ShellText(p.Argv())
	return ok
}
