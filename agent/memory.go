//go:build unix

package agent

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

// machineReading is reused for a moment, so that a burst of events reads /proc once.
type machineReading struct {
	cgroup.Memory
	at time.Time
}

// readMachine needs mu.
func (s *server) readMachine(now time.Time) queue.Machine {
	if len(s.jobs) > 1 && now.Sub(s.machine.at) >= firstSample { // a job alone always runs
		memory, _ := s.readMemory() // zero holds nobody back
		s.machine = machineReading{memory, now}
	}
	machine := queue.Machine{Available: s.machine.Available, Pressure: s.machine.Pressure}
	for j := range s.trees {
		if !j.slot && !j.Run.InPlace {
			machine.Outside += j.Job.Memory
		}
	}
	return machine
}

func (sv *supervisor) sample() {
	usage, err := sv.tree.Usage()
	if err != nil {
		return
	}
	j := sv.job
	sv.mu.Lock()
	sv.observe(j, usage)
	sv.enforcePool()
	sv.dispatch()
	// Without a cgroup, the next daemon can only find the members that this one has seen.
	if saved := j.Run.Tree; sv.tree.Kind() == cgroup.ProcessGroup {
		if j.Run.Tree = sv.tree.Save(); j.Run.Tree != saved {
			sv.save(j.record)
		}
	}
	leftovers := j.leftovers
	sv.mu.Unlock()
	if leftovers > 0 {
		sv.handBackServers() // a server may take its name late
	}
	sv.checkGrowth()
}

// observe takes in a reading of a job's memory, and ends a job that is over its limit. It needs mu.
func (s *server) observe(j *liveJob, usage cgroup.Usage) {
	j.Job.Memory, j.Job.PeakMemory = usage.Anon, max(j.Job.PeakMemory, usage.Anon)
	j.Job.CPUSeconds = max(j.Job.CPUSeconds, usage.CPU.Seconds())
	s.queue.Observe(j.Job.ID, usage.Anon, time.Now())
	switch limit := j.Job.MemoryLimit; {
	case usage.OOM != cgroup.NoOOM:
		// Cache is reclaimed before a kill, so at that moment the peak was anonymous.
		j.Job.PeakMemory = max(j.Job.PeakMemory, usage.Peak)
		s.requestStop(j, s.memoryCause(&j.record, usage.OOM))
	case limit > 0 && usage.Anon > limit && !j.Job.MemoryEnforced:
		s.requestStop(j, s.memoryCause(&j.record, cgroup.OwnLimit))
	}
}

// backstop is the kernel's limit on a pool. It leaves the daemon room to act
// first: the kernel can kill a second job while the first one's memory is freed.
func backstop(pool int64) int64 { return pool + pool/8 }

// enforcePool ends the largest job when jobs outgrow the pool. It needs mu.
func (s *server) enforcePool() {
	if s.overPool() == nil {
		return
	}
	// The samples are of different moments, and one job may have shrunk as another grew.
	for j := range s.trees {
		if j.fillsPool() {
			if usage, err := j.tree.Usage(); err == nil {
				s.observe(j, usage)
			}
		}
	}
	if largest := s.overPool(); largest != nil {
		s.requestStop(largest, s.memoryCause(&largest.record, cgroup.PoolLimit))
	}
}

// fillsPool is false for a job that is being ended: what it holds will be free in a moment.
func (j *liveJob) fillsPool() bool { return j.tree.Kind() != cgroup.ProcessGroup && j.Life.Active() }

// overPool returns the largest job if all together use more than the pool.
func (s *server) overPool() (largest *liveJob) {
	var used int64
	for j := range s.trees {
		if j.fillsPool() {
			if used += j.Job.Memory; largest == nil || j.Job.Memory > largest.Job.Memory {
				largest = j
			}
		}
	}
	if pool := s.settings.current().pool; pool > 0 && used > pool {
		return largest
	}
	return nil
}

// learn updates the size of a completed job's command. It needs mu.
func (s *server) learn(j *liveJob) {
	outcome := j.Life.Outcome()
	if j.Job.Kind != protocol.Admitted || outcome != protocol.Exited && outcome != protocol.OOM {
		return
	}
	size := queue.Learn(j.Run.Size, j.Job.PeakMemory, outcome == protocol.OOM)
	if size == j.Run.Size {
		return
	}
	s.warn("save a learned size", s.store.SaveSize(j.Run.Command, size, time.Now()))
	for _, other := range s.jobs {
		if other.Run.Command == j.Run.Command {
			other.Run.Size = size
			s.queue.Resize(other.Job.ID, size)
		}
	}
	s.dispatch()
}

// settlePeak covers a run too short for its samples to be trusted. The largest
// resident size of one process includes mapped files and the tree's own peak
// includes page cache, so the smaller of the two is the closer.
func (j *liveJob) settlePeak() {
	if j.Life.Exit == nil || j.Job.Ended.Sub(j.Job.Started) > 2*time.Second {
		return
	}
	peak := j.Life.Exit.PeakRSS
	if j.Job.MemoryEnforced {
		peak = min(peak, j.treePeak)
	}
	j.Job.PeakMemory = max(j.Job.PeakMemory, min(peak, j.Run.Limits.Memory))
}
