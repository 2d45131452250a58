package queue

import (
	"cmp"
	"slices"
	"time"
)

const (
	// maxJobsPerCore bounds the jobs that run at once, however little CPU they use.
	maxJobsPerCore = 4
	// guessedDuration is assumed of a command that has never run.
	guessedDuration = time.Minute
	// freeShare is the part of the cores that must be free for another job to start.
	freeShare = 0.1
	// A job starts on full cores beside those that have muchLonger times its CPU time left.
	muchLonger = 8
	// guessShare is the part of the cores that a command of unknown width is assumed to use.
	guessShare = 0.25
)

// Observe records how many cores a holder keeps busy, or 0 if that is not known yet. An idle
// one, such as a watcher, keeps nobody waiting, unless the capacity is fixed.
func (q *Queue) Observe(id string, cores float64, idle bool) {
	if j := q.jobs[id]; j != nil {
		j.busy = cores
		j.idle = idle
	}
}

func (q *Queue) idle(holder *slotRequest) bool {
	return !q.fixed(holder.resource.name) && !slices.ContainsFunc(holder.jobs, func(j *job) bool { return !j.idle })
}

// cores is what a job counts for on a machine that has so many: what it has
// been using, or else what it used in past runs, or else a guess.
func (j *job) cores(machine int) float64 {
	all := float64(max(machine, 1))
	return min(max(cmp.Or(j.busy, j.Cores, max(all*guessShare, 1)), 1.0/maxJobsPerCore), all)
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
func (h *occupancy) coresFree(counts func(coreUser) bool) bool {
	// Jobs get a core even where other programs would take them all.
	all := max(float64(h.limits.Cores)-h.room.Outside, 1)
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
func (h *occupancy) coresFit(waiter *slotRequest) bool {
	if !h.coresFull {
		return true
	}
	longer := muchLonger * cmp.Or(waiter.duration(), guessedDuration).Seconds() * waiter.cores(h.limits.Cores)
	overdue := waiter == h.order(h.resource)[0] && h.now.Sub(waiter.arrived.at) > max(h.delay(waiter), patience)
	return h.coresFree(func(user coreUser) bool {
		return user.left.Seconds()*user.cores < longer && (!user.squeezed || !overdue)
	})
}
