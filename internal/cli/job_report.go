package cli

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// facts are the rows of a two-column report. An empty value makes no row.
type facts [][]string

func (f *facts) add(name, value string) {
	if value != "" {
		*f = append(*f, []string{name, value})
	}
}

func (f *facts) addAll(name string, values []string) {
	for _, value := range values {
		f.add(name, value)
		name = ""
	}
}

const dateAndMillisecond = time.DateTime + ".000"

func printJob(w io.Writer, job protocol.Job) error {
	var f facts
	f.add("job", job.ID)
	f.add("label", job.Label)
	f.add("command", display.Command(job.Command))
	f.add("directory", job.Dir)
	f.add("owner", job.OwnerName())
	if job.OwnerName() != job.Owner {
		f.add("", job.Owner)
	}
	f.add("worktree", job.Worktree)
	f.add("session", job.Session)
	f.add("started by", job.Parent)
	f.add("user", job.User)
	f.add("container", job.Container)
	f.add("kind", strings.TrimSpace(string(job.Kind)+" "+job.Resource))
	f.add("state", jobState(job))
	f.add("ports", strings.Trim(fmt.Sprint(job.Ports), "[]"))
	if job.Place > 0 {
		f.add("place", fmt.Sprintf("%d: %s", job.Place, waitDetail(job)))
	} else if job.Paused {
		f.add("waits", waitDetail(job))
	}
	if waited := jobWaited(job); waited != "-" {
		f.add("waited", waited)
	}
	f.add("containment", job.Containment)
	if !job.Started.IsZero() {
		f.add("memory limit", memoryLimit(job))
	}
	if !job.Deadline.IsZero() {
		f.add("deadline", job.Deadline.Local().Format(time.DateTime))
	}
	if job.Cores > 0 {
		f.add("cores", strconv.Itoa(job.Cores))
	}
	f.addEnd(job)
	f.add("log", job.Log)
	var transitions, decisions, processes []string
	for _, t := range job.Transitions {
		line := t.Time.Local().Format(dateAndMillisecond) + " " + string(t.State)
		if t.Reason != "" {
			line += ": " + t.Reason
		}
		transitions = append(transitions, line)
	}
	for _, decision := range job.Decisions {
		decisions = append(decisions, describeDecision(decision))
	}
	for _, process := range job.Processes {
		processes = append(processes, strconv.Itoa(process.PID)+" "+process.Command)
	}
	f.addAll("transitions", transitions)
	f.addAll("decisions", decisions)
	f.addAll("processes", processes)
	return display.Table(w, f)
}

func describeDecision(d protocol.Decision) string {
	return fmt.Sprintf("%s %s at %s, expected to need %s; %s free of the %s for all jobs, and %s of swap",
		d.Time.Local().Format(dateAndMillisecond), d.Action, display.Size(d.Memory), display.Size(d.Claim),
		display.Size(d.Free), display.Size(d.Capacity), display.Size(d.FreeSwap))
}

// printEnd reports a completed job: how it ended and what it left.
func printEnd(w io.Writer, job protocol.Job) error {
	var f facts
	f.add("job", job.ID)
	f.add("state", string(job.State)+": no process of it is left")
	f.addEnd(job)
	return display.Table(w, f)
}

func (f *facts) addEnd(job protocol.Job) {
	if job.Outcome != "" {
		f.add("outcome", jobOutcome(job))
	}
	if job.Explanation != "" {
		f.add("why", "it "+strings.Replace(job.Explanation, "did not run: it ", "did not run, and ", 1))
	}
	if job.Memory > 0 {
		f.add("memory", display.Size(job.Memory))
	}
	if job.Swapped > 0 {
		f.add("swapped", display.Size(job.Swapped))
	}
	if !job.Started.IsZero() {
		f.add("peak memory", display.Size(job.PeakMemory))
		f.add("cpu", fmt.Sprintf("%.2fs in %s", job.CPUSeconds, jobAge(job)))
	}
	if git := job.Git; git != nil {
		f.add("repository", git.Dir)
		f.add("pack growth", fmt.Sprintf("%s, %+d packs", signedSize(git.Growth), git.NewPacks))
		if git.FetchesCounted {
			f.add("lazy fetches", strconv.Itoa(git.Fetches))
		}
		f.addAll("locks found", git.Locks)
		f.addAll("temporary packs", git.TemporaryPacks)
		if len(git.Locks)+len(git.TemporaryPacks) > 0 {
			f.add("", "These were there when the job ended, and may be another git's. tollrun deletes none.")
		}
	}
	f.addAll("notes", job.Notes)
}

func signedSize(bytes int64) string {
	if bytes < 0 {
		return "-" + display.Size(-bytes)
	}
	return "+" + display.Size(bytes)
}

func memoryLimit(job protocol.Job) string {
	switch {
	case job.MemoryLimit == 0:
		return "none"
	case job.MemoryEnforced:
		return display.Size(job.MemoryLimit) + ", enforced by the kernel"
	}
	return display.Size(job.MemoryLimit) + ", not enforced by the kernel: the daemon samples it"
}
