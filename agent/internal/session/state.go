package session

import "time"

// State is what a daemon leaves for the next one, besides its jobs. The store keeps it as JSON.
type State struct {
	Sessions []Session `json:"sessions,omitempty"`
	News     News      `json:"news,omitempty"`
	Pause    *Pause    `json:"hold,omitempty"`
}

// Pause is a person's `tollrun pause`.
type Pause struct {
	By    string    `json:"by"`
	Until time.Time `json:"until,omitzero"` // zero: until it is lifted
}
