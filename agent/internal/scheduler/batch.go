package scheduler

import (
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Some harnesses start no call of a batch until the hooks of all have returned. A check that waited in
// its hook would then hold up the one whose turn has come. So it leaves the hook, and waits frozen at its start.

// holdsUpGrant reports whether another call of the conversation has its turn, and cannot start while this one waits.
func (s *Scheduler) holdsUpGrant(from *session.Session, call *session.Call) bool {
	if !call.Batched {
		return false
	}
	for _, other := range from.Calls() {
		if j := s.jobs[other.Job]; j != nil && other.Owner == call.Owner && j.slot == hasSlot && j.awaitsShell() {
			return true
		}
	}
	return false
}

// releaseBatches lets go of every hook that holds up a grant. Each call keeps its place.
func (s *Scheduler) releaseBatches() {
	for _, from := range s.sessions {
		for _, call := range from.Calls() {
			if j := s.jobs[call.Job]; j != nil && j.waits() && j.caller != nil && s.holdsUpGrant(from, call) {
				call.Began = s.now
				s.keepPlace(j, false)
				s.answerCaller(j, protocol.Reply{Event: protocol.EventAdmitted, Turn: &protocol.Turn{}, Notices: j.caller.notices})
				s.forget(j)
			}
		}
	}
}
