package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/protocol"
)

// isHeavy lets past runs outrank the text. Where the user fixed the capacity, a heavy text always takes a turn.
func (s *Scheduler) isHeavy(byText bool, resource string, past job.Past) bool {
	return past.Killed || past.History.ProvedHeavy(s.settings.JobMemory()) || byText && (s.settings.Fixed(resource) || !past.History.AlwaysSmall())
}

func (s *Scheduler) estimate(past queue.History) queue.Estimate {
	return queue.Estimate{Duration: past.Duration, Cores: past.Cores, Memory: float64(past.Size) / float64(max(s.settings.JobMemory(), 1))}
}

// measured is all that a job has done so far.
func (s *Scheduler) measured(j *liveJob) queue.Run {
	return queue.Run{
		Peak: max(j.PeakMemory, j.handedOff.peak), Duration: s.now.Sub(j.Started) - j.frozenFor - j.frozenSince(s.now),
		CPU: time.Duration(j.CPUSeconds*float64(time.Second)) + j.handedOff.cpu, CPUWait: j.last.CPUWait + j.handedOff.cpuWait,
		Held: j.trend.held, HandedOff: j.handedOff.ever,
	}
}

// learnFromJob updates what is known of a completed job's command.
func (s *Scheduler) learnFromJob(j *liveJob) {
	outcome := j.Life.Outcome()
	// A call that left something behind, or was ended as an orphan, is no check with a size and a duration.
	finite := j.Kind == protocol.Admitted || j.Kind == protocol.Call && (outcome == protocol.OOM || j.leftovers == 0 && !j.Run.Background)
	if !finite || j.Started.IsZero() {
		return
	}
	run := s.measured(j)
	switch {
	case outcome == protocol.OOM:
		run.Outcome = queue.KilledForMemory
	case outcome == protocol.Ended:
		run.Outcome = queue.Unknown
	case outcome == protocol.Exited && j.Life.Exit.Code == 0:
		run.Outcome = queue.Succeeded
	case outcome == protocol.Exited:
		run.Outcome = queue.Failed
	default:
		run.Outcome = queue.Interrupted
	}
	s.learn(j, run)
}

func (s *Scheduler) learn(j *liveJob, run queue.Run) {
	past := s.after(j, j.Run.Past, run)
	// Most calls are small, and a row for each would only fill the store.
	large := past.Killed || past.History.ProvedHeavy(s.settings.JobMemory())
	if j.Run.Key != "" && (j.Kind == protocol.Admitted || j.Run.History.Runs > 0 || large) {
		s.remember(past)
	}
}

// learnFromProgram forgets a call's heavy program, and keeps what it taught. Its exit status is never known.
func (s *Scheduler) learnFromProgram(j *liveJob) {
	p := j.program
	j.program = nil
	if p == nil || p.began.IsZero() {
		return
	}
	all := s.measured(j)
	run := queue.Run{
		Peak: p.peak, Held: all.Held - p.before.Held, Duration: all.Duration - p.before.Duration,
		CPU: all.CPU - p.before.CPU, CPUWait: all.CPUWait - p.before.CPUWait, HandedOff: all.HandedOff,
	}
	if cause := j.Life.Cause; cause != nil {
		run.Outcome = queue.Interrupted
		if cause.Outcome == protocol.OOM {
			run.Outcome = queue.KilledForMemory
		}
	}
	s.remember(s.after(j, p.past, run))
}

// after returns what is known once a run is added.
func (s *Scheduler) after(j *liveJob, past job.Past, run queue.Run) job.Past {
	whole := run.Outcome == queue.Succeeded || run.Outcome == queue.Unknown
	// A relative's size and the one after a kill were both guesses.
	if (past.Borrowed || past.Killed) && whole && run.Peak > 0 && (past.Borrowed || run.Peak >= past.History.LargestPeak/2) {
		past.History = queue.History{}
		past.Borrowed = false
	}
	past.History = past.History.After(run)
	if run.Outcome == queue.Failed && len(j.Decisions) > 0 { // the freeze may have timed it out, so the next run waits for all that it needs
		past.History.Usual = 0
	}
	if whole || run.Outcome == queue.KilledForMemory {
		past.Killed = !whole
	}
	switch {
	case run.Outcome == queue.KilledForMemory && j.Life.Cause.Alone && j.Cores != 1:
		past.HalveCores++
	case run.Outcome == queue.Succeeded && past.HalveCores > 0 && run.Peak > 0 && run.Peak < cmp.Or(j.Run.Limits.Memory, s.plan.Capacity)/3:
		past.HalveCores-- // twice the workers would fit now
	}
	return past
}

// remember stores a past, and passes it on to the live jobs that do the same work.
func (s *Scheduler) remember(past job.Past) {
	s.emit(SavePast{past})
	for _, other := range s.jobs {
		// The size after a kill is a guess, which would put a small twin ahead of one that is nearly grown.
		if past.Killed && other.hasTree() && !other.waits() {
			continue
		}
		if other.Run.Key == past.Key {
			other.Run.Past = past
		}
		if other.program != nil && other.program.past.Key == past.Key {
			other.program.past = past
		}
		if other.past().Key == past.Key {
			s.queue.Relearn(other.ID, s.estimate(past.History))
		}
	}
}

// settlePeak covers a run too short for its samples to be trusted. The largest
// resident size of one process includes mapped files and the tree's own peak
// includes page cache, so the smaller of the two is the closer.
func (j *liveJob) settlePeak() {
	if j.Life.Exit == nil || j.Ended.Sub(j.Started) > 2*time.Second {
		return
	}
	peak := j.Life.Exit.PeakRSS
	j.PeakMemory = max(j.PeakMemory, min(peak, cmp.Or(j.last.Peak, peak), cmp.Or(j.Run.Limits.Memory, peak)))
}

// chooseCores sets how many cores a job may use, and says why if that is fewer than the user chose.
func (s *Scheduler) chooseCores(j *liveJob) (notices []string) {
	j.Cores = j.Run.Limits.Cores
	usual := min(cmp.Or(j.Cores, s.settings.Cores), s.settings.Cores)
	fewer := max(usual>>j.past().HalveCores, 1)
	if fewer >= usual {
		return nil
	}
	j.Cores = fewer
	return []string{fmt.Sprintf("job %s gets %d of %d cores, so that it starts fewer workers: the same command was killed for memory while it ran alone", j.ID, fewer, usual)}
}
