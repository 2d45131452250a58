package scheduler

import (
	"cmp"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const callReturned = "the tool call returned"

// Found is a process tree of a session that no job holds yet.
type Found struct {
	Session string
	Process proc.Process
	Child   session.Child
	// Leftover is true if the harness is not its parent: a call left it behind.
	Leftover    bool
	UnixSession int
	// Facts describe the process itself. A call's own description is better, where it has one.
	Facts job.Facts
}

func (e Found) call(from *session.Session) (_ *session.Call, sure bool) {
	if e.Leftover {
		return from.CallOfLeftover(e.Child, e.UnixSession), true
	}
	return from.CallOfShell(e.Child)
}

// Expects reports whether a process is to become a job at once, because its call is heavy or has git budgets.
func (s *Scheduler) Expects(found Found) bool {
	from := s.session(found.Session)
	if from == nil {
		return false
	}
	call, sure := found.call(from)
	return call != nil && sure && (call.NeedsTurn || call.GitDir != "")
}

func (e Found) apply(s *Scheduler) {
	from := s.session(e.Session)
	// A leftover is reported again while its tree is made.
	if from == nil || s.stopping || e.Leftover && s.byMain[e.Process] != nil || s.hasAllItsJobs(from.User) {
		return
	}
	call, sure := e.call(from)
	if !e.Leftover && call != nil && call.Guessed {
		s.undoGuess(call)
	}
	if !e.Leftover && call != nil && call.Shell == 0 {
		call.Shell = e.Process.PID
		call.Guessed = !sure
	}
	var j *liveJob
	if call != nil {
		j = s.jobs[call.Job]
	}
	switch {
	case j != nil && j.awaitsShell() && j.slot == hasSlot:
		s.setMain(j, e.Process)
		j.claimBy = time.Time{}
	case j != nil && !j.awaitsShell() && (j.Life.Active() || j.Life.State == protocol.Queued):
		s.emit(AddToTree{j.ID, e.Process})
		return
	default:
		j = s.addSessionJob(from, call, e.Facts, e.Process)
		if call == nil && !e.Leftover {
			j.Kind = protocol.Helper
		}
		if unannounced := from.Hookless; unannounced != nil { // any child may be a call, and start a heavy program
			j.Kind = protocol.Call
			j.Run.TurnsIn = unannounced.Resource
			j.Run.ProjectLimits = job.ProjectLimits(unannounced.Limits)
		}
	}
	j.Run.Leftover = e.Leftover
	if call != nil {
		call.NeedsTurn = false // the job has taken that over
		j.Run.CallLeader = call.Shell
	}
	if e.Leftover {
		j.Life.Reporter = false
		j.Run.Background = true
		j.Life.Yield(s.now, "its call left it running")
	} else if call != nil && !call.Open() {
		j.Life.Yield(s.now, callReturned)
	}
	s.startTree(j)
}

// undoGuess makes a helper of the process that was wrongly taken for a call's shell.
func (s *Scheduler) undoGuess(call *session.Call) {
	if j := s.jobs[call.Job]; j != nil {
		if j.inQueue() {
			s.keepPlace(j, j.slot == hasSlot)
		}
		j.Kind = protocol.Helper
		j.DropDeadline()
		j.Life.Reporter = false
		j.Run.Call = ""
		j.Run.Past = job.Past{}
		s.takeNoTurns(j)
		s.advance(j, j.stored)
	}
	call.Job = ""
	call.Shell = 0
	call.Guessed = false
	call.NeedsTurn = call.IsHeavy
}

// addSessionJob makes a job of kind call, or of the kind that the call's command asks for.
func (s *Scheduler) addSessionJob(from *session.Session, call *session.Call, facts job.Facts, main proc.Process) *liveJob {
	r := job.Record{Facts: facts, Run: job.Run{Limits: s.settings.PoolLimits()}}
	r.Kind = protocol.Call
	r.Owner = from.Owner()
	r.ProjectRoot = cmp.Or(r.ProjectRoot, from.Project)
	r.Worktree, r.Branch = cmp.Or(r.Worktree, from.Worktree), cmp.Or(r.Branch, from.Branch)
	if call != nil {
		r = s.recordOf(call)
	}
	r.User, r.UserName = from.User, from.UserName
	r.Session = from.ID
	r.Orphan = !from.Alive()
	r.Parent = from.Within
	r.Run.Main = main
	r.Run.Limits.Processes = from.MaxProcesses
	j := s.add(r, call != nil && call.Open() && !call.Background)
	j.Life.Unwrapped = true
	if call != nil {
		call.Job = j.ID
	}
	for _, notice := range s.chooseCores(j) {
		s.informModel(j, notice)
	}
	return j
}

func (s *Scheduler) recordOf(call *session.Call) job.Record {
	r := job.Record{Facts: call.Facts, Run: job.Run{
		Limits: s.settings.PoolLimits(), Call: call.ID, Subagent: call.Subagent, Past: call.Past, Detaches: call.Detaches, Background: call.Background,
		Steps: call.Steps, TurnsIn: call.Resource, NeedsTurn: call.NeedsTurn, ProjectLimits: job.ProjectLimits(call.Limits),
	}}
	r.Kind = protocol.Call
	r.Owner = call.Owner
	switch {
	case call.NeedsTurn:
		r.Kind = protocol.Admitted
		r.Resource = call.Resource
		r.Run.Limits = s.settings.CallLimits(call.Resource, call.Limits, call.Heavy)
	case call.GitDir != "":
		r.Kind = protocol.Owned
		r.Git = &job.Git{Dir: call.GitDir}
		r.Run.Limits = s.settings.CallLimits("", call.GitLimits, true)
	}
	return r
}
