//go:build unix

package server

import (
	"fmt"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// This file has what depends on the session that a client is in.

// ruleControl is what the audit calls a control that is not a session's to use.
const ruleControl = "tollrun/control"

func (s *Server) peers(p peer, pids []int) *protocol.Reply {
	caller := s.Peers.SessionOf(p.process)
	if s.Evidence.InCanary(p.traced()) {
		caller = nil // the session that it starts must be its peer, also if a coding agent runs it
	}
	return &protocol.Reply{Peers: s.Peers.Answer(p.process, caller, p.Viewer, pids)}
}

// personsOnly refuses a control to a client inside a session, unless that has the override.
func (s *Server) personsOnly(p peer, command, why string) *protocol.Reply {
	switch caller := s.Peers.SessionOf(p.process); {
	case caller == nil:
	case p.override:
		s.Peers.Record(caller, verdict.Override, ruleControl, command, protocol.ControlOverride)
	default:
		s.Peers.Record(caller, verdict.Refusal, ruleControl, command, why)
		return new(refusal(protocol.CodeForbidden, fmt.Sprintf(
			"`%s` is refused inside a coding agent's session: %s. If the user asked for it, put %s=1 in front of the command",
			command, why, protocol.ControlOverride)))
	}
	return nil
}

// ownJobsOnly refuses a session a change to a job of a person or of another live session. Orphans are anyone's.
func (s *Server) ownJobsOnly(p peer, op protocol.Op, j protocol.Job) *protocol.Reply {
	caller, owner := s.Peers.SessionOf(p.process), s.Peers.SessionOfJob(j)
	if main, err := proc.Find(j.PID); j.Session == "" && err == nil {
		owner = s.Peers.SessionOf(main)
	}
	if caller == nil || owner.Within(caller) || owner == nil && j.Session != "" {
		return nil
	}
	why := "that job is not this session's"
	if owner != nil {
		why = "that job belongs to " + owner.Name()
	}
	refused := s.personsOnly(p, fmt.Sprintf("tollrun job %s %s", op, j.ID), why)
	if refused == nil && owner != nil && op == protocol.OpCancel {
		s.Peers.Tell(owner, fmt.Sprintf("tollrun: %s cancelled your job %s (%s), under %s=1.", caller.Name(), j.ID, j.Label, protocol.ControlOverride))
	}
	return refused
}

// ownPauseOnly lets a session end or replace only a pause that it began.
func (s *Server) ownPauseOnly(p peer, op protocol.Op) *protocol.Reply {
	caller := s.Peers.SessionOf(p.process)
	if s.status(p, "").Status.Pause != nil && s.pausedBy.Load() != caller {
		if refused := s.personsOnly(p, "tollrun "+string(op), "someone else has paused heavy work"); refused != nil {
			return refused
		}
	}
	s.pausedBy.Store(caller)
	return nil
}
