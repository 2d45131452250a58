package scheduler

import (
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

// enterSession finds or begins the session of a hook.
func (s *Scheduler) enterSession(harness session.Harness, event protocol.HookEvent, userName string) *session.Session {
	if harness.Process == (proc.Process{}) {
		return nil
	}
	current := s.sessionOf(harness.Process)
	if current == nil {
		current = &session.Session{
			ID: s.newID(), Harness: harness, Boot: s.options.Boot, Name: display.Cut(event.Adapter, job.MaxName), UserName: userName, Started: s.now,
		}
		s.sessions = append(s.sessions, current)
	}
	var variables []string
	if event.Harness != nil {
		variables = event.Harness.Variables
	}
	if current.Join(display.Cut(event.Owner(), job.MaxName), variables) && current.OwnsChildren {
		s.stateChanged = true
		s.reclaim(current)
	}
	return current
}

// ownChildren is for a hook line that asks for a session. It returns what the user should know.
func (s *Scheduler) ownChildren(current *session.Session, event protocol.HookEvent, within []Enclosing) (notices []string) {
	if !s.settings.Sessions.Enabled {
		if event.Moment == protocol.SessionStart {
			notices = append(notices, "sessions.enabled is false, so what agents start has no owner and no limits")
		}
		return notices
	}
	if !current.OwnsChildren {
		current.OwnsChildren = true
		current.Project = display.Cut(event.Harness.Project, job.MaxPath)
		s.placeInnerHarness(current, within)
		s.reclaim(current)
		notices = s.keptNotices(current.User)
		s.stateChanged = true
		s.emit(SampleSoon{})
	}
	if event.Moment != protocol.SessionEnd {
		notices = append(notices, s.harnessNotices(current)...)
	}
	return notices
}

// reclaim gives a conversation that has come back in a new process the jobs that it left.
func (s *Scheduler) reclaim(current *session.Session) {
	// A harness that names no conversation cannot be told from another of its kind.
	if current.Owner() == current.Name {
		return
	}
	for _, j := range s.where(func(j *liveJob) bool { return j.Orphan && j.User == current.User && j.Owner == current.Owner() }) {
		j.Session = current.ID
		j.Orphan = false
		j.cleaned = time.Time{}
		s.advance(j, true)
	}
}

// placeInnerHarness deals with a harness that a job started. A session's job has
// let it go, so its checks take their own turns and that job needs no slot for
// them. A wrapper's job keeps it, and covers its checks as it does nested wrappers.
func (s *Scheduler) placeInnerHarness(inner *session.Session, within []Enclosing) {
	for _, each := range within {
		switch outer := s.jobs[each.ID]; {
		case outer == nil:
		case outer.Life.Unwrapped:
			outer.Run.Past = job.Past{}
			outer.Run.Limits.Idle = 0 // to wait for the harness is no hang
			s.takeNoTurns(outer)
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
	ended.Ended = s.now
	ended.Memory = 0
	s.stateChanged = s.stateChanged || ended.OwnsChildren
	for _, call := range ended.Calls() {
		call.Close(s.now)
	}
	for _, j := range s.where(func(j *liveJob) bool { return j.Session == ended.ID }) {
		j.Orphan = true
		j.Kept = j.Kept || j.Log != ""
		if j.awaitsShell() {
			s.withdraw(j)
			continue
		}
		if j.Life.Unwrapped {
			j.Life.Reporter = false
		}
		j.Life.Yield(s.now, "its harness ended")
		s.advance(j, j.stored)
	}
	// The conversation may have been resumed before its old harness was gone.
	for _, other := range s.sessions {
		if other.Alive() && other.OwnsChildren {
			s.reclaim(other)
		}
	}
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
	limit := s.settings.Sessions.HarnessMemory.Of(s.settings.Memory)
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
	large := min(4<<30, s.settings.Memory/4)
	if limit := s.settings.Sessions.HarnessMemory.Of(s.settings.Memory); limit > 0 {
		large = min(large, limit*3/4)
	}
	if current.Memory < large || current.Memory <= current.ReportedMemory*3/2 {
		return nil
	}
	current.ReportedMemory = current.Memory
	s.stateChanged = true
	return []string{fmt.Sprintf("%s itself (pid %d) uses %s of memory; restarting it frees that. tollrun ends a harness only past sessions.harness_memory",
		current.Name, current.Process.PID, display.Size(current.Memory))}
}
