// Package top is the live view of `tollrun top`, drawn with plain escape codes.
package top

import (
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

// Snapshot is what one frame shows.
type Snapshot struct {
	Time time.Time `json:"time"`
	protocol.Status
	Sessions  []protocol.Session `json:"sessions"`  // largest first
	Unslotted []protocol.Job     `json:"unslotted"` // live jobs that neither hold nor await a slot
	Denials   []Denial           `json:"denials"`   // newest first

	// DenialsMissing says why they could not be read. The jobs are shown all the same.
	DenialsMissing string `json:"denials_missing,omitempty"`
}

// Denial is a denied command with the verdict on whether it ran.
type Denial struct {
	Time    time.Time `json:"time"`
	Rule    string    `json:"rule"`
	Command string    `json:"command"`
	Verdict string    `json:"verdict"`
}

// Daemon is what the view needs of the daemon.
type Daemon interface {
	Snapshot() (Snapshot, error)
	// Do returns once the request has had its effect.
	Do(protocol.Request) error
}
