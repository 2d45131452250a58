package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file is for jobs that already run when they turn out to need a turn:
// a background check, one whose grant lapsed, and a heavy program inside a script.

// A turn is the slot that a call holds for one heavy program inside it.
type turn struct {
	program  proc.Process
	past     job.Past
	began    time.Time // when it was admitted
	cpuStart float64
	peak     int64
}

// ProgramStarted says that a heavy program has just started in a job, beneath nothing but shells, task runners and git.
type ProgramStarted struct {
	ID      string
	Program proc.Process
	Past    job.Past
	// UnderIndexLock is true beneath a git that holds index.lock, as in a pre-commit hook.
	UnderIndexLock bool
}

func (e ProgramStarted) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || !j.mayTakeTurn() || !s.isHeavy(true, j.Run.TurnsIn, e.Past.History) {
		return
	}
	j.turn = &turn{program: e.Program, past: e.Past}
	j.Resource, j.Run.Urgent, j.Run.Since = j.Run.TurnsIn, e.UnderIndexLock, s.now
	limits, _, _ := s.settings.Limits(j.Resource, protocol.Limits{}, protocol.Limits(j.Run.ProjectLimits))
	j.Run.Limits.Cores = limits.Cores
	for _, notice := range s.chooseCores(j) {
		s.notifyModel(j, notice)
	}
	if j.Cores > 0 {
		s.emit(LimitCores{j.ID, j.Cores})
	}
	s.queueRunning(j)
}

func (j *liveJob) mayTakeTurn() bool {
	return j.Life.Active() && j.Run.TurnsIn != "" && j.Kind != protocol.Admitted && !j.inQueue && j.pause == nil
}

// ProgramEnded says that the program of a ProgramStarted has ended. The next one takes a new turn.
type ProgramEnded struct {
	ID      string
	Program proc.Process
	// Signalled is true if the whole job was asked to end.
	Signalled bool
}

func (e ProgramEnded) apply(s *Scheduler) {
	if j := s.jobs[e.ID]; j != nil && j.turn != nil && j.turn.program == e.Program {
		if j.pause != nil && e.Signalled {
			s.interruptPaused(j)
		} else if j.pause != nil && j.waits() { // it was over before the freeze, or someone killed it
			s.endPause(j)
		}
		s.endTurn(j)
		s.releaseSlot(j)
	}
}

// queueRunning enters a running job into the queue. It is frozen only if it has to wait.
func (s *Scheduler) queueRunning(j *liveJob) {
	// A wrapper inside the job has its own turn. Freezing it, or waiting behind it, would deadlock.
	if len(s.where(func(child *liveJob) bool { return child.Parent == j.ID && child.inQueue })) > 0 {
		j.turn, j.Run.NeedsTurn = nil, false
		return
	}
	if since, ok := s.places.get(j.placeKey(), s.now); ok {
		j.Run.Since = since
		s.places.forget(j.placeKey())
	}
	s.enqueue(j)
	s.dispatch()
	if j.waits() {
		s.noteWait(j, s.waiter(j))
		s.beginPause(j, forTurn)
	}
}

// beginTurn lets a running job go on, now that it has its slot.
func (s *Scheduler) beginTurn(j *liveJob) {
	var waited time.Duration
	if j.pause != nil {
		waited = s.now.Sub(j.pause.since)
	}
	if waited >= noticeableWait {
		s.notifyModel(j, fmt.Sprintf("job %s (%s) was paused for %s until its turn came, %s. The command itself was not slow.",
			j.ID, j.shortLabel(), display.Duration(waited), j.waitCause()))
	}
	if j.turn != nil {
		j.turn.began, j.turn.cpuStart = s.now, j.CPUSeconds
	}
	s.emit(JobAdmitted{j.Resource, waited})
	s.endPause(j)
	if j.Run.NeedsTurn {
		j.Run.NeedsTurn = false
		s.save(j)
	}
}

// endTurn learns from the program that a turn was for. Its exit status is never known.
func (s *Scheduler) endTurn(j *liveJob) {
	t := j.turn
	j.turn = nil
	if t == nil || t.began.IsZero() {
		return
	}
	run := queue.Run{Peak: t.peak, Duration: s.now.Sub(t.began), CPU: time.Duration((j.CPUSeconds - t.cpuStart) * float64(time.Second)), Outcome: queue.Unknown}
	if cause := j.Life.Cause; cause != nil {
		run.Outcome = queue.Interrupted
		if cause.Outcome == protocol.OOM {
			run.Outcome = queue.KilledForMemory
		}
	}
	s.remember(s.after(j, t.past, run))
}

func (j *liveJob) shortLabel() string { return display.Text(display.Cut(j.Label, 80)) }
