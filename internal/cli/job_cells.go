package cli

import (
	"strconv"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// These spell one fact about a job, the same way in every table.

// jobState says "paused" of a frozen job, whose state in JSON stays one of the six.
func jobState(job protocol.Job) string {
	state := string(job.State)
	switch {
	case job.State == protocol.Completed:
		return state
	case job.Paused:
		state = "paused"
	}
	switch {
	case job.Kept:
		return state + ", kept"
	case job.Orphan:
		return state + ", orphan"
	}
	return state
}

func jobOutcome(job protocol.Job) string {
	switch {
	case job.Outcome == "":
		return "-"
	case job.ExitCode == nil:
		return string(job.Outcome)
	}
	return string(job.Outcome) + " " + strconv.Itoa(*job.ExitCode)
}

func jobCreated(job protocol.Job) string { return job.Created.Local().Format(dateAndMinute) }

// jobAge is how long a job has run, or waited if it has not.
func jobAge(job protocol.Job) string {
	from, to := job.Started, job.Ended
	if from.IsZero() {
		from = job.Created
	}
	if to.IsZero() {
		to = time.Now()
	}
	return display.Duration(to.Sub(from))
}

// jobWaited leaves out the moment that any admission takes.
func jobWaited(job protocol.Job) string {
	waited := seconds(job.WaitedSeconds)
	if job.State == protocol.Queued {
		waited = max(waited, time.Since(job.Created))
	}
	if waited < 100*time.Millisecond {
		return "-"
	}
	return display.Duration(waited)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// waitDetail is why a queued or paused job waits, and when that is likely to end.
func waitDetail(job protocol.Job) string {
	if left := time.Until(job.LikelyStart); left >= time.Second {
		return job.WaitReason + "; likely to start in " + display.Duration(left.Round(time.Second))
	}
	return job.WaitReason
}

// labelAndWait is the last cell of a job's row.
func labelAndWait(job protocol.Job, width int) string {
	label := display.Cut(job.Label, width)
	if len(job.Ports) > 0 {
		label += "  [" + display.Ports(job.Ports) + "]"
	}
	if job.WaitReason != "" {
		return label + "  [waits: " + waitDetail(job) + "]"
	}
	return label
}

func sizeOrDash(bytes int64) string {
	if bytes <= 0 {
		return "-"
	}
	return display.Size(bytes)
}

// shortOwner keeps enough of an owner to tell it from others.
func shortOwner(job protocol.Job) string {
	if job.Worktree != "" {
		return keepEnds(job.OwnerName(), 32, 15)
	}
	return keepEnds(job.Owner, 14, 6)
}

// keepEnds cuts out the middle: branches, and the ids of some harnesses, differ at the end.
func keepEnds(text string, head, tail int) string {
	runes := []rune(text)
	if len(runes) <= head+tail+1 {
		return text
	}
	return string(runes[:head]) + "…" + string(runes[len(runes)-tail:])
}
