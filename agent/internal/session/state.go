package session

import "time"

// State is what a daemon leaves for the next one, besides its jobs. The store keeps it as JSON.
type State struct {
	Sessions []Session `json:"sessions,omitempty"`
	News     News      `json:"news,omitempty"`
	Hold     *Hold     `json:"hold,omitempty"`
}

// Hold is a person's `tollrun pause`.
type Hold struct {
	By    string    `json:"by"`
	Until time.Time `json:"until,omitzero"` // zero: until it is lifted
}
