package scheduler

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/session"
)

// Event is something that happened: a request, a sample, a process that ended.
type Event interface{ apply(*Scheduler) }

// Handle takes in one event, and returns what is to be done, in order.
func (s *Scheduler) Handle(now time.Time, event Event) []Effect {
	s.now = now
	event.apply(s)
	for s.replan {
		s.dispatch()
	}
	s.forgetSessions()
	if s.stateChanged {
		s.stateChanged = false
		s.emit(SaveState{s.state()})
	}
	effects := s.effects
	s.effects = nil
	return effects
}

func (s *Scheduler) state() session.State {
	state := session.State{News: s.news, Pause: s.pause}
	for _, each := range s.sessions {
		if each.OwnsChildren {
			state.Sessions = append(state.Sessions, each.Stored())
		}
	}
	return state
}
