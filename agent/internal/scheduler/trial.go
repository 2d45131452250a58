package scheduler

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/session"
)

// On a machine that is short of memory, calls that start together can take all of it
// between two samples. So calls of unknown size start one after another there: each
// is on trial until it has shown whether it grows, and the next is held meanwhile.

const (
	// trialCPU is how long a program may compute without growing before it is taken for small.
	trialCPU = time.Second
	// longestHold is how long a job that has never grown waits on a guess.
	longestHold = 10 * time.Second
	// asleepTime ends the trial of a job that does not run at all.
	asleepTime = 150 * time.Millisecond
)

// Short reports whether jobs could use up the machine's memory before a sample shows it.
func (m Machine) Short() bool { return m.Headroom() < roomToTry }

func (s *Scheduler) needsTrial(call *session.Call) bool {
	return call != nil && s.machine.Short() && !call.Trivial && !call.IsHeavy && call.GitDir == "" && call.Past.History.Size == 0
}

// MustHold reports whether a call's shell is to be stopped as soon as it is found.
func (s *Scheduler) MustHold(found Found) bool {
	from := s.session(found.Session)
	if from == nil || found.Leftover {
		return false
	}
	call, sure := found.call(from)
	growing := func(j *liveJob) bool { return j.pause == nil && s.growsUnknown(j) }
	return sure && s.needsTrial(call) && (s.trialRuns() || slices.ContainsFunc(s.started, growing))
}

// endTrial goes by a running job's latest sample.
func (s *Scheduler) endTrial(j *liveJob) {
	u := &j.usage
	idle := s.now.Sub(u.ran) >= asleepTime || s.now.Sub(u.worked) >= settleTime
	grown := u.own >= s.machine.Headroom()/8 && s.now.Sub(u.grew) >= stillGrowing
	if idle || grown || u.cpu-u.cpuAtGrowth >= trialCPU {
		j.onTrial = false
	}
}

// worthTrying is true for a held job that may well be small, although the large job before it was taken for its like.
func (s *Scheduler) worthTrying(j *liveJob, running []*liveJob) bool {
	alike := func(other *liveJob) bool { return other.Label == j.Label }
	return j.onTrial && j.usage.own < leastPaused && j.expectedSize() == 0 && s.now.Sub(j.pause.since) >= longestHold &&
		s.headroom() >= s.machine.Reserve() && !slices.ContainsFunc(running, alike)
}

// trialRuns includes a job whose tree is still being made.
func (s *Scheduler) trialRuns() bool {
	for _, j := range s.jobs {
		if j.onTrial && j.pause == nil && (!j.hasTree || j.Life.Active()) {
			return true
		}
	}
	return false
}
