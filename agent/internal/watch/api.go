// Package watch joins what the hook reports with what the tracer sees. It keeps
// the evidence behind each denial, and finds the git commands that no text showed.
package watch

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Peer is a client, as the kernel names it.
type Peer struct {
	Process   cgroup.Process
	UID       int
	Container string
	Root      bool // sees everyone's evidence
}

// Jobs is the server. Its methods do not call back into the Watcher.
type Jobs interface {
	// JobOf returns the innermost live job that holds p. An `own` or adopted job is ownedGit.
	JobOf(p cgroup.Process) (id string, ownedGit bool)
	Adopt(Adoption) (id string, err error)
	// Fetched counts one more lazy fetch. The server stops the job at its MaxFetches.
	Fetched(id string)
}

// Adoption is a running git tree that is to become a job. Paths are as Main sees them.
type Adoption struct {
	Main                                cgroup.Process
	UID                                 int
	Container, Owner, Dir, GitDir, Rule string
	Argv                                []string
	Fetches, MaxFetches                 int             // MaxFetches 0: no fetch budget
	Project                             protocol.Limits // can only tighten
}

// Options configure a Watcher.
type Options struct {
	Store              *store.Store
	Jobs               Jobs
	Config             func() config.Config // the daemon's current one
	Home               home.Layout
	HostWide, Portable bool
	Log                *slog.Logger
	Metrics            prometheus.Registerer // may be nil
	Idle               func()                // called when Busy may have become false
}
