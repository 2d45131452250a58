package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// grantLifetime is how long a slot waits for the call's shell. If a permission
	// prompt takes longer, the call is paused at its start until its turn comes again.
	grantLifetime = 5 * time.Second
	// noticeableWait is the least wait or pause that the model is told of.
	noticeableWait = time.Second
)

// beginCall records a call that is about to run, and reports whether its hook now waits.
func (s *Scheduler) beginCall(current *session.Session, e HookRan, owner string, reply *protocol.Reply) (waits bool) {
	command := *e.Event.Command
	if earlier := current.Call(e.Event.Call); earlier != nil && earlier.Open() && earlier.Shell == 0 {
		if j := s.jobs[earlier.Job]; j != nil {
			// Two hook lines ran for one call. The first one's turn is the call's.
			return false
		}
		s.closeCall(earlier)
	}
	if current.Worktree != e.Job.Worktree || current.Branch != e.Job.Branch {
		current.Worktree, current.Branch, s.stateChanged = e.Job.Worktree, e.Job.Branch, true
	}
	if outer := s.jobs[current.Within]; outer != nil && outer.inQueue {
		command.Resource = ""
	}
	call := &session.Call{ID: e.Event.Call, Owner: owner, Command: command, Facts: e.Job, Past: e.Past, Hook: e.Hook, Began: s.now}
	call.IsHeavy = command.Resource != "" && s.isHeavy(command.Heavy, command.Resource, e.Past.History)
	call.NeedsTurn = call.IsHeavy
	current.Begin(call, s.now)
	s.emit(SampleSoon{})
	if !call.NeedsTurn || command.Background || command.Wait <= 0 || s.stopping || s.hasAllItsJobs(e.User) {
		return false
	}

	s.machine = e.Machine
	j := s.addSessionJob(current, call, job.Facts{}, proc.Process{})
	j.Run.NeedsTurn, j.Run.GiveUp = false, s.now.Add(command.Wait)
	for _, notice := range s.duplicateNotices(j) {
		reply.Messages = append(reply.Messages, "tollrun: "+notice)
	}
	s.waitForTurn(j)
	if j.admitted {
		return false
	}
	call.Began = time.Time{}
	j.caller, s.byClient[e.Client] = e.Client, j
	for _, line := range reply.Messages {
		s.addToNews(j, session.Item{Message: line})
	}
	j.userNotices = reply.Notices
	s.reply(e.Client, protocol.Reply{Event: protocol.EventWaiting, Job: new(s.view(j)), Notices: []string{s.waitingLine(j, s.waiter(j))}})
	return true
}

// isHeavy lets past runs outrank the text. Where the user fixed the capacity, a heavy text always takes a turn.
func (s *Scheduler) isHeavy(byText bool, resource string, past queue.History) bool {
	fixed := s.settings.Admission.Resources[resource].Capacity > 0
	return past.ProvedHeavy(s.settings.Pool) || byText && (fixed || !past.AlwaysSmall())
}

func (s *Scheduler) callOf(j *liveJob) *session.Call {
	if from := s.session(j.Session); from != nil {
		if i := slices.IndexFunc(from.Calls(), func(c *session.Call) bool { return c.Job == j.ID }); i >= 0 {
			return from.Calls()[i]
		}
	}
	return nil
}

// grant lets a hook go. The slot is kept for the shell that the harness is about to start.
func (s *Scheduler) grant(j *liveJob) {
	j.claimBy, j.granted = s.now.Add(grantLifetime), s.now
	if call := s.callOf(j); call != nil {
		call.Began = s.now
	}
	s.countWait(j)
	s.emit(SampleSoon{})
	if j.caller == 0 {
		return
	}
	turn := &protocol.Turn{}
	if j.Waited >= noticeableWait {
		turn.Message = fmt.Sprintf("tollrun: this command waited %s for its turn, %s. The command itself was not slow.", display.Duration(j.Waited), j.waitCause())
	}
	s.answerCaller(j, protocol.Reply{Event: protocol.EventAdmitted, Job: new(j.View()), Turn: turn, Notices: j.userNotices})
}

func (j *liveJob) waitCause() string {
	if j.behind == "" {
		return "because " + j.WaitedFor
	}
	return "behind " + j.behind
}

