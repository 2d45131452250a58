package scheduler

import (
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file serves `tollrun session`. No hook announces such a harness's calls, so each child is taken for one.

// beginHookless takes the queue and the checkout of all the session's calls from the event that begins it.
func (s *Scheduler) beginHookless(current *session.Session, command *protocol.Command, facts job.Facts) {
	current.Hookless = &session.Hookless{}
	if command != nil {
		current.Worktree, current.Branch = facts.Worktree, facts.Branch
		current.Hookless.Limits = command.Limits
		if outer := s.jobs[current.Within]; outer == nil || !outer.inQueue() { // or that job's turn covers them
			current.Hookless.Resource = command.Resource
		}
	}
	s.stateChanged = true
}

// takeOverFromHookless is for a hook's run. Its harness may be a hookless session's own program, or
// have been launched by that, as npm's scripts launch the real programs. Either way the user has one session.
func (s *Scheduler) takeOverFromHookless(current *session.Session, ancestors []proc.Process, within []Enclosing) {
	if current.Hookless != nil {
		current.Hookless = nil
		for _, j := range s.where(func(j *liveJob) bool { return j.Session == current.ID && j.Kind == protocol.Call && !j.inQueue() }) {
			j.Kind = protocol.Helper
			s.takeNoTurns(j)
			s.advance(j, j.stored)
		}
		s.stateChanged = true
	}
	i := slices.IndexFunc(ancestors, func(p proc.Process) bool { return s.sessionOf(p) != nil })
	if i < 0 {
		return
	}
	outer := s.sessionOf(ancestors[i])
	otherWork := s.where(func(j *liveJob) bool {
		return j.Session == outer.ID && !slices.ContainsFunc(within, func(each Enclosing) bool { return each.ID == j.ID })
	})
	if outer.Hookless != nil && outer.User == current.User && len(otherWork) == 0 && s.launchedBy(outer) == nil {
		outer.Hookless = &session.Hookless{Resource: outer.Hookless.Resource, Limits: outer.Hookless.Limits, Launched: current.ID}
		s.stateChanged = true
	}
}
