// Package config reads tollrun's TOML files and lays them over one another.
package config

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/harness"
)

// Config is the effective configuration.
type Config struct {
	Admission Admission
	Git       Git
	Jobs      Jobs
	Sessions  Sessions
	Evidence  Evidence
	// Deny holds the [[guard.deny]] rules of all files together.
	Deny []classifier.DenyRule

	// ProjectRoot holds the project's file, or else its .git. LoadProject sets it.
	ProjectRoot string
	// Files are those that were read, lowest priority first.
	Files []string
	// Ignored says which of the project's keys only the daemon's own config can set.
	Ignored []string
	// LeftOut are the files with an error that have no last good text to hold in their place.
	LeftOut []string

	sources []source
}

// Admission configures the queue.
type Admission struct {
	Guard     Guard
	Pool      Size
	Resources map[string]Resource
}

// Guard says which commands take a turn in the queue, and how.
type Guard struct {
	Resource   string
	Toolchains []string
	Adapters   []string // nil unless a file names some
	Heavy      []string
	Light      []string
	Mode       string

	// The rewrite has no default queue, and by default takes Node's checks alone: a wrong guess costs it a prompt.
	RewriteResource   string
	RewriteToolchains []string
}

// The values of Guard.Mode.
const (
	ModeWait    = "wait"    // the hook holds a command back, and then lets it pass unchanged
	ModeRewrite = "rewrite" // the hook puts the wrapper in front of it
)

// Waits reports whether the commands of a harness may wait in the hook. The name "" stands for any.
func (g Guard) Waits(name string) bool {
	return name == "" || g.Adapters == nil || slices.Contains(g.Adapters, name)
}

// Rewrites reports whether the commands of a harness may be rewritten.
func (g Guard) Rewrites(name string) bool {
	return g.Mode == ModeRewrite && g.Waits(name) && (name == "" || g.Adapters != nil || slices.Contains(harness.Rewritable(), name))
}

// Resource configures one queue. A zero field is not set.
type Resource struct {
	Capacity Count
	Cores    Count
	Memory   Size
	Deadline Duration
}

// Git configures protected partial clones. A zero Memory or Deadline is not set.
type Git struct {
	Protect        bool
	Enforce        string
	Memory         Size
	Deadline       Duration
	MaxLazyFetches Count
	MaxGrowth      Size
}

// The values of Git.Enforce.
const (
	EnforceHarness = "harness"
	EnforceHost    = "host"
)

// Jobs configures the lifecycle.
type Jobs struct {
	Grace         Duration
	History       Count
	IdleExit      Duration
	SharedServers []string // beside the built-in ones
	// Where these are not set, they are scaled to the machine.
	MaxProcesses Count
	MinFreeDisk  Size
}

// Sessions configures what happens to the children of a harness.
type Sessions struct {
	Enabled       bool
	OrphanGrace   Duration
	HarnessMemory Size // not set: a harness that grows is only reported
}

// Evidence configures the tracer and what is kept of it.
type Evidence struct {
	Retention  Duration
	MaxRecords Count // for each user and kind
	Buffer     Size
	Tracer     string // auto, ebpf, proc-connector or none
}

// Where neither a flag nor the config names a deadline, a check is ended only as hung:
// after DefaultIdleDeadline in which it did nothing, or after DefaultDeadline in all.
const (
	DefaultDeadline     = 24 * time.Hour
	DefaultIdleDeadline = time.Hour
)

// DefaultGitDeadline is shorter, since a scan that runs away is never idle.
const DefaultGitDeadline = time.Hour

// Default returns what holds with no file at all.
func Default() Config {
	return Config{
		Admission: Admission{
			Guard: Guard{Resource: "build", Toolchains: classifier.Toolchains(), Mode: ModeWait, RewriteToolchains: []string{"node"}},
		},
		Git:      Git{Protect: true, Enforce: EnforceHarness, MaxLazyFetches: 50, MaxGrowth: Size{Percent: 25}},
		Jobs:     Jobs{Grace: Duration(5 * time.Second), History: 100_000, IdleExit: Duration(30 * time.Second)},
		Sessions: Sessions{Enabled: true, OrphanGrace: Duration(10 * time.Minute)},
		Evidence: Evidence{Retention: Duration(30 * 24 * time.Hour), MaxRecords: 10_000, Buffer: Size{Bytes: 2 << 20}, Tracer: "auto"},
	}
}

// Adapters lists the names that admission.guard.adapters accepts.
func Adapters() []string { return harness.Names() }

// Policy is the classifier's part of the config.
func (c Config) Policy() classifier.Policy {
	guard := c.Admission.Guard
	return classifier.Policy{
		Resource:   guard.Resource,
		Toolchains: guard.Toolchains,
		Heavy:      guard.Heavy,
		Light:      guard.Light,
		Protect:    c.Git.Protect,
		Deny:       c.Deny,
	}
}

// RewritePolicy is Policy for a call that is rewritten.
func (c Config) RewritePolicy() classifier.Policy {
	policy := c.Policy()
	policy.Resource, policy.Toolchains = c.Admission.Guard.RewriteResource, c.Admission.Guard.RewriteToolchains
	return policy
}
