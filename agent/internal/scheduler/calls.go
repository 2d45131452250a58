package scheduler

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// beginCall records a call that is about to run, and reports whether its hook now waits.
func (s *Scheduler) beginCall(current *session.Session, call *session.Call, client Client, reply *protocol.Reply) (waits bool) {
	if earlier := current.Call(call.ID); earlier != nil && earlier.Open() && earlier.Shell == 0 {
		if j := s.jobs[earlier.Job]; j != nil {
			// Two hook lines ran for one call. The first one's turn is the call's.
			return false
		}
		earlier.Close(s.now)
	}
	if current.Worktree != call.Facts.Worktree || current.Branch != call.Facts.Branch {
		current.Worktree, current.Branch = call.Facts.Worktree, call.Facts.Branch
		s.stateChanged = true
	}
	if outer := s.jobs[current.Within]; outer != nil && outer.inQueue() {
		call.Resource = ""
	}
	// Under a fixed capacity every check counts, however little of it runs.
	byText := call.Heavy || call.Narrow && s.settings.Fixed(call.Resource)
	call.IsHeavy = call.Resource != "" && s.isHeavy(byText, call.Resource, call.Past)
	call.NeedsTurn = call.IsHeavy
	if call.Narrow && !call.IsHeavy {
		call.Resource = "" // the programs inside it are as narrow
	}
	current.Begin(call, s.now)
	s.emit(SampleSoon{})
	if !call.NeedsTurn || call.Background || call.Wait <= 0 || s.holdsUpGrant(current, call) || s.stopping || s.hasAllItsJobs(current.User) {
		return false
	}

	j := s.addSessionJob(current, call, job.Facts{}, proc.Process{})
	j.Run.NeedsTurn = false
	j.Run.GiveUp = s.now.Add(call.Wait)
	duplicates := s.duplicateNotices(j)
	s.queueAtStart(j)
	if !j.waits() {
		for _, notice := range duplicates {
			reply.Messages = append(reply.Messages, "tollrun: "+notice)
		}
		return false
	}
	call.Began = time.Time{}
	j.caller = &caller{client: client, notices: reply.Notices}
	s.byClient[client] = j
	for _, notice := range duplicates {
		s.informModel(j, notice)
	}
	s.reply(client, protocol.Reply{Event: protocol.EventWaiting, Job: new(s.view(j)), Notices: []string{s.waitingLine(j, s.waiter(j))}})
	return true
}

// endCall takes in the hook after a call. Exit is its status, if the harness told it.
func (s *Scheduler) endCall(call *session.Call, exit *int) {
	if call == nil || !call.Open() {
		return
	}
	call.Close(s.now)
	j := s.jobs[call.Job]
	if j == nil || j.awaitsShell() {
		// Unless it goes on in the background, it was too short to be seen, and no later process is its shell.
		call.NeedsTurn = j == nil && call.NeedsTurn && (call.Background || exit == nil)
	}
	if j == nil || j.waits() && !j.hasTree() {
		return
	}
	j.returned = &callEnd{exit}
	if j.awaitsShell() {
		s.finishUnseen(j)
		return
	}
	j.takeCallsExit()
	if j.Kind == protocol.Call && exit == nil && !j.Life.MainEnded && j.Life.State != protocol.Reaped {
		j.Run.Background = true
	}
	j.Life.Yield(s.now, callReturned)
	if notice := s.memoryNotice(j); notice != "" {
		s.warnModel(j, notice)
	}
	s.advance(j, false)
}

// closeCalls ends those that never got their hook afterwards, as when a prompt was refused.
func (s *Scheduler) closeCalls(current *session.Session, owner string) {
	for _, call := range current.Calls() {
		j := s.jobs[call.Job]
		if call.Owner != owner || j != nil && j.waits() && !j.hasTree() { // a subagent's hook may still wait
			continue
		}
		call.Close(s.now)
		if j != nil && j.awaitsShell() {
			s.forget(j)
		} else if j != nil && j.Kind == protocol.Call && j.Life.Active() && !j.Life.MainEnded {
			j.Run.Background = true // Codex runs no hook when it leaves a server running
			j.Life.Yield(s.now, "its conversation's turn ended")
		}
	}
}
