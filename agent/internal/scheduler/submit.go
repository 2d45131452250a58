package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// callLifetime is longer than any harness lets a call run.
const callLifetime = 3 * time.Hour

// Submitted is a wrapper's held child that is to become a job. The wrapper gets
// an event for each step, and an empty reply if it is to find the next daemon.
type Submitted struct {
	Client Client
	Viewer job.Viewer
	// Record has all but the id, the times and the life.
	Record  job.Record
	Notices []string
	Wait    *time.Duration // nil waits without end
	// Ancestors are the processes above the wrapper, and Within the jobs that hold it, innermost first.
	Ancestors []proc.Process
	Within    []Enclosing
	Machine   Machine
}

// Enclosing is a job that holds a process.
type Enclosing struct {
	ID        string
	MainAlive bool
}

func (e Submitted) apply(s *Scheduler) {
	s.machine = cmp.Or(e.Machine, s.machine)
	if known := s.byMain[e.Record.Run.Main]; known != nil && !known.Life.Unwrapped { // the last daemon died before the wrapper heard from it
		s.attach(known, e.Client, e.Notices)
		return
	}
	switch outer := s.runsWithin(e); {
	case outer != nil:
		s.reply(e.Client, protocol.Reply{Event: protocol.EventNested, Job: new(s.viewFor(e.Viewer, outer))})
	case s.stopping:
		s.reply(e.Client, protocol.Reply{})
	case s.hasAllItsJobs(e.Record.User):
		s.refuse(e.Client, protocol.CodeBusy, fmt.Sprintf("user %s already has %d jobs that wait or run", e.Record.UserName, MaxLiveJobs))
	default:
		j := s.add(e.Record, true)
		if j.Run.First && !e.Viewer.Admin && s.anotherUserWaits(j) {
			j.Run.First = false
		}
		if j.Run.First && s.pause != nil && !e.Viewer.Admin { // only who may pause the queue may pass the pause
			j.Run.First = false
			j.Run.Urgent = true
		}
		j.ancestors = e.Ancestors
		s.findParent(j, e.Within)
		notices := slices.Concat(e.Notices, s.duplicateNotices(j), s.chooseCores(j))
		s.enter(j, e.Wait)
		s.attach(j, e.Client, notices)
	}
}

// runsWithin returns the job inside which a wrapper runs its command at once.
// A check is covered only by a job that has a slot: one inside a git job, or
// among the leftovers of an earlier check, takes its own turn.
func (s *Scheduler) runsWithin(e Submitted) *liveJob {
	for _, within := range e.Within {
		switch outer := s.jobs[within.ID]; {
		case outer == nil:
		case e.Record.Kind == protocol.Owned && !outer.Life.Unwrapped:
			return outer
		case e.Record.Kind == protocol.Admitted && outer.inQueue() && (within.MainAlive || outer.program != nil):
			return outer
		}
	}
	return nil
}

// findParent links a job to the job and the session that started it.
func (s *Scheduler) findParent(j *liveJob, within []Enclosing) {
	var from *session.Session
	for _, ancestor := range j.ancestors {
		from = s.sessionOf(ancestor)
		if from != nil {
			break
		}
	}
	if len(within) > 0 && s.jobs[within[0].ID] != nil {
		parent := s.jobs[within[0].ID]
		j.Parent, j.Orphan = parent.ID, parent.Orphan
		from = cmp.Or(from, s.session(parent.Session))
	}
	if from != nil && from.OwnsChildren && from.User == j.User {
		j.Session, j.Owner = from.ID, cmp.Or(j.Owner, from.Owner())
		if j.Owner != from.Owner() && !slices.Contains(from.Conversations, j.Owner) {
			j.Run.Conversation = from.Owner()
		}
	}
	j.Owner = cmp.Or(j.Owner, j.UserName)
}

// enter starts a wrapper's job, or has it wait for at most wait.
func (s *Scheduler) enter(j *liveJob, wait *time.Duration) {
	call := s.rewrittenCallOf(j)
	if j.Log != "" {
		j.Life.Yield(s.now, "detached")
	}
	if call.returned {
		j.Life.Yield(s.now, callReturned)
	}
	if j.Kind != protocol.Admitted {
		s.startTree(j)
		return
	}
	if wait != nil {
		j.Run.GiveUp = call.firstSubmitted.Add(*wait)
	}
	s.joinPipeline(j)
	s.queueAtStart(j)
}

func (s *Scheduler) rewrittenCallOf(j *liveJob) rewrittenCall {
	key := callKey{j.User, j.Run.Call}
	call, _ := s.rewrites.get(key, s.now)
	if call.firstSubmitted.IsZero() {
		call.firstSubmitted = j.Created
	}
	if key.id != "" {
		s.rewrites.put(key, call, s.now, callLifetime)
	}
	return call
}

// duplicateNotices tells an owner who takes a yielded command for finished that it is not.
func (s *Scheduler) duplicateNotices(j *liveJob) []string {
	for _, other := range s.started {
		same := other.Run.Key == j.Run.Key && other.Dir == j.Dir && other.Owner == j.Owner && other.User == j.User
		if same && other.Life.Active() && !other.Life.MainEnded && other.Run.Group != j.Run.Group && other.ID != j.Parent {
			return []string{fmt.Sprintf("you already have this command running as job %[1]s, for %[2]s: `tollrun job wait %[1]s` gives its result, `tollrun job cancel %[1]s` ends it",
				other.ID, display.Duration(s.now.Sub(other.Started)))}
		}
	}
	return nil
}

// joinPipeline has j share a slot with the jobs that it is piped to: with one
// slot, a pipeline that was typed by hand would otherwise wait for itself.
func (s *Scheduler) joinPipeline(j *liveJob) {
	if j.Run.Pipes == [2]uint64{} {
		return
	}
	feeds := func(from, to *liveJob) bool { return from.Run.Pipes[1] != 0 && from.Run.Pipes[1] == to.Run.Pipes[0] }
	groups, holds := []string{j.Run.Group}, false
	for _, other := range s.where(func(other *liveJob) bool {
		return other.inQueue() && other.Resource == j.Resource && other.User == j.User && (feeds(j, other) || feeds(other, j))
	}) {
		groups = append(groups, other.Run.Group)
		if !holds {
			j.Run.Group, holds = other.Run.Group, other.slot == hasSlot
		}
	}
	if len(groups) > 1 {
		s.shareSlot(j, func(other *liveJob) bool { return slices.Contains(groups, other.Run.Group) })
	}
}

// anotherUserWaits reports whether a job that went first would pass another user's.
func (s *Scheduler) anotherUserWaits(j *liveJob) bool {
	return len(s.where(func(other *liveJob) bool { return other.User != j.User && other.slot == wantsSlot })) > 0
}
