package scheduler

import (
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// ProgramStarted says that a heavy program has just started in a job, beneath nothing but shells, task runners and git.
type ProgramStarted struct {
	ID      string
	Program proc.Process
	Past    job.Past
	Ties    Ties
}

func (e ProgramStarted) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || !j.mayTakeTurn() || !s.isHeavy(true, j.Run.TurnsIn, e.Past) {
		return
	}
	j.program = &program{process: e.Program, past: e.Past}
	j.last.Ties = e.Ties
	j.Resource = j.Run.TurnsIn
	j.Run.Since = s.now
	limits, _, _ := s.settings.Limits(j.Resource, protocol.Limits{}, protocol.Limits(j.Run.ProjectLimits))
	j.Run.Limits.Cores = limits.Cores
	for _, notice := range s.chooseCores(j) {
		s.informModel(j, notice)
	}
	s.queueRunning(j)
	if j.Cores > 0 && j.inQueue() {
		s.emit(LimitCores{j.ID, j.Cores})
	}
}

// ProgramEnded says that the program of a ProgramStarted has ended. The next one takes a new turn:
// a script does not keep the slot, since it may go on to start a server.
type ProgramEnded struct {
	ID      string
	Program proc.Process
	// Signalled is true if the whole job was asked to end.
	Signalled bool
}

func (e ProgramEnded) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || j.program == nil || j.program.process != e.Program {
		return
	}
	if j.freeze != nil && e.Signalled {
		s.interruptFrozen(j)
	} else if j.waits() { // it was over before the freeze, or someone killed it
		s.thaw(j)
	}
	s.endTurn(j)
}
