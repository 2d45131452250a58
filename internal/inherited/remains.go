// Package inherited frees an on-demand daemon from what its first caller had
// set for itself: priorities, CPU affinity and resource limits. The daemon
// outlives that caller, and serves all of the user's commands. It also gives
// the daemon priorities of its own, and keeps those from the daemon's children.
package inherited

// Remains is what Undo could not lift.
type Remains struct {
	// Problems has a line for each, for `daemon status`.
	Problems []string
	// Cramped says that a limit keeps the daemon from doing its work, so it should not stay.
	Cramped bool
}
