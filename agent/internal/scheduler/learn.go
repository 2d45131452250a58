package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/protocol"
)

// past is what is known of the work that the job does now.
func (j *liveJob) past() job.Past {
	if j.turn != nil {
		return j.turn.past
	}
	return j.Run.Past
}

// learnFromJob updates what is known of a completed job's command.
func (s *Scheduler) learnFromJob(j *liveJob) {
	outcome := j.Life.Outcome()
	// A call that left a server behind, or was ended as an orphan, is no check with a size and a duration.
	finite := j.Kind == protocol.Admitted || j.Kind == protocol.Call && (outcome == protocol.OOM || j.leftovers == 0 && !j.Run.Background)
	if !finite || j.Run.Key == "" || j.Started.IsZero() {
		return
	}
	run := queue.Run{
		Peak: j.PeakMemory, Duration: j.Ended.Sub(j.Started) - j.pausedFor,
		CPU: time.Duration(j.CPUSeconds * float64(time.Second)), Outcome: queue.Interrupted,
	}
	switch {
	case outcome == protocol.OOM:
		run.Outcome = queue.KilledForMemory
	case outcome == protocol.Ended:
		run.Outcome = queue.Unknown
	case outcome == protocol.Exited && j.Life.Exit.Code == 0:
		run.Outcome = queue.Succeeded
	case outcome == protocol.Exited:
		run.Outcome = queue.Failed
	}
	past := s.after(j, j.Run.Past, run)
	// Most calls are small, and a row for each would only fill the store.
	if j.Kind == protocol.Admitted || j.Run.History.Runs > 0 || past.History.ProvedHeavy(s.settings.Pool) {
		s.remember(past)
	}
}

// after returns what is known once a run is added.
func (s *Scheduler) after(j *liveJob, past job.Past, run queue.Run) job.Past {
	if past.Borrowed && run.Peak > 0 && (run.Outcome == queue.Succeeded || run.Outcome == queue.Unknown) {
		past.History, past.Borrowed = queue.History{}, false
	}
	past.History = past.History.After(run)
	if run.Outcome != queue.Interrupted && run.Outcome != queue.Failed {
		past.Killed = run.Outcome == queue.KilledForMemory
	}
	switch {
	case run.Outcome == queue.KilledForMemory && j.killedAlone && j.Cores != 1:
		past.HalveCores++
	case run.Outcome == queue.Succeeded && past.HalveCores > 0 && run.Peak > 0 && run.Peak < j.Run.Limits.Memory/3:
		past.HalveCores-- // twice the workers would fit now
	}
	return past
}

// remember stores a past, and passes it on to the live jobs that do the same work.
func (s *Scheduler) remember(past job.Past) {
	s.emit(SavePast{past})
	for _, other := range s.jobs {
		if other.Run.Key == past.Key {
			other.Run.Past = past
		}
		if other.turn != nil && other.turn.past.Key == past.Key {
			other.turn.past = past
		}
		if other.past().Key == past.Key {
			s.queue.Relearn(other.ID, past.History)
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
	if j.MemoryEnforced {
		peak = min(peak, j.usage.kernelPeak)
	}
	j.PeakMemory = max(j.PeakMemory, min(peak, j.Run.Limits.Memory))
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
