package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// A pause frees nothing, so it must come while one job still has room to finish.

type pauseReason int

const (
	forTurn   pauseReason = iota // at a program's start, until it has a slot
	forMemory                    // in mid-run
)

const (
	memoryPauseReason = "paused until there is memory for it: other jobs are growing"
	// stillGrowing is how lately a job must have grown to count as growing.
	stillGrowing = 400 * time.Millisecond
	// leastPaused is the growth below which a job is ordinary work.
	leastPaused = 8 << 20
	// stallTime is how long the running jobs may do nothing before a paused one is resumed: it may hold a lock that they want.
	stallTime = 15 * time.Second
	// longestPause ends a pause behind a job that works but never finishes.
	longestPause = 5 * time.Minute
	// roomToTry is the free memory with which a job that may not fit is resumed all the same: it can be paused again in time.
	roomToTry = 2 << 30
)

type pause struct {
	reason pauseReason
	since  time.Time
	told   bool
}

func (s *Scheduler) beginPause(j *liveJob, reason pauseReason) {
	j.pause, j.allowance = &pause{reason: reason, since: s.now}, 0
	j.Pauses++
	if reason == forMemory {
		j.WaitedFor = memoryPauseReason
	}
	s.emit(FreezeTree{j.ID, true})
	j.Run.PausedSince = s.now
	s.save(j)
}

// HeldEarly says that the runner stopped a job before its tree existed, because it grew, or might have, beside others.
type HeldEarly struct{ ID string }

func (e HeldEarly) apply(s *Scheduler) {
	switch j := s.jobs[e.ID]; {
	case j == nil:
	case !j.hasTree:
		j.heldEarly = true
	case j.pause != nil:
		s.emit(FreezeTree{j.ID, true})
	case j.Life.Active() && j.mayPause() && j.expectedSize() == 0 && !s.stopping:
		j.onTrial = s.machine.Short() // a sample may have taken the hold for sleep
		s.beginPause(j, forMemory)
	default:
		s.emit(FreezeTree{j.ID, false})
	}
}

// endPause thaws a job, if it is paused, and moves its deadline by the time that it lost.
func (s *Scheduler) endPause(j *liveJob) {
	if j.pause == nil {
		return
	}
	lost := s.now.Sub(j.pause.since)
	j.pause, j.Waited, j.pausedFor = nil, j.Waited+lost, j.pausedFor+lost
	j.usage.grew, j.usage.worked, j.usage.ran, j.Run.PausedSince = s.now, s.now, s.now, time.Time{}
	s.emit(FreezeTree{j.ID, false})
	if !j.Deadline.IsZero() {
		j.Deadline = j.Deadline.Add(lost)
	}
	s.save(j)
}

// cutPauseShort ends a pause because its daemon has ended, or is about to.
func (s *Scheduler) cutPauseShort(j *liveJob) {
	if lost := s.now.Sub(j.pause.since); lost >= noticeableWait {
		s.notifyModel(j, fmt.Sprintf("job %s (%s) was paused for %s (%s). The command itself was not slow, and a timeout in that run may be false.",
			j.ID, j.shortLabel(), display.Duration(lost), j.WaitedFor))
	}
	s.endPause(j)
}

// interruptPaused ends a paused job that its harness timed out or interrupted.
// A frozen process cannot handle a signal, and must not carry on as if it had a turn.
func (s *Scheduler) interruptPaused(j *liveJob) {
	s.requestStop(j, job.Cause{Outcome: protocol.Cancelled, Explanation: fmt.Sprintf(
		"was timed out or interrupted after tollrun had kept it paused for %s (%s); that time went to waiting, and the command itself was not slow. Run it again, with a longer timeout",
		display.Duration(s.now.Sub(j.pause.since)), j.WaitedFor)})
}

// stillPaused is the line for a model whose call has returned while its job is paused. It comes once.
func (s *Scheduler) stillPaused(j *liveJob) string {
	if j.pause == nil || j.pause.told || j.Life.Unattended == "" {
		return ""
	}
	j.pause.told = true
	return fmt.Sprintf("tollrun: job %s (%s) has NOT finished: it has been paused for %s (%s), and goes on by itself. The command is not slow. Do not start it again.",
		j.ID, j.shortLabel(), display.Duration(s.now.Sub(j.pause.since)), j.WaitedFor)
}

// pauseOrResume keeps jobs of unknown size, which grow together, from running out of memory together.
func (s *Scheduler) pauseOrResume() {
	if s.stopping {
		return
	}
	var growing, paused, others []*liveJob
	for _, j := range s.started {
		switch {
		case !j.Life.Active():
		case j.pause != nil && j.pause.reason == forMemory:
			paused = append(paused, j)
		case j.pause != nil:
		case s.growsUnknown(j):
			growing = append(growing, j)
		default:
			others = append(others, j)
		}
	}
	if len(paused) == 0 {
		s.pauseGuess = 0
	}
	if !s.pauseGrowing(growing, paused, others) && len(paused) > 0 {
		s.resumePaused(paused, growing, others)
	}
}

