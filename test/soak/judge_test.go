//go:build linux && guest

package soak

import (
	"fmt"
	"slices"

	"github.com/tollrun/tollrun/internal/protocol"
)

// judge compares the daemon's history with what each job is known to have done, and counts the outcomes.
func (s *soak) judge(attempts []attempt) map[protocol.Outcome]int {
	byLabel := map[string][]protocol.Job{}
	for _, job := range s.Jobs() {
		byLabel[job.Label] = append(byLabel[job.Label], job)
	}
	outcomes := map[protocol.Outcome]int{}
	for _, a := range attempts {
		jobs := byLabel[a.label]
		for _, job := range jobs {
			outcomes[job.Outcome]++
		}
		if fault := a.fault(s.witness.starts(a.label), jobs); fault != "" {
			s.T.Errorf("%s (wrapper killed: %t): %s\nstderr: %s", a.label, a.killed, fault, a.stderr)
			for _, job := range jobs {
				s.T.Log(s.Run("job", "show", job.ID).Stdout)
			}
		}
	}
	return outcomes
}

// overtaken reports a short deadline that came before the command had got anywhere, as it can in a starved guest.
func (a attempt) overtaken(jobs []protocol.Job) bool {
	return a.outcome == protocol.Deadline && (a.killed || a.exit == protocol.ExitDeadline) &&
		len(jobs) == 1 && jobs[0].Outcome == protocol.Deadline && !jobs[0].Ended.Before(jobs[0].Deadline)
}

// fault says what is untrue in the record of an attempt whose command started that often.
func (a attempt) fault(starts int, jobs []protocol.Job) string {
	status := a.status
	if status == ownCode {
		status = a.code
	}
	switch {
	case (starts == 0 || starts == 1 && a.exit != status) && a.overtaken(jobs):
		return ""
	case starts > 1, starts == 0 && !a.killed:
		return fmt.Sprintf("the command started %d times", starts)
	case !a.killed && a.exit != status:
		return fmt.Sprintf("the wrapper exited with %d, not %d", a.exit, status)
	case len(jobs) > 1, len(jobs) == 0 && starts == 1:
		return fmt.Sprintf("it is recorded %d times", len(jobs))
	case len(jobs) == 0:
		return ""
	}
	job := jobs[0]
	truths := []protocol.Outcome{a.outcome}
	switch {
	case starts == 0:
		truths = []protocol.Outcome{protocol.Cancelled, protocol.GaveUp, protocol.Lost}
	// Only its parent can learn how a process ended. What the daemon did to it is known all the same.
	case a.killed && (a.outcome == protocol.Exited || a.outcome == protocol.Signaled):
		truths = append(truths, protocol.Lost)
	}
	switch {
	case job.State != protocol.Completed || !slices.Contains(truths, job.Outcome):
		return fmt.Sprintf("it is %s with the outcome %q, not one of %v", job.State, job.Outcome, truths)
	case job.Outcome == protocol.Exited && (job.ExitCode == nil || *job.ExitCode != a.code):
		return fmt.Sprintf("its exit code is not recorded as %d", a.code)
	case job.Outcome == protocol.Deadline && job.Ended.Before(job.Deadline):
		return "it was stopped before its deadline"
	case starts == 1 && (job.Containment == "process-group" || job.MemoryLimit > 0 && !job.MemoryEnforced):
		return "it ran without a cgroup, or without its memory limit"
	}
	return ""
}
