package job

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
)

// View is the job as its own user sees it. It shares nothing that later changes.
func (r *Record) View() protocol.Job {
	view := protocol.Job{
		ID: r.ID, Label: r.Label, Owner: r.Owner, Kind: r.Kind, Resource: r.Resource,
		State: r.Life.State, Outcome: r.Life.Outcome(), ExitCode: r.Life.ExitCode(),
		User: r.UserName, UID: r.UID, Container: r.Container, Session: r.Session, Parent: r.Parent,
		Command: r.Command, Dir: r.Dir, ProjectRoot: r.ProjectRoot, Worktree: r.Worktree, Branch: r.Branch, Log: r.Log, PID: r.PID,
		Created: r.Created, Started: r.Started, Deadline: r.Deadline, Ended: r.Ended, WaitedSeconds: r.Waited.Seconds(),
		Containment: r.Containment, MemoryLimit: r.MemoryLimit, MemoryEnforced: r.MemoryEnforced,
		Memory: r.Memory, Swapped: r.Swapped, PeakMemory: r.PeakMemory, CPUSeconds: r.CPUSeconds, Cores: r.Cores, Ports: r.Ports,
		Orphan: r.Orphan, Kept: r.Kept, Explanation: r.Explanation, Notes: slices.Clone(r.Notes),
	}
	if r.Git != nil {
		view.Git = new(protocol.GitReport(*r.Git))
	}
	if r.Life.Cause != nil {
		view.Explanation = r.Life.Cause.Explanation
	}
	return view
}

// PublicName names a job to another session.
func PublicName(view protocol.Job) string {
	if view.Kind == protocol.Call || view.Kind == protocol.Service {
		return redact.Public(view.Label, nil) // nobody gave that label: it may be the command of a process inside
	}
	return redact.Public(view.Label, view.Command)
}

// ForeignView is all that another user may see.
func (r *Record) ForeignView() protocol.Job {
	return protocol.Job{User: r.UserName, UID: r.UID, Resource: r.Resource, State: r.Life.State, Created: r.Created, Foreign: true}
}

// Transitions are the steps of its life, for `job show`.
func (r *Record) Transitions() []protocol.Transition {
	steps := make([]protocol.Transition, len(r.Life.Transitions))
	for i, step := range r.Life.Transitions {
		steps[i] = protocol.Transition(step)
	}
	return steps
}

// Detail is View with the transitions and the decisions on memory.
func (r *Record) Detail() *protocol.Job {
	view := r.View()
	view.Transitions = r.Transitions()
	view.Decisions = slices.Clone(r.Decisions)
	return &view
}

// ByAge orders jobs, oldest first.
func ByAge(a, b protocol.Job) int {
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.ID, b.ID))
}
