package queue

import (
	"cmp"
	"math"
	"time"
)

const (
	// cpuWindow is the shortest time over which a job's use of cores is measured.
	cpuWindow = time.Second
	// A holder is idle once it has used less than idleCores, and has not grown, for idleAfter.
	idleCores = 0.1
	idleAfter = 10 * time.Second
	// maxJobsPerCore bounds the jobs that run at once, however little CPU they use.
	maxJobsPerCore = 4
	// guessedDuration is assumed of a command that has never run.
	guessedDuration = time.Minute
	// coresHalfLife is how fast a job's count of cores falls when it uses fewer.
	coresHalfLife = 2 * time.Second
	// freeShare is the part of the cores that must be free for another job to start.
	freeShare = 0.1
	// A job starts on full cores beside those that have muchLonger times its CPU time left.
	muchLonger = 8
	// guessShare is the part of the cores that a command of unknown width is assumed to use.
	guessShare = 0.25
)

// cpuUse is what a holder has been seen to use.
type cpuUse struct {
	total   time.Duration // its CPU time at the start of the current window
	sampled time.Time     // when that was
	busy    time.Time     // when it last did any work
	// cores follows a rise at once and a fall slowly. It is 0 until it is measured.
	cores float64
}

// ObserveCPU records the CPU time that a holder has used since it started.
func (q *Queue) ObserveCPU(id string, total time.Duration, now time.Time) {
	j := q.jobs[id]
	if j == nil || !j.request.holds() || j.suspended {
		return
	}
	u := &j.cpu
	window := now.Sub(u.sampled)
	switch {
	case u.sampled.IsZero():
		u.busy = now
	case window < cpuWindow:
		return
	default:
		// Without a cgroup the total falls when a process ends, which is activity too.
		used := float64(total-u.total) / float64(window)
		if math.Abs(used) >= idleCores {
			u.busy = now
		}
		u.cores = max(used, j.cores(q.limits.Cores)*math.Exp2(-float64(window)/float64(coresHalfLife)), 1.0/maxJobsPerCore)
	}
	u.total, u.sampled = total, now
}

// Idle reports whether a holder has done nothing for a while, as a watcher does,
// and so keeps nobody waiting. With a fixed capacity no holder is idle.
func (q *Queue) Idle(id string) bool {
	j := q.jobs[id]
	return j != nil && q.idle(j.request)
}

func (q *Queue) idle(holder *slotRequest) bool {
	for _, j := range holder.jobs {
		if j.cpu.sampled.Sub(j.cpu.busy) < idleAfter || j.cpu.sampled.Sub(j.memory.grew) < idleAfter {
			return false
		}
	}
	return !q.fixed(holder.resource.name)
}

// cores is what a job counts for on a machine that has so many: what it has
// been using, or else what it used in past runs, or else a guess.
func (j *job) cores(machine int) float64 {
	all := float64(max(machine, 1))
	return min(max(cmp.Or(j.cpu.cores, j.Cores, max(all*guessShare, 1)), 1.0/maxJobsPerCore), all)
}

// cores is that of the widest job. The stages of a pipeline mostly wait for each other.
func (s *slotRequest) cores(machine int) (most float64) {
	for _, j := range s.jobs {
		most = max(most, j.cores(machine))
	}
	return most
}

// duration is how long the request's slowest job takes, or 0 if that is unknown.
func (s *slotRequest) duration() (longest time.Duration) {
	for _, j := range s.jobs {
		if j.Duration <= 0 {
			return 0
		}
		longest = max(longest, j.Duration)
	}
	return longest
}

// remaining estimates how much longer a holder runs. With nothing to go by, it
// is taken to run as long again as it has.
func (q *Queue) remaining(holder *slotRequest) (left time.Duration, known bool) {
	elapsed, usual := q.now.Sub(holder.admitted.at), holder.duration()
	if usual == 0 || elapsed > 2*usual {
		return elapsed, false
	}
	return max(usual-elapsed, usual/10), true
}

// A coreUser is a holder that is not idle.
type coreUser struct {
	cores float64
	left  time.Duration
	// squeezed is true if it started on full cores.
	squeezed bool
}

// coresFree reports whether the holders that count leave enough cores for another job.
func (h *headroom) coresFree(counts func(coreUser) bool) bool {
	all := float64(max(h.limits.Cores, 1))
	free := all
	for _, user := range h.users {
		if counts(user) {
			free -= user.cores
		}
	}
	return free >= all*freeShare
}

// coresFit reports whether the holders of a resource leave cores for a waiter.
//
// A 3 s lint does not wait for a 10 min build that fills the cores, nor a test on
// one core for one as long on 16: it squeezes in, which costs the other next to
// nothing. In return squeezed jobs do not count against a first waiter whose delay
// is over, so a stream of lints starves nobody.
func (h *headroom) coresFit(waiter *slotRequest) bool {
	if !h.coresFull {
		return true
	}
	longer := muchLonger * cmp.Or(waiter.duration(), guessedDuration).Seconds() * waiter.cores(h.limits.Cores)
	overdue := waiter == h.order(h.resource)[0] && h.now.Sub(waiter.arrived.at) > max(h.delay(waiter), patience)
	return h.coresFree(func(user coreUser) bool {
		return user.left.Seconds()*user.cores < longer && (!user.squeezed || !overdue)
	})
}
