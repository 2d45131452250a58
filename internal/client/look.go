package client

import (
	"cmp"
	"slices"

	"github.com/tollrun/tollrun/internal/protocol"
)

// A Look is all that is live, from answers that are a moment apart.
type Look struct {
	Status   protocol.Status
	Sessions []protocol.Session // largest first
	Jobs     []protocol.Job     // the caller's, oldest first
	Notices  []string
}

// Look asks for the sessions, the queues and the live jobs.
func (c Client) Look() (Look, error) {
	// First, since the daemon then looks for new children of each harness.
	sessions, err := c.Ask(protocol.Request{Op: protocol.OpSessions}, Patience)
	if err != nil {
		return Look{}, err
	}
	status, err := c.Ask(protocol.Request{Op: protocol.OpStatus}, Patience)
	if err != nil {
		return Look{}, err
	}
	live, err := c.Ask(protocol.Request{Op: protocol.OpJobs}, Patience)
	if err != nil {
		return Look{}, err
	}
	slices.SortStableFunc(sessions.Sessions, func(a, b protocol.Session) int { return cmp.Compare(b.Memory, a.Memory) })
	return Look{Status: *status.Status, Sessions: append([]protocol.Session{}, sessions.Sessions...), Jobs: live.Jobs, Notices: status.Notices}, nil
}
