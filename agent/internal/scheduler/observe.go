package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Sampled is one tick of the sampler: the trees that were due, and then the machine.
type Sampled struct {
	Machine   Machine
	Jobs      []Sample
	Harnesses map[string]int64 // the memory of each session's harness
}

func (e Sampled) apply(s *Scheduler) {
	s.machine = e.Machine
	for _, sample := range e.Jobs {
		if j := s.jobs[sample.ID]; j != nil && j.hasTree() && j.Life.State != protocol.Reaped {
			s.observe(j, sample)
		}
	}
	s.trend.observe(e.Machine, s.now)
	var inJobs int64
	for _, j := range s.started {
		inJobs += j.last.Shmem
	}
	s.setLeftInTmpfs(min(s.leftInTmpfs, max(e.Machine.Shmem-inJobs, 0)))
	s.observeHarnesses(e.Harnesses)

	// Only here are all figures fresh, so only here is a job ended for a shortage.
	if victim := s.dispatch(); victim != nil {
		s.endForShortage(victim)
		s.stuckSince = time.Time{}
	} else if !s.plan.Stuck {
		s.stuckSince = time.Time{}
	} else if s.stuckSince.IsZero() {
		s.stuckSince = s.now
	}
}

// LimitHit is the sample of one tree that is filling a disk, or in which the kernel has just killed a process or refused a fork.
type LimitHit struct{ Sample }

func (e LimitHit) apply(s *Scheduler) {
	if j := s.jobs[e.ID]; j != nil && j.hasTree() {
		s.observe(j, e.Sample)
	}
}

func (s *Scheduler) observe(j *liveJob, sample Sample) {
	if j.slot == hasSlot {
		s.trend.slotCPU += max(sample.CPU-j.last.CPU, 0)
	}
	s.lendToClients(j, sample)
	sample.Largest = cmp.Or(sample.Largest, j.last.Largest)
	j.last = sample
	young := j.trend.age < longRun
	j.trend.observe(sample.Usage, s.now, j.freeze != nil)
	if j.handsOff() {
		j.trend.worked.age = j.trend.age
	}
	j.Memory = sample.Memory + sample.Inner
	j.Swapped = sample.Swapped
	j.PeakMemory = max(j.PeakMemory, j.size())
	j.CPUSeconds = max(j.CPUSeconds, sample.CPU.Seconds())
	if j.program != nil {
		j.program.peak = max(j.program.peak, j.size())
	}
	if sample.Packs != nil {
		j.observePacks(*sample.Packs)
	}
	// Without a cgroup, the next daemon can only find the members that this one has seen.
	if sample.Tree != "" {
		j.Run.Tree = sample.Tree
		s.save(j)
	}
	if j.slot == hasSlot {
		s.observeHolder(j, young)
	}
	s.startIfTied(j)
	s.tellOfKills(j)
	switch {
	case !j.Life.Active():
	case j.Kind == protocol.Shared:
		s.enforceLimitsInside(j)
	default:
		s.enforceLimits(j)
	}
}

// observeHolder tells the queue what a job takes of the cores.
func (s *Scheduler) observeHolder(j *liveJob, wasYoung bool) {
	long := j.trend.age >= longRun
	if long && wasYoung {
		s.informModel(j, fmt.Sprintf("%s has run for %s. If it hangs, end it with `tollrun job cancel %s`.", j.named(), display.Duration(longRun), j.ID))
	}
	s.queue.Observe(j.ID, j.trend.takes(s.trend.outside)+j.handedOff.cores, j.idle() || long)
}

// enforceLimits ends a job that is past a limit of its own.
func (s *Scheduler) enforceLimits(j *liveJob) {
	switch sample, limits := &j.last, j.Run.Limits; {
	case sample.OOM != cgroup.NoOOM && !j.outlivesKill():
		// Cache is reclaimed before a kill, so at that moment the peak was anonymous.
		j.PeakMemory = max(j.PeakMemory, sample.Peak)
		s.endForMemory(j, sample.OOM)
	case sample.HitProcessLimit:
		s.requestStop(j, s.processesCause(j))
	case limits.Memory > 0 && j.size()+sample.Inner > limits.Memory:
		s.endForMemory(j, cgroup.OwnLimit)
	case sample.Disk != nil:
		s.requestStop(j, s.diskCause(j, *sample.Disk))
	case j.Git != nil && j.Git.MaxGrowth > 0 && j.Git.Growth > j.Git.MaxGrowth:
		s.requestStop(j, growthCause(j))
	case sample.Signalled && j.freeze != nil:
		s.interruptFrozen(j)
	case limits.Idle > 0 && j.trend.hungFor() >= limits.Idle && !j.sparing:
		s.stopAtDeadline(j, hungCause(j))
	}
}

// enforceLimitsInside is for a shared server, which outlives a runaway in it.
func (s *Scheduler) enforceLimitsInside(j *liveJob) {
	switch limit := j.Run.Limits.Processes; {
	// A storm whose forks are refused stays just below the limit, and no other pane can fork.
	case limit > 0 && j.last.HitProcessLimit && j.last.Tasks >= limit-limit/10:
		s.stopRunaway(j, TookProcesses, s.processesCause(j))
	case j.last.Disk != nil:
		s.stopRunaway(j, TookDisk, s.diskCause(j, *j.last.Disk))
	}
}
