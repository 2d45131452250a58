// Package agent is tollrund: the one owner of the queue, the cgroups, the
// deadlines, the tracer and the store. It never starts a user's command.
package agent

// Mode says whom a daemon serves.
type Mode string

// The modes.
const (
	// User serves the calling user, in the foreground.
	User Mode = "user"
	// OnDemand is User as a client starts it: it logs to a file and exits when idle.
	OnDemand Mode = "on-demand"
	// System serves every member of the group tollrun.
	System Mode = "system"
	// Sidecar serves the containers of a node.
	Sidecar Mode = "sidecar"
)

// Options configure [Run].
type Options struct {
	Mode Mode
	// MetricsAddr is where /metrics and /healthz are served. Empty is nowhere.
	MetricsAddr string
}

func (m Mode) shared() bool { return m == System || m == Sidecar }
