package scheduler

import (
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// pruneEvery is how many jobs complete between two prunings of the history.
	pruneEvery = 256
	// hookPatience is how long a reaped job waits for the hook after its call, which may know the exit status.
	hookPatience = 3 * time.Second
	// killPatience is how long after SIGKILL a tree counts as stuck.
	killPatience = 10 * time.Second
	// pruningTime is how long the memory of a branch that was killed may take to be free.
	pruningTime = time.Second
	// largeCall is the peak from which the history keeps a call or a helper.
	largeCall = 128 << 20
)

// advance acts on a change in a job's life. Durable says that a crash must not undo the change.
func (s *Scheduler) advance(j *liveJob, durable bool) {
	if s.jobs[j.ID] != j {
		return
	}
	j.Life.Complete(s.now)
	if j.Life.State == protocol.Completed {
		s.finish(j)
		return
	}
	if durable {
		s.save(j)
	}
	s.notify(j)
	if j.Life.State != protocol.Queued && !j.needsSlot() {
		s.endTurn(j)
	}
}

// requestStop ends a job for a cause, and the jobs that it started. The first cause stands.
func (s *Scheduler) requestStop(j *liveJob, cause job.Cause) {
	switch {
	case j.Life.State == protocol.Reaped:
		s.abandon(j, "it was cancelled") // nothing is left to stop, only an exit status to wait for
		return
	case j.Life.State == protocol.CancelRequested && cause.Runaway && !j.Life.Cause.Runaway: // it runs away within its grace
		first := *j.Life.Cause
		first.Runaway = true
		j.Life.Cause = &first
		s.stopTree(j)
		return
	case !j.Life.Active() && j.Life.State != protocol.Queued:
		return
	}
	if call := s.callOf(j); call != nil && j.phase == starting && cause.Outcome == protocol.Cancelled {
		cause.Explanation = strings.Replace(cause.Explanation, cancelledInQueue, "was cancelled at its start", 1)
		call.Cancelled = &cause // its hook has let it go, so it is ended when it turns up
	}
	running := j.Life.Active()
	j.Life.Stop(s.now, cause)
	s.addStopToNews(j)
	if running {
		s.save(j)
		s.stopTree(j)
	}
	s.advance(j, false)
	for _, child := range s.where(func(child *liveJob) bool { return child.Parent == j.ID && child.Log == "" }) {
		s.requestStop(child, job.Cause{Outcome: cause.Outcome, Explanation: "was stopped with job " + j.ID + ", which " + cause.Explanation})
	}
}

// stopTree spares the grace where every moment costs memory, processes or disk.
// A git job always gets it, since SIGKILL would leave its locks behind.
func (s *Scheduler) stopTree(j *liveJob) {
	grace := time.Duration(s.settings.Jobs.Grace)
	if j.Life.Cause.Runaway && j.Git == nil {
		grace = 0
	}
	if j.waits() {
		s.releaseSlot(j)
	}
	j.goneBy = s.now.Add(grace + killPatience)
	s.emit(StopTree{j.ID, grace})
	s.thaw(j)
}

// stopRunaway ends a job, or inside a shared server only the part that ran away.
func (s *Scheduler) stopRunaway(j *liveJob, took Excess, cause job.Cause) {
	switch {
	case j.Kind != protocol.Shared || j.isIdleBuildDaemon():
		s.requestStop(j, cause)
	case !j.sparing && s.now.Sub(j.pruned) >= pruningTime:
		j.pruned, j.sparing = s.now, true
		s.emit(StopBranch{j.ID, took, cause})
	}
}

// interruptFrozen ends a frozen job that its harness timed out or interrupted.
// A frozen process cannot handle a signal, and must not carry on as if it had a turn.
func (s *Scheduler) interruptFrozen(j *liveJob) {
	s.requestStop(j, interruptCause(j, j.frozenSince(s.now)))
}

// abandon stops waiting for an exit status.
func (s *Scheduler) abandon(j *liveJob, reason string) {
	queued := j.Life.State == protocol.Queued
	j.Life.Abandon(s.now, reason)
	if queued {
		s.addStopToNews(j)
	}
	s.advance(j, true)
}

