package scheduler

import (
	"math"
	"slices"
)

// Backstop is the kernel's limit on a pool. It leaves the daemon room to act
// first: the kernel can kill a second job while the first one's memory is freed.
func Backstop(pool int64) int64 { return pool + pool/8 }

// Reserve is the available memory below which the machine is about to run out.
func (m Machine) Reserve() int64 { return min(max(m.Total/20, 64<<20), 1<<30, m.Total/8) }

// Headroom is what can still be taken above the reserve. Swap counts only while it keeps up.
func (m Machine) Headroom() int64 {
	const thrashing = 25
	if m.Total == 0 {
		return math.MaxInt64
	}
	if m.Pressure >= thrashing {
		return m.Available - m.Reserve()
	}
	return m.Available + m.FreeSwap - m.Reserve()
}

// poolHeadroom leaves out the jobs that are being ended: what they hold will be free in a moment.
func (s *Scheduler) poolHeadroom() int64 {
	if s.settings.Pool <= 0 {
		return math.MaxInt64
	}
	free := s.settings.Pool
	for _, j := range s.started {
		if j.Life.Active() {
			free -= j.usage.own
		}
	}
	return free
}

func (s *Scheduler) headroom() int64 { return min(s.poolHeadroom(), s.machine.Headroom()) }

// enforceMemory ends one job when the pool is exceeded or the machine is about to run out.
func (s *Scheduler) enforceMemory() {
	if s.poolHeadroom() < 0 {
		if j := s.culprit(); j != nil {
			s.stopForMemory(j, PoolLimit)
		}
		return
	}
	freeing := func(j *liveJob) bool {
		return j.Life.Outcome() == "" && j.Life.Cause != nil && j.Life.Cause.Runaway && !j.stuck
	}
	if s.machine.Headroom() >= 0 || slices.ContainsFunc(s.started, freeing) {
		return
	}
	// If something outside tollrun took the memory, ending a small or steady job would not help.
	j := s.culprit()
	if j != nil && j.pause != nil && s.machine.Available >= s.machine.Reserve()/3 {
		return // it was paused at the brink, and others are going to free memory
	}
	if j != nil && !j.withinItsSize() && (j.usage.growth() >= s.machine.Reserve()/2 || j.usage.own >= s.machine.Total/2) {
		s.stopForMemory(j, MachineLow)
	}
}

// culprit is the job that took the last of the memory. What a job has just grown
// by counts eight times what it held steadily: a hog of 300 MiB goes before a
// server that has had 400 MiB for a while, but a leak that fills nearly all of
// the pool goes before the small command that tipped it over. What
// lies beyond a learned size counts as growth, however long it has been held.
func (s *Scheduler) culprit() (worst *liveJob) {
	blame := func(j *liveJob) int64 { return max(j.usage.growth()+j.usage.settled/8, j.excess()) }
	// A server has no learned size, but the one that it has kept.
	behaves := func(j *liveJob) bool { return j.withinItsSize() || j.usage.growth() < leastGrowth && j.excess() == 0 }
	for _, j := range s.started {
		switch {
		case !j.Life.Active():
		case worst == nil, behaves(worst) && !behaves(j) && j.usage.own > worst.usage.own/8:
			worst = j
		case blame(j) > blame(worst) && (!behaves(j) || behaves(worst) || worst.usage.own <= j.usage.own/8):
			worst = j
		}
	}
	return worst
}

// withinItsSize does not trust the guess that follows a kill: a hog would be within that.
func (j *liveJob) withinItsSize() bool {
	past := j.past()
	return !past.Killed && past.History.Size > 0 && j.usage.own <= past.History.Size
}

// excess is what a job holds beyond its learned size, if it has one.
func (j *liveJob) excess() int64 {
	if size := j.past().History.Size; size > 0 {
		return max(j.usage.own-size, 0)
	}
	return 0
}

// runsAlone reports whether the other jobs hold too little to matter.
func (s *Scheduler) runsAlone(j *liveJob) bool {
	var others int64
	for _, other := range s.started {
		if other != j {
			others += other.usage.own
		}
	}
	return others < s.settings.Pool/10
}

func (s *Scheduler) stopForMemory(j *liveJob, whose MemoryLimit) {
	j.killedAlone = s.runsAlone(j)
	s.requestStop(j, s.memoryCause(j, whose))
}

// setLeftInTmpfs tracks the files that finished jobs left in memory. No job can be
// ended to free them, so they are shown, and the kernel's limit makes room for them.
func (s *Scheduler) setLeftInTmpfs(bytes int64) {
	const noise = 1 << 20
	if bytes < noise {
		bytes = 0
	}
	if bytes != s.leftInTmpfs {
		s.leftInTmpfs = bytes
		s.limitPool()
	}
}

func (s *Scheduler) limitPool() { s.emit(LimitPool{Backstop(s.settings.Pool) + s.leftInTmpfs}) }