// claim gives a grant to the process that the harness started for it.
func (s *Scheduler) claim(j *liveJob, main proc.Process) {
	j.Run.Main, j.PID, j.claimBy = main, main.PID, time.Time{}
}

// lapse frees the slot of a call that has not started, as when a permission prompt is open.
func (s *Scheduler) lapse(j *liveJob) {
	s.places.put(j.placeKey(), j.Run.Since, s.now, placeLifetime)
	s.forget(j)
}

// withdraw takes a call out of the queue that will never start. It leaves no record.
func (s *Scheduler) withdraw(j *liveJob) {
	if call := s.callOf(j); call != nil {
		s.closeCall(call)
	}
	if j.caller != 0 {
		j.Life.Stop(s.now, job.Cause{Outcome: protocol.GaveUp, Explanation: "did not run: its harness stopped waiting for it"})
		s.answerCaller(j, s.didNotRun(j))
	}
	s.forget(j)
}

// didNotRun is the last reply to a caller whose job ended before its start.
func (s *Scheduler) didNotRun(j *liveJob) protocol.Reply {
	if call := s.callOf(j); call != nil {
		s.closeCall(call)
	}
	reply := WrapperReply(protocol.EventReturn, &j.Record)
	reply.Turn = &protocol.Turn{Message: "tollrun: this command " + reply.Job.Explanation + "."}
	return reply
}

func (s *Scheduler) closeCall(call *session.Call) {
	if call.Open() {
		call.Returned = s.now
	}
}

// endCall takes in the hook after a call. Exit is its status, if the harness told it.
func (s *Scheduler) endCall(call *session.Call, exit *int) {
	if call == nil || !call.Open() {
		return
	}
	s.closeCall(call)
	j := s.jobs[call.Job]
	if j == nil || j.Run.Main == (proc.Process{}) {
		// Unless it goes on in the background, it was too short to be seen, and no later process is its shell.
		call.NeedsTurn = j == nil && call.NeedsTurn && (call.Background || exit == nil)
	}
	if j == nil || j.waits() && !j.hasTree {
		return
	}
	j.returned, j.callsExit = true, exit
	if j.Run.Main == (proc.Process{}) {
		s.finishUnseen(j)
		return
	}
	j.takeCallsExit()
	if j.Kind == protocol.Call && exit == nil && !j.Life.MainEnded && j.Life.State != protocol.Reaped {
		j.Run.Background = true
	}
	j.Life.Yield(s.now, callReturned)
	if notice := heapNotice(&j.Record); notice != "" {
		s.notifyModel(j, notice)
	}
	s.advance(j, false)
}

// takeCallsExit stops waiting for the hook after the call, once that has run and the job has started.
func (j *liveJob) takeCallsExit() {
	if !j.returned || j.Life.State == protocol.Queued {
		return
	}
	if j.callsExit != nil {
		j.Life.Report(job.Exit{Code: *j.callsExit})
	}
	j.Life.Reporter = false
}

// finishUnseen ends a check that was over before it could be given a tree.
func (s *Scheduler) finishUnseen(j *liveJob) {
	j.Started, j.Life.Unattended, j.claimBy, j.reportBy = j.granted, "", time.Time{}, s.now.Add(hookPatience)
	j.Life.Start(j.granted)
	j.takeCallsExit()
	j.Life.Reap(s.now, nil)
	s.advance(j, false)
}

// endTurnOf closes the calls that never got their hook afterwards, as when a prompt was refused.
func (s *Scheduler) endTurnOf(current *session.Session, owner string) {
	for _, call := range current.Calls() {
		j := s.jobs[call.Job]
		if call.Owner != owner || j != nil && j.waits() && !j.hasTree { // a subagent's hook may still wait
			continue
		}
		s.closeCall(call)
		if j != nil && j.Run.Main == (proc.Process{}) {
			s.forget(j)
		} else if j != nil && j.Kind == protocol.Call && j.Life.Active() && !j.Life.MainEnded {
			j.Run.Background = true // Codex runs no hook when it leaves a server running
			j.Life.Yield(s.now, "its conversation's turn ended")
		}
	}
}