// growsUnknown is true for a job that is growing beyond any size that it was expected to reach.
func (s *Scheduler) growsUnknown(j *liveJob) bool {
	if s.now.Sub(j.usage.grew) >= stillGrowing || j.usage.own <= j.expectedSize() {
		return false
	}
	// What is small beside the free memory is ordinary work, whatever grows next to it.
	return j.usage.growth() >= max(leastPaused, s.headroom()/64)
}

func (j *liveJob) expectedSize() int64 {
	size := max(j.past().History.Size, j.allowance)
	return min(size, cmp.Or(j.Run.Limits.Memory, size))
}

// mayPause is false for a wrapper's job, which was admitted with its own estimate
// and may have a terminal, and for a helper, which its harness may be waiting for.
func (j *liveJob) mayPause() bool {
	return j.Life.Unwrapped && j.Kind != protocol.Helper && j.Git == nil && !j.usage.holdsIndexLock && !j.Run.Urgent && !j.pausedEnough
}

// mayFinish is true for a job that someone waits for, unlike a server or a helper.
func (j *liveJob) mayFinish() bool {
	return !j.Life.MainEnded && (j.inQueue || j.allowance > 0 || j.Pauses > 0 || j.Kind == protocol.Call && j.Life.Unattended == "")
}

// pauseGrowing pauses all growing jobs but the oldest, once they have taken a fifth
// of what was free: one that needs most of the memory must still fit. A job that
// grows alone is paused only at the brink, and only if others will free memory.
func (s *Scheduler) pauseGrowing(growing, paused, others []*liveJob) (changed bool) {
	var taken, promised, freed int64
	for _, j := range slices.Concat(growing, paused) {
		taken += j.usage.growth()
	}
	for _, j := range others {
		promised += max(j.expectedSize()-j.usage.own, 0)
		if j.mayFinish() {
			freed += max(j.expectedSize(), j.usage.own)
		}
	}
	headroom := s.headroom()
	keep := 1
	switch {
	case len(growing) == 0:
		return false
	case headroom-promised < min(freed/2, s.settings.Pool/6) && freed >= s.settings.Pool/8 && !s.stalled(others):
		keep = 0
	case taken < (headroom-promised)/4:
		return false
	}
	// The one that runs on is the oldest, unless some cannot be paused at all.
	for _, j := range growing {
		if !j.mayPause() {
			keep = 0
		}
	}
	for _, j := range growing[keep:] {
		if j.mayPause() {
			s.beginPause(j, forMemory)
			changed = true
		}
	}
	return changed
}

// stalled reports whether none of the jobs that may finish has done anything lately.
func (s *Scheduler) stalled(running []*liveJob) bool {
	return !slices.ContainsFunc(running, func(j *liveJob) bool {
		return j.mayFinish() && (s.now.Sub(j.usage.worked) < stallTime || s.now.Sub(j.usage.grew) < stallTime)
	})
}

// resumePaused resumes the oldest paused jobs that fit, going by the size that those before them reached.
func (s *Scheduler) resumePaused(paused, growing, others []*liveJob) {
	headroom := s.headroom()
	for _, j := range slices.Concat(growing, others) {
		if j.mayFinish() && j.Started.After(paused[0].Started.Add(-time.Minute)) {
			s.pauseGuess = max(s.pauseGuess, j.PeakMemory)
		}
		headroom -= max(j.expectedSize()-j.usage.own, 0)
	}
	if (len(growing) > 0 || s.trialRuns()) && s.now.Sub(paused[0].pause.since) < longestPause {
		return
	}
	for i, j := range paused {
		size := max(s.pauseGuess+s.pauseGuess/32, j.past().History.Size, j.usage.own+j.usage.own/4)
		roomy := headroom >= roomToTry
		headroom -= size - j.usage.own
		if headroom >= 0 && (s.pauseGuess > 0 || i == 0) {
			s.resumeFor(j, size)
			if j.onTrial {
				return
			}
			continue
		}
		// Without room, nothing else is going to make any. If it does not fit, it is ended.
		if overdue := s.now.Sub(j.pause.since) >= longestPause; i == 0 && (roomy || overdue || s.stalled(others)) {
			j.pausedEnough = overdue
			s.resumeFor(j, 0)
		} else if next := slices.IndexFunc(paused[i:], func(j *liveJob) bool { return s.worthTrying(j, others) }); next >= 0 {
			s.resumeFor(paused[i+next], 0)
		}
		return
	}
}

func (s *Scheduler) resumeFor(j *liveJob, allowance int64) {
	if lost := s.now.Sub(j.pause.since); lost >= noticeableWait/4 {
		s.notifyModel(j, fmt.Sprintf("job %s (%s) was paused for %s in mid-run, because other jobs were growing and memory was short. "+
			"The command itself was not slow, and a timeout in that run may be false.", j.ID, j.shortLabel(), display.Duration(lost)))
	}
	s.endPause(j)
	j.allowance = allowance
}
