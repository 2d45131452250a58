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

const (
	// MaxSessions bounds the harnesses of one account. The daemon holds a descriptor for each.
	MaxSessions = 1000
	// afterlife is how long a dead harness's session waits for the last of its processes to be found.
	afterlife = 2 * time.Second
)

func (s *Scheduler) session(id string) *session.Session {
	if i := slices.IndexFunc(s.sessions, func(each *session.Session) bool { return each.ID == id }); i >= 0 {
		return s.sessions[i]
	}
	return nil
}

func (s *Scheduler) sessionOf(harness proc.Process) *session.Session {
	if i := slices.IndexFunc(s.sessions, func(each *session.Session) bool { return each.Process == harness }); i >= 0 {
		return s.sessions[i]
	}
	return nil
}

// enterSession finds or begins the session of a hook, and adds what its user should know.
func (s *Scheduler) enterSession(e HookRan, owner string, reply *protocol.Reply) *session.Session {
	if e.Harness.Process == (proc.Process{}) {
		return nil
	}
	current := s.sessionOf(e.Harness.Process)
	if current == nil {
		current = &session.Session{
			ID: s.newID(), Harness: e.Harness, Boot: s.options.Boot, Name: display.Cut(e.Event.Adapter, job.MaxName), UserName: e.UserName, Started: s.now,
		}
		s.sessions = append(s.sessions, current)
	}
	asked := e.Event.Harness
	switch {
	case asked == nil:
		current.Join(owner, nil)
		return current
	case !s.settings.Sessions.Enabled:
		if e.Event.Moment == protocol.SessionStart {
			reply.Notices = append(reply.Notices, "sessions.enabled is false, so only the checks that the hook can rewrite queue and get limits; other commands get none")
		}
		return current
	case !current.OwnsChildren:
		current.OwnsChildren, current.Project = true, display.Cut(asked.Project, job.MaxPath)
		s.placeInnerHarness(current, e.Within)
		reply.Notices = append(reply.Notices, s.keptNotices(e.User)...)
		s.stateChanged = true
		s.emit(SampleSoon{})
	}
	if current.Join(owner, asked.Variables) {
		s.stateChanged = true
	}
	if e.Event.Moment != protocol.SessionEnd {
		reply.Notices = append(reply.Notices, s.harnessNotices(current)...)
	}
	return current
}

// placeInnerHarness deals with a harness that a job started. A session's job has
// let it go, so its checks take their own turns and that job needs no slot for
// them. A wrapper's job keeps it, and covers its checks as it does nested wrappers.
func (s *Scheduler) placeInnerHarness(inner *session.Session, within []Enclosing) {
	for _, each := range within {
		switch outer := s.jobs[each.ID]; {
		case outer == nil:
		case outer.Life.Unwrapped:
			s.takesNoTurn(outer)
		case inner.Within == "":
			inner.Within = outer.ID
		}
	}
}

// HarnessEnded says that a harness is gone. Its jobs are orphans from now on.
type HarnessEnded struct{ Process proc.Process }

func (e HarnessEnded) apply(s *Scheduler) {
	ended := s.sessionOf(e.Process)
	if ended == nil || !ended.Alive() {
		return
	}
	ended.Ended, ended.Memory = s.now, 0
	s.stateChanged = s.stateChanged || ended.OwnsChildren
	for _, call := range ended.Calls() {
		s.closeCall(call)
	}
	for _, j := range s.where(func(j *liveJob) bool { return j.Session == ended.ID }) {
		j.Orphan, j.Kept = true, j.Kept || j.Log != ""
		if j.Life.Unwrapped && j.Run.Main == (proc.Process{}) {
			s.withdraw(j)
			continue
		}
		if j.Life.Unwrapped {
			j.Life.Reporter = false
		}
		j.Life.Yield(s.now, "its harness ended")
		s.advance(j, j.saved)
	}
	s.forgetSessions()
}

func forgetAt(each *session.Session) time.Time {
	if each.Alive() || !each.OwnsChildren {
		return each.Ended
	}
	return each.Ended.Add(afterlife)
}

// forgetSessions drops the dead sessions that have no job left.
func (s *Scheduler) forgetSessions() {
	s.sessions = slices.DeleteFunc(s.sessions, func(each *session.Session) bool {
		if each.Alive() || s.now.Before(forgetAt(each)) || len(s.where(func(j *liveJob) bool { return j.Session == each.ID })) > 0 {
			return false
		}
		s.stateChanged = s.stateChanged || each.OwnsChildren
		s.emit(SessionEnded{})
		return true
	})
}

func (s *Scheduler) observeHarnesses(memory map[string]int64) {
	limit := s.settings.Sessions.HarnessMemory.Of(s.machine.Total)
	for _, each := range s.sessions {
		before := each.Memory
		each.Memory = memory[each.ID]
		if each.Alive() && limit > 0 && each.Memory > limit && before <= limit {
			s.emit(StopHarness{each.Process, each.Memory})
		}
	}
}