// markStuck keeps a job that will not die from holding its slot and its clients.
func (s *Scheduler) markStuck(j *liveJob) {
	j.phase = stuck
	j.goneBy = time.Time{}
	j.Note("it " + stuckNote(j))
	s.advance(j, true)
	s.releaseSlot(j)
	for _, w := range j.watchers {
		s.refuse(w.client, protocol.CodeFault, "job "+j.ID+" "+stuckNote(j))
	}
	j.watchers = nil
}

// finishUnseen ends a check that was over before it could be given a tree.
func (s *Scheduler) finishUnseen(j *liveJob) {
	j.Started = j.granted
	j.claimBy = time.Time{}
	j.reportBy = s.now.Add(hookPatience)
	j.Life.Unattended = ""
	j.Life.Start(j.granted)
	j.takeCallsExit()
	j.Life.Reap(s.now, nil)
	s.advance(j, false)
}

func (s *Scheduler) finish(j *liveJob) {
	j.Ended = s.now
	j.Memory, j.Swapped = 0, 0
	j.Ports = nil
	if j.Started.IsZero() && j.WaitedFor != "" {
		j.Waited = s.now.Sub(j.Created)
	}
	j.settlePeak()
	switch outcome := j.Life.Outcome(); {
	case outcome == protocol.Lost || outcome == protocol.Ended:
		j.Explanation = unknownStatus(&j.Record)
	case outcome == protocol.Exited && j.Life.Exit.Code == 0:
		s.stateChanged = s.news.Outdate(j.ID) || s.stateChanged
	}
	if j.worthKeeping() {
		s.save(j)
		j.stored = false // the row stays
		s.emit(JobCompleted{j.Clone()})
	}
	s.notify(j)
	if j.caller != nil {
		s.answerCaller(j, s.didNotRun(j))
	}
	s.learnFromProgram(j)
	s.learnFromJob(j)
	s.forget(j)
	s.completed++
	if s.completed%min(pruneEvery, int(s.settings.Jobs.History)) == 0 {
		s.emit(PruneHistory{int(s.settings.Jobs.History)})
	}
}

func (j *liveJob) worthKeeping() bool {
	ordinary := j.Kind == protocol.Call || j.Kind == protocol.Helper || j.Kind == protocol.Shared
	return !ordinary || len(j.Decisions) > 0 || j.PeakMemory >= largeCall || j.Waited > 0 || j.Life.Cause != nil
}

// didNotRun is the last reply to a caller whose job ended before its start.
func (s *Scheduler) didNotRun(j *liveJob) protocol.Reply {
	if call := s.callOf(j); call != nil {
		call.Close(s.now)
	}
	reply := WrapperReply(protocol.EventReturn, &j.Record)
	reply.Turn = &protocol.Turn{Message: "tollrun: this command " + reply.Job.Explanation + "."}
	return reply
}

// withdraw takes a call out of the queue that will never start. It leaves no record.
func (s *Scheduler) withdraw(j *liveJob) {
	if call := s.callOf(j); call != nil {
		call.Close(s.now)
	}
	if j.caller != nil {
		j.Life.Stop(s.now, job.Cause{Outcome: protocol.GaveUp, Explanation: "did not run: its harness stopped waiting for it"})
		s.answerCaller(j, s.didNotRun(j))
	}
	s.forget(j)
}

// forget drops a job, and its row unless that has become history.
func (s *Scheduler) forget(j *liveJob) {
	delete(s.jobs, j.ID)
	s.started = slices.DeleteFunc(s.started, func(other *liveJob) bool { return other == j })
	if s.byMain[j.Run.Main] == j {
		delete(s.byMain, j.Run.Main)
	}
	if j.stored {
		s.emit(DeleteJob{j.ID})
	}
	if j.phase == prepared || j.phase == starting {
		s.emit(DropTree{j.ID})
	}
	for _, w := range j.watchers {
		s.reply(w.client, protocol.Reply{Job: j.Detail()})
	}
	s.releaseSlot(j)
}
