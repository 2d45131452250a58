package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// pruneEvery is how many jobs complete between two prunings of the history.
	pruneEvery = 256
	// wrapperPatience is how long a reaped job waits for a wrapper that may be stopped.
	wrapperPatience = 30 * time.Second
	// hookPatience is how long it waits for the hook after its call, which may know the exit status.
	hookPatience = 3 * time.Second
	// killPatience is how long after SIGKILL a tree counts as stuck.
	killPatience = 10 * time.Second
	// largeCall is the peak from which the history keeps a call or a helper.
	largeCall = 128 << 20

	stuckNote = "cannot be killed: a process of it is stuck in the kernel, as on a dead mount, or belongs to another user. It has no slot any more, and tollrun keeps trying"
)

// TreeStarted says that a job's tree exists. A wrapper releases its command only after this.
type TreeStarted struct {
	ID          string
	Tree        string // what finds it again
	Containment string
	// Enforced is true if the kernel enforces its memory limit. Missing says why not.
	Enforced bool
	Missing  string
	Notes    []string
	// Packs and MaxGrowth are a git job's first measurement and its budget.
	Packs     job.Packs
	MaxGrowth int64
	Processes int // its limit
}

func (e TreeStarted) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || j.Life.State != protocol.Queued {
		return // it ended meanwhile, and DropTree is on its way
	}
	j.hasTree, s.started = true, append(s.started, j)
	j.Run.Tree, j.Run.Packs, j.Run.Limits.Processes = e.Tree, e.Packs, e.Processes
	j.Started, j.Containment, j.MemoryLimit, j.MemoryEnforced = s.now, e.Containment, j.Run.Limits.Memory, e.Enforced
	if j.Run.Limits.Deadline > 0 {
		j.Deadline = s.now.Add(j.Run.Limits.Deadline)
	}
	if j.Git != nil {
		j.Git.MaxGrowth = e.MaxGrowth
	}
	for _, note := range append(e.Notes, e.Missing) {
		if note != "" {
			j.Note(note)
		}
	}
	if w := j.wrapper; w != nil && !e.Enforced && e.Missing != "" && j.Run.Limits.MemoryFrom == "--memory" {
		w.notices = append(w.notices, fmt.Sprintf("the kernel does not enforce --memory for job %s, so it is sampled and can overshoot: %s", j.ID, e.Missing))
	}
	if j.inQueue && !j.Life.Unwrapped {
		s.countWait(j)
	}
	j.Life.Start(s.now)
	j.takeCallsExit()
	s.advance(j, true)
	if j.Kind == protocol.Adopted {
		s.answerCaller(j, protocol.Reply{Job: new(j.View())})
		s.countFetches(j, 0)
	}
	if j.Life.Unwrapped {
		s.sessionTreeStarted(j)
	}
	if j.heldEarly {
		HeldEarly{j.ID}.apply(s)
	}
}

// countWait ends a job's wait in the queue before its start.
func (s *Scheduler) countWait(j *liveJob) {
	waited := s.now.Sub(j.Created)
	if j.WaitedFor != "" {
		j.Waited = waited
	}
	s.emit(JobAdmitted{j.Resource, waited})
}

func (s *Scheduler) answerCaller(j *liveJob, reply protocol.Reply) {
	s.reply(j.caller, reply)
	delete(s.byClient, j.caller)
	j.caller = 0
}

// TreeFailed says that no tree could be made, most often because its process has ended.
type TreeFailed struct {
	ID     string
	Reason string
}

func (e TreeFailed) apply(s *Scheduler) {
	switch j := s.jobs[e.ID]; {
	case j == nil:
	case j.Kind == protocol.Adopted:
		s.answerCaller(j, protocol.Reply{Error: &protocol.Error{Code: protocol.CodeFault, Message: e.Reason}})
		s.forget(j)
	case j.Life.Unwrapped && j.inQueue:
		s.finishUnseen(j)
	case j.Life.Unwrapped:
		s.forget(j)
	default:
		s.requestStop(j, job.Cause{Outcome: protocol.GaveUp, Explanation: "did not run: " + e.Reason})
	}
}

// MainEnded says that a job's main process has ended.
type MainEnded struct {
	ID string
	// Frozen is true if it was, so that someone else must have ended it.
	Frozen bool
}

func (e MainEnded) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil {
		return
	}
	switch {
	case j.pause == nil, j.Life.MainEnded:
	case e.Frozen:
		s.interruptPaused(j)
	case j.pause.reason == forTurn && j.turn == nil: // it was over before the freeze
		s.endPause(j)
	}
	j.Life.EndMain()
	s.advance(j, false)
}

// TreeChanged brings what the runner found or did in a tree.
type TreeChanged struct {
	ID        string
	Tree      string
	Note      string
	Leftovers int // processes that outlived the main one
}

func (e TreeChanged) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil {
		return
	}
	j.Run.Tree = e.Tree
	if e.Note != "" {
		j.Note(e.Note)
	}
	if e.Leftovers > 0 {
		j.leftovers = e.Leftovers
		j.Life.Yield(s.now, "its main process left "+Processes(e.Leftovers)+" running")
	}
	s.advance(j, true)
}