// harnessNotices tells the user of a harness that has grown large, and again each time it has grown by half.
func (s *Scheduler) harnessNotices(current *session.Session) []string {
	large := min(4<<30, s.settings.Pool/3)
	if limit := s.settings.Sessions.HarnessMemory.Of(s.machine.Total); limit > 0 {
		large = min(large, limit*3/4)
	}
	if current.Memory < large || current.Memory <= current.ReportedMemory*3/2 {
		return nil
	}
	current.ReportedMemory, s.stateChanged = current.Memory, true
	return []string{fmt.Sprintf("%s itself (pid %d) uses %s of memory; restarting it frees that. tollrun ends a harness only past sessions.harness_memory",
		current.Name, current.Process.PID, display.Size(current.Memory))}
}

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
	if from == nil || s.stopping || s.hasAllItsJobs(from.User) {
		return
	}
	for _, j := range s.jobs {
		if e.Leftover && j.Run.Main == e.Process { // reported again while its tree is made
			return
		}
	}
	call, sure := e.call(from)
	if !e.Leftover && call != nil && call.Guessed {
		s.undoGuess(call)
	}
	if !e.Leftover && call != nil && call.Shell == 0 {
		call.Shell, call.Guessed = e.Process.PID, !sure
	}
	var j *liveJob
	if call != nil {
		j = s.jobs[call.Job]
	}
	switch {
	case j != nil && j.Run.Main == (proc.Process{}) && j.admitted:
		s.claim(j, e.Process)
	case j != nil && j.Run.Main != (proc.Process{}) && (j.Life.Active() || j.Life.State == protocol.Queued):
		s.emit(AddToTree{j.ID, e.Process})
		return
	default:
		j = s.addSessionJob(from, call, e.Facts, e.Process)
		if call == nil && !e.Leftover {
			j.Kind = protocol.Helper
		}
		j.onTrial = !e.Leftover && s.needsTrial(call)
	}
	j.admitted, j.Run.Leftover = true, e.Leftover
	if call != nil {
		call.NeedsTurn = false // the job has taken that over
		j.Run.CallLeader = call.Shell
	}
	if e.Leftover {
		j.Life.Reporter, j.Run.Background = false, true
		j.Life.Yield(s.now, "its call left it running")
	} else if call != nil && !call.Open() {
		j.Life.Yield(s.now, callReturned)
	}
	s.emit(StartTree{s.treeSpec(j)})
}

// undoGuess makes a helper of the process that was wrongly taken for a call's shell.
func (s *Scheduler) undoGuess(call *session.Call) {
	if j := s.jobs[call.Job]; j != nil {
		j.Kind, j.Deadline, j.Run.Limits.Deadline, j.Life.Reporter = protocol.Helper, time.Time{}, 0, false
		j.Run.Call = ""
		s.takesNoTurn(j)
		s.advance(j, j.saved)
	}
	call.Job, call.Shell, call.Guessed, call.NeedsTurn = "", 0, false, call.IsHeavy
}

func (s *Scheduler) takesNoTurn(j *liveJob) {
	j.Run.Past, j.Run.TurnsIn, j.Run.NeedsTurn = job.Past{}, "", false
	s.endTurn(j)
	s.endPause(j)
	s.releaseSlot(j)
}

// addSessionJob makes a job of kind call, or of the kind that the call's command asks for.
func (s *Scheduler) addSessionJob(from *session.Session, call *session.Call, facts job.Facts, main proc.Process) *liveJob {
	r := job.Record{Facts: facts, Run: job.Run{Main: main, Limits: s.settings.PoolLimits()}}
	r.Kind, r.Owner, r.ProjectRoot = protocol.Call, from.Owner(), cmp.Or(r.ProjectRoot, from.Project)
	r.Worktree, r.Branch = cmp.Or(r.Worktree, from.Worktree), cmp.Or(r.Branch, from.Branch)
	if call != nil {
		r.Facts = call.Facts
		r.Kind, r.Owner = protocol.Call, call.Owner
		r.Run.Call, r.Run.Past, r.Run.Detaches, r.Run.Background = call.ID, call.Past, call.Detaches, call.Background
		r.Run.TurnsIn, r.Run.NeedsTurn, r.Run.ProjectLimits = call.Resource, call.NeedsTurn, job.ProjectLimits(call.Limits)
		if call.NeedsTurn {
			r.Kind, r.Resource = protocol.Admitted, call.Resource
			r.Run.Limits = s.settings.CallLimits(call.Resource, call.Limits, call.Heavy)
		} else if call.GitDir != "" {
			r.Kind, r.Git = protocol.Owned, &job.Git{Dir: call.GitDir}
			r.Run.Limits = s.settings.CallLimits("", call.GitLimits, true)
		}
	}
	r.User, r.UserName, r.Session, r.Orphan, r.Parent = from.User, from.UserName, from.ID, !from.Alive(), from.Within
	r.Run.Limits.Processes = from.MaxProcesses
	j := s.add(r, call != nil && call.Open() && !call.Background)
	j.Life.Unwrapped = true
	if call != nil {
		call.Job = j.ID
	}
	for _, notice := range s.chooseCores(j) {
		s.notifyModel(j, notice)
	}
	return j
}

// sessionTreeStarted adopts the jobs that the call's wrappers submitted before it was found, and takes its turn if it needs one.
func (s *Scheduler) sessionTreeStarted(j *liveJob) {
	for _, child := range s.jobs {
		if child.Parent == "" && slices.Contains(child.ancestors, j.Run.Main) {
			child.Parent = j.ID
		}
	}
	switch call := s.callOf(j); {
	case call != nil && call.Cancelled != nil:
		s.requestStop(j, *call.Cancelled)
	case j.inQueue:
		// With one slot, a wrapper inside the check would wait for the check.
		s.shareSlot(j, func(other *liveJob) bool { return other.Parent == j.ID })
		s.dispatch()
	case j.Run.NeedsTurn:
		s.queueRunning(j)
	}
}
