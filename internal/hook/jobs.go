package hook

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// maxDescribed keeps a flood of jobs out of the model's context.
const maxDescribed = 8

// describeJobs tells the model of jobs that were stopped, and of those that outlive their call.
func describeJobs(jobs []protocol.Job, turnEnds bool) string {
	if len(jobs) == 0 {
		return ""
	}
	self, _ := os.Executable() // the model's PATH may not hold tollrun
	bin := display.Command([]string{cmp.Or(self, "tollrun")})
	var stopped, live []string
	for _, job := range jobs {
		if job.State == protocol.Completed || job.Explanation != "" {
			stopped = append(stopped, describeStopped(job, bin))
			continue
		}
		live = append(live, fmt.Sprintf("tollrun: %s has NOT finished: it is %s. Do not start it again. Wait for it with `%s job wait %s`, or end it with `%[3]s job cancel %[4]s`",
			jobName(job), describeState(job), bin, job.ID))
	}
	lines := slices.Concat(
		firstFew(stopped, "tollrun stopped %d more: see `%s jobs --all`.", bin),
		firstFew(live, "`%[2]s jobs` lists %[1]d more.", bin))
	if len(live) > 0 && turnEnds {
		lines = append(lines, "Before you stop: wait, cancel, or tell the user what is still running. This reminder comes once.")
	}
	return strings.Join(lines, "\n")
}

// firstFew replaces the lines past maxDescribed with one that counts them.
func firstFew(lines []string, format, bin string) []string {
	if len(lines) <= maxDescribed {
		return lines
	}
	return append(lines[:maxDescribed], fmt.Sprintf(format, len(lines)-maxDescribed, bin))
}

func jobName(job protocol.Job) string {
	return fmt.Sprintf("job %s (%s)", job.ID, display.Text(display.Cut(cmp.Or(job.Label, strings.Join(job.Command, " ")), 100)))
}

// describeStopped says not to trust the output, because a pipe or an `||` can make a stopped check look green.
func describeStopped(job protocol.Job, bin string) string {
	what := "tollrun stopped %s, so its output is incomplete and shows no success"
	switch {
	case job.Outcome == protocol.GaveUp:
		what = "tollrun: %s did NOT run, whatever the output says"
	case job.Outcome == protocol.Lost:
		what = "tollrun does not know how %s ended"
	case job.Kind == protocol.Helper:
		what = "tollrun stopped %s, which your harness had started, so its tools may fail"
	}
	cause := display.Text(strings.TrimSuffix(cmp.Or(job.Explanation, string(job.Outcome)), "."))
	if job.Kind == protocol.Adopted {
		cause += ". Do not run it again unchanged"
	}
	return fmt.Sprintf(what+": it %s. Details: `%s job show %s`", jobName(job), cause, bin, job.ID)
}

func describeState(job protocol.Job) string {
	state := string(job.State)
	switch job.State {
	case protocol.Queued:
		return state + " and has not started"
	case protocol.Yielded:
		state += " (the call returned, but its processes still run)"
	}
	if left := time.Until(job.Deadline); left > 0 {
		state += ", with " + display.Duration(left) + " until its deadline"
	}
	return state
}