// TreeEmptied says that a tree was verified empty and removed.
type TreeEmptied struct {
	ID   string
	CPU  time.Duration
	Peak int64 // the kernel's, with page cache
	// Shmem is what it leaves behind in tmpfs.
	Shmem int64
	Note  string
	// Frozen is true if processes of it were, so that someone else must have ended them.
	Frozen bool
	// Git is what a git job left in its repository.
	Git *RepositoryState
}

func (e TreeEmptied) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil {
		return
	}
	if e.Note != "" {
		j.Note(e.Note)
	}
	if e.Git != nil {
		j.observePacks(e.Git.Packs)
		j.Git.Locks, j.Git.TemporaryPacks = e.Git.Locks, e.Git.TemporaryPacks
	}
	if j.pause != nil && e.Frozen {
		s.interruptPaused(j)
	}
	s.endPause(j)
	j.CPUSeconds, j.Memory = max(j.CPUSeconds, e.CPU.Seconds()), 0
	j.usage.own, j.usage.shmem, j.usage.kernelPeak, j.allowance = 0, 0, e.Peak, 0
	j.goneBy, j.stuck = time.Time{}, false
	s.setLeftInTmpfs(s.leftInTmpfs + e.Shmem)
	j.Life.Reap(s.now, nil)
	j.reportBy = s.now.Add(wrapperPatience)
	if j.Life.Unwrapped {
		j.reportBy = s.now.Add(hookPatience)
	} else if j.Deadline.After(j.reportBy) {
		j.reportBy = j.Deadline
	}
	s.advance(j, false)
}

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
		s.releaseSlot(j)
	}
}

// needsSlot is true while the check that the slot was taken for may still run.
func (j *liveJob) needsSlot() bool {
	if j.turn != nil {
		return j.Life.State != protocol.Reaped
	}
	return j.Life.HoldsSlot()
}

func (s *Scheduler) save(j *liveJob) {
	j.saved = true
	s.emit(SaveJob{j.Clone()})
}

// requestStop ends a job for a cause, and the jobs that it started. The first cause stands.
func (s *Scheduler) requestStop(j *liveJob, cause job.Cause) {
	switch {
	case j.Life.State == protocol.Reaped:
		s.abandon(j, "it was cancelled") // nothing is left to stop, only an exit status to wait for
		return
	case !j.Life.Active() && j.Life.State != protocol.Queued:
		return
	}
	if call := s.callOf(j); call != nil && j.admitted && !j.hasTree && cause.Outcome == protocol.Cancelled {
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
	s.endPause(j)
	j.goneBy = s.now.Add(grace + killPatience)
	s.emit(StopTree{j.ID, grace})
}

// markStuck keeps a job that will not die from holding its slot and its clients.
func (s *Scheduler) markStuck(j *liveJob) {
	j.stuck, j.goneBy = true, time.Time{}
	j.Note("it " + stuckNote)
	s.advance(j, true)
	s.releaseSlot(j)
	for _, client := range j.watchers {
		s.refuse(client, protocol.CodeFault, "job "+j.ID+" "+stuckNote)
	}
	j.watchers = nil
}

func (s *Scheduler) finish(j *liveJob) {
	j.Ended, j.Memory = s.now, 0
	if j.Started.IsZero() && j.WaitedFor != "" {
		j.Waited = s.now.Sub(j.Created)
	}
	j.settlePeak()
	if outcome := j.Life.Outcome(); outcome == protocol.Lost || outcome == protocol.Ended {
		j.Explanation = unknownStatus(&j.Record)
	}
	if j.worthKeeping() {
		s.save(j)
		j.saved = false // the row stays
		s.emit(JobCompleted{j.Clone()})
	}
	s.notify(j)
	if j.caller != 0 {
		s.answerCaller(j, s.didNotRun(j))
	}
	s.endTurn(j)
	s.learnFromJob(j)
	s.forget(j)
	s.completed++
	if s.completed%min(pruneEvery, int(s.settings.Jobs.History)) == 0 {
		s.emit(PruneHistory{int(s.settings.Jobs.History)})
	}
}

func (j *liveJob) worthKeeping() bool {
	ordinary := j.Kind == protocol.Call || j.Kind == protocol.Helper
	return !ordinary || j.PeakMemory >= largeCall || j.Waited > 0 || j.Life.Cause != nil
}

// forget drops a job, and its row unless that has become history.
func (s *Scheduler) forget(j *liveJob) {
	delete(s.jobs, j.ID)
	s.started = slices.DeleteFunc(s.started, func(other *liveJob) bool { return other == j })
	if s.byMain[j.Run.Main] == j {
		delete(s.byMain, j.Run.Main)
	}
	if j.saved {
		s.emit(DeleteJob{j.ID})
	}
	if !j.hasTree && (j.prepared || j.admitted) {
		s.emit(DropTree{j.ID})
	}
	for _, client := range j.watchers {
		s.reply(client, protocol.Reply{Job: j.Detail()})
	}
	s.releaseSlot(j)
	s.forgetSessions()
}
