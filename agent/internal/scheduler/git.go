package scheduler

import (
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Adopted is a running git tree that the tracer found. The reply has its job once that has started.
type Adopted struct {
	Client Client
	Record job.Record
	Rule   string
	// Ancestors are the processes above it, and Within the jobs that hold it, innermost first.
	Ancestors []proc.Process
	Within    []Enclosing
}

func (e Adopted) apply(s *Scheduler) {
	if s.stopping || s.hasAllItsJobs(e.Record.User) {
		s.refuse(e.Client, protocol.CodeBusy, "the daemon takes no more jobs of user "+e.Record.UserName)
		return
	}
	j := s.add(e.Record, false)
	j.caller = &caller{client: e.Client}
	j.ancestors = e.Ancestors
	s.findParent(j, e.Within)
	// A job's own main process stays that job's: the adoption lies within it.
	j.Run.InPlace = j.Parent != ""
	j.Note("adopted under the rule " + e.Rule)
	j.Life.Yield(s.now, "adopted: no wrapper waits for it")
	s.startTree(j)
}

// Fetched counts one more lazy fetch of a git job.
type Fetched struct{ ID string }

func (e Fetched) apply(s *Scheduler) {
	if j := s.jobs[e.ID]; j != nil && j.Git != nil {
		s.countFetches(j, 1)
	}
}

func (s *Scheduler) countFetches(j *liveJob, more int) {
	j.Git.Fetches += more
	if j.Git.MaxFetches > 0 && j.Git.Fetches >= j.Git.MaxFetches && j.Life.Active() {
		s.requestStop(j, fetchCause(j))
	}
}
