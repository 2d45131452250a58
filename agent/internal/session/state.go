package session

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
)

// State is what a daemon leaves for the next one, besides its jobs. The store keeps it as JSON.
type State struct {
	// Clock says how the wall clock stood when the state was stored.
	Clock job.Stamp `json:"clock,omitzero"`

	Sessions []Session `json:"sessions,omitempty"`
	News     News      `json:"news,omitempty"`
	Pause    *Pause    `json:"hold,omitempty"`
}

// Pause is a person's `tollrun pause`.
type Pause struct {
	By    string    `json:"by"`
	Until time.Time `json:"until,omitzero"` // zero: until it is lifted
}

// Times lists every time of the state from which a duration is taken. It gives the state a Pause of its own to change.
func (s *State) Times() (times []*time.Time) {
	for i := range s.Sessions {
		times = append(times, &s.Sessions[i].Started, &s.Sessions[i].Ended)
	}
	if s.Pause != nil {
		s.Pause = new(*s.Pause)
		times = append(times, &s.Pause.Until)
	}
	return times
}
