package scheduler

import (
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// ContainerFound is a container that a session's call has started. It becomes a job of that session.
type ContainerFound struct {
	Session string
	// Call is the main process of the job that asked for it, which may be over.
	Call  proc.Process
	Facts job.Facts
	Tree  string // what finds it
	// Detached says that it was asked to outlive its client, as with `docker run -d`.
	Detached bool
}

func (e ContainerFound) apply(s *Scheduler) {
	client, from := s.byMain[e.Call], s.session(e.Session)
	if client != nil {
		from = s.session(client.Session) // its conversation may have been resumed
	}
	if from == nil || s.stopping || s.hasAllItsJobs(from.User) {
		return
	}
	j := s.addSessionJob(from, nil, e.Facts, proc.Process{})
	j.Kind = protocol.Container
	j.Run.Tree = e.Tree
	j.Run.Background = true
	if client != nil {
		j.Owner = client.Owner
		j.Dir, j.Worktree, j.Branch = client.Dir, client.Worktree, client.Branch
		j.Run.Subagent = client.Run.Subagent
		j.Run.Client = client.ID
		client.handedOff.ever = true
	}
	if e.Detached || client != nil && client.Run.Detaches {
		j.Kept, j.Run.KeptWhole = true, true
		j.Note("it was started detached, so it stays until `tollrun clean --all`")
	}
	j.Life.Yield(s.now, "its engine runs it")
	s.startTree(j)
}
