package scheduler

import (
	"cmp"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Machine is a reading of the machine's memory. Zero means that it could not be read.
type Machine struct {
	Total, Available int64
	FreeSwap         int64
	Shmem            int64   // all that is in tmpfs
	Pressure         float64 // PSI, as a percentage of recent time
}

// Sampled is one tick of the sampler: every tree, read from one snapshot of the process table.
type Sampled struct {
	Machine   Machine
	Jobs      []Sample
	Harnesses map[string]int64 // the memory of each session's harness
}

// Sample is one reading of one tree.
type Sample struct {
	ID string
	// Memory is all of its anonymous memory. Own leaves out the jobs that lie inside it.
	Memory, Own int64
	Shmem       int64 // the part of Own that is in tmpfs
	KernelPeak  int64
	CPU         time.Duration
	Largest     string // describes its largest process, if that was looked for
	Tree        string // set if what finds it again has changed

	KilledAt        MemoryLimit // if the kernel has killed a member
	HitProcessLimit bool
	Disk            *DiskFilling
	Packs           *job.Packs
	// HoldsIndexLock is true if a member is a git that holds the lock. It is only looked for in a tree that grows beside others.
	HoldsIndexLock bool
	// Signalled is true for a paused tree that someone has asked to end.
	Signalled bool
}

// DiskFilling is a file system that a job is about to fill.
type DiskFilling struct {
	Mount         string
	Free, Written int64
	Inodes        bool // those run out before the space does
}

const (
	// A job has settled at a size when it has not grown for settleTime.
	settleTime = time.Second
	// leastGrowth is below the noise of a busy process's heap.
	leastGrowth = 2 << 20
)

// usage is what the samples of a job have shown.
type usage struct {
	own, shmem     int64
	kernelPeak     int64
	largest        string
	holdsIndexLock bool

	level   int64     // own, when it last grew noticeably
	grew    time.Time // when that was
	settled int64     // the last size that it kept for a while
	worked  time.Time // when it last used a good deal of the CPU
	ran     time.Time // when it last used any

	cpu, cpuAtWork, cpuAtGrowth time.Duration
}

// growth is how much a job has taken since it was last steady.
func (u *usage) growth() int64 { return u.own - u.settled }

func (u *usage) observe(sample Sample, now time.Time, paused bool) {
	u.own, u.shmem, u.holdsIndexLock = sample.Own, sample.Shmem, sample.HoldsIndexLock
	u.largest = cmp.Or(sample.Largest, u.largest)
	if u.grew.IsZero() || u.own > u.level+max(u.level/50, leastGrowth) {
		u.level, u.grew, u.cpuAtGrowth = u.own, now, sample.CPU
	}
	u.level, u.settled = min(u.level, u.own), min(u.settled, u.own)
	if !paused && now.Sub(u.grew) >= settleTime {
		u.settled = u.own
	}
	// An idle server's timers take a little CPU too.
	if u.worked.IsZero() || sample.CPU-u.cpuAtWork > 100*time.Millisecond {
		u.cpuAtWork, u.worked = sample.CPU, now
	}
	if u.ran.IsZero() || sample.CPU > u.cpu {
		u.cpu, u.ran = sample.CPU, now
	}
}

func (e Sampled) apply(s *Scheduler) {
	s.machine = e.Machine
	inJobs := int64(0)
	for _, sample := range e.Jobs {
		if j := s.jobs[sample.ID]; j != nil && j.hasTree && j.Life.State != protocol.Reaped {
			s.observe(j, sample)
		}
	}
	for _, j := range s.started {
		inJobs += j.usage.shmem
	}
	s.setLeftInTmpfs(min(s.leftInTmpfs, max(e.Machine.Shmem-inJobs, 0)))
	s.observeHarnesses(e.Harnesses)
	s.pauseOrResume()
	s.enforceMemory()
	s.dispatch()
	s.forgetSessions() // this event may have come in place of the tick for that
}

// LimitHit is the sample of one tree that is filling a disk, or in which the kernel has just killed a process or refused a fork.
type LimitHit struct{ Sample }

func (e LimitHit) apply(s *Scheduler) {
	if j := s.jobs[e.ID]; j != nil && j.hasTree {
		s.observe(j, e.Sample)
	}
}

// observe takes in a sample, and ends a job that is past a limit of its own.
func (s *Scheduler) observe(j *liveJob, sample Sample) {
	j.usage.observe(sample, s.now, j.pause != nil)
	j.Memory, j.PeakMemory = sample.Memory, max(j.PeakMemory, sample.Own)
	j.CPUSeconds = max(j.CPUSeconds, sample.CPU.Seconds())
	if j.turn != nil {
		j.turn.peak = max(j.turn.peak, sample.Own)
	}
	s.queue.Observe(j.ID, sample.Own, s.now)
	if j.pause == nil {
		s.queue.ObserveCPU(j.ID, sample.CPU, s.now)
		s.endTrial(j)
	}
	if sample.Packs != nil {
		j.observePacks(*sample.Packs)
	}
	// Without a cgroup, the next daemon can only find the members that this one has seen.
	if sample.Tree != "" {
		j.Run.Tree = sample.Tree
		s.save(j)
	}

	switch limit := j.MemoryLimit; {
	case !j.Life.Active():
	case sample.KilledAt != NoLimit:
		// Cache is reclaimed before a kill, so at that moment the peak was anonymous.
		j.PeakMemory = max(j.PeakMemory, sample.KernelPeak)
		s.stopForMemory(j, sample.KilledAt)
	case sample.HitProcessLimit:
		s.requestStop(j, s.processesCause(j))
	case limit > 0 && sample.Memory > limit:
		s.stopForMemory(j, OwnLimit)
	case sample.Disk != nil:
		s.requestStop(j, s.diskCause(j, *sample.Disk))
	case j.Git != nil && j.Git.MaxGrowth > 0 && j.Git.Growth > j.Git.MaxGrowth:
		s.requestStop(j, growthCause(j))
	case sample.Signalled && j.pause != nil:
		s.interruptPaused(j)
	}
}
