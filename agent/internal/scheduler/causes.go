package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// An explanation completes "job ID …". It names the limit, says that the
// command did not fail by itself, and says what to do.

func limitCause(j *liveJob, outcome protocol.Outcome, what, remedy string) job.Cause {
	if j.last.Largest != "" && j.Kind != protocol.Shared { // there it may be another client's
		remedy = "Its largest process was " + j.last.Largest + ". " + remedy
	}
	return job.Cause{Outcome: outcome, Explanation: what + "; this is not a test failure. " + remedy}
}

func runawayCause(j *liveJob, outcome protocol.Outcome, what, remedy string) job.Cause {
	cause := limitCause(j, outcome, what, remedy)
	cause.Runaway = true
	return cause
}

func deadlineCause(j *liveJob) job.Cause {
	l := j.Run.Limits
	return limitCause(j, protocol.Deadline, "was stopped at its deadline of "+display.Duration(l.Deadline),
		"To allow longer, raise "+l.DeadlineFrom+", or use `tollrun job extend` while it runs")
}

func hungCause(j *liveJob) job.Cause {
	l := j.Run.Limits
	return limitCause(j, protocol.Deadline, "was stopped as hung, after "+display.Duration(l.Idle)+" in which it did nothing",
		"Look for a test that never exits or a prompt that waits for input. To let it wait, set "+l.DeadlineFrom)
}

func interruptCause(j *liveJob, frozenFor time.Duration) job.Cause {
	return job.Cause{Outcome: protocol.Cancelled, Explanation: fmt.Sprintf(
		"was timed out or interrupted after tollrun had kept it paused for %s (%s); that time went to waiting, and the command itself was not slow. Run it again, with a longer timeout",
		display.Duration(frozenFor), j.freezeReason())}
}

func (s *Scheduler) processesCause(j *liveJob) job.Cause {
	return runawayCause(j, protocol.Budget, fmt.Sprintf("was killed at its limit of %d processes and threads", j.Run.Limits.Processes),
		"Look for a script that starts itself, or a loop that forks without waiting. To allow more, raise jobs.max_processes in "+s.settings.File)
}

func (s *Scheduler) diskCause(j *liveJob, disk DiskFilling) job.Cause {
	if disk.Inodes {
		return runawayCause(j, protocol.Budget, "was killed because it was filling the disk: it made so many files that "+disk.Mount+" is running out of inodes",
			"Delete what it made, and look for a loop that creates files. To let it use the rest, lower jobs.min_free_disk in "+s.settings.File)
	}
	return runawayCause(j, protocol.Budget,
		fmt.Sprintf("was killed because it was filling the disk: it wrote %s to %s, where %s is left", display.Size(disk.Written), disk.Mount, display.Size(disk.Free)),
		"Delete what it wrote, and bound its output. To let it use the rest, lower jobs.min_free_disk in "+s.settings.File)
}

func growthCause(j *liveJob) job.Cause {
	git := j.Git
	return limitCause(j, protocol.Budget,
		fmt.Sprintf("was stopped at its budget: the repository's packs grew by %s, and git.max_growth is %s", display.Size(git.Growth), display.Size(git.MaxGrowth)),
		"Narrow the command, or raise git.max_growth")
}

func fetchCause(j *liveJob) job.Cause {
	git := j.Git
	return limitCause(j, protocol.Budget,
		fmt.Sprintf("was stopped at its budget of %d lazy fetches: a broad scan of a partial clone downloads objects one by one", git.MaxFetches),
		"Narrow it to a range such as HEAD~20..HEAD, download once with `git fetch --refetch --no-filter`, or raise git.max_lazy_fetches")
}

const cancelledInQueue = "did not run: it was cancelled in the queue"

func stuckNote(j *liveJob) string {
	if j.Kind == protocol.Container {
		return "is not stopped yet: its engine has not done that. tollrun keeps asking"
	}
	return "cannot be killed: a process of it is stuck in the kernel, as on a dead mount, or belongs to another user. It has no slot any more, and tollrun keeps trying"
}

func cancelCause(j *liveJob, by string) job.Cause {
	if j.Life.State == protocol.Queued {
		return job.Cause{Outcome: protocol.Cancelled, Explanation: cancelledInQueue + " by " + by}
	}
	return job.Cause{Outcome: protocol.Cancelled, Explanation: "was cancelled by " + by + "; this is not a test failure. Run it again only if it is still wanted"}
}

func orphanCause(current *settings.Settings) job.Cause {
	return job.Cause{Outcome: protocol.Cancelled, Explanation: fmt.Sprintf(
		"was cleaned up %s after its harness ended. To keep a server running, start it with nohup, or name it to `tollrun job keep`",
		display.Duration(time.Duration(current.Sessions.OrphanGrace)))}
}

func unknownStatus(r *job.Record) string {
	switch {
	case r.Kind == protocol.Container:
		return "ended, and not by tollrun; its engine knows the exit status"
	case r.Life.Unwrapped:
		return "ended by itself; only its harness knows the exit status"
	case r.Kind == protocol.Adopted:
		return "ended by itself; tollrun did not start it, so its exit status is not known"
	}
	return "ended, but its exit status is not known: its wrapper was no longer there to report it"
}

// memoryNotice explains an exit for want of memory that no counter shows.
func (s *Scheduler) memoryNotice(j *liveJob) string {
	const killed, terminated = 128 + 9, 128 + 15
	if exit := j.Life.Exit; s.machine.NearEarlyoom && j.Life.Cause == nil && exit != nil && (exit.Status() == killed || exit.Status() == terminated) {
		return fmt.Sprintf("job %s was most likely killed by earlyoom, because the machine was short of memory; this is not a test failure. "+
			"Run it again when less else runs, or make it need less memory", j.ID)
	}
	return heapNotice(&j.Record)
}

// heapNotice links an abort to the limit from which Node sizes its heap. The
// kernel kills nothing in that case, so no counter shows it.
func heapNotice(r *job.Record) string {
	const aborted, roomyLimit = 134, 16 << 30
	limit := r.MemoryLimit
	if r.Life.Exit == nil || r.Life.Exit.Status() != aborted || r.Life.Cause != nil ||
		!r.MemoryEnforced || limit == 0 || limit > roomyLimit || max(r.PeakMemory, r.Life.Exit.PeakRSS) < limit/4 {
		return ""
	}
	return fmt.Sprintf("job %s aborted under a memory limit of %s, and Node sizes its heap at about half of that. "+
		"If it said \"heap out of memory\", this is not a test failure: raise %s, or set --max-old-space-size in NODE_OPTIONS",
		r.ID, display.Size(limit), r.Run.Limits.MemoryFrom)
}
