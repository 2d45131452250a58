// Package home says where a daemon keeps its socket, state and config.
// No place depends on TMPDIR or XDG_RUNTIME_DIR: they differ between harnesses,
// and two places would mean two queues.
package home

import (
	"fmt"
	"os"
	"path/filepath"
)

// Variable names a directory that holds a private daemon whole.
const Variable = "TOLLRUN_HOME"

const (
	systemConfig = "/etc/tollrun/config.toml"
	systemSocket = "/run/tollrun/agent.sock"
	systemState  = "/var/lib/tollrun"
)

// Layout is the set of paths that one daemon and its clients share.
type Layout struct {
	State   string // directory of the store, spool, locks and logs
	Socket  string
	Mailbox string   // directory that sandboxes are granted
	Configs []string // lowest priority first; the last is the one to edit

	// SystemSocket is tried before Socket. It is empty for a private daemon.
	SystemSocket string
}

// User returns the calling user's layout, or the private one that TOLLRUN_HOME names.
func User() (Layout, error) {
	if dir := os.Getenv(Variable); dir != "" {
		return Private(dir)
	}
	dir, err := os.UserHomeDir()
	if err != nil {
		return Layout{}, fmt.Errorf("%w; set it or %s", err, Variable)
	}
	layout := beneath(filepath.Join(dir, ".local", "state", "tollrun"))
	layout.Configs = []string{systemConfig, filepath.Join(dir, ".config", "tollrun", "config.toml")}
	layout.SystemSocket = systemSocket
	return layout, nil
}

// System returns the layout of a system or sidecar daemon, or the private one that TOLLRUN_HOME names.
func System() (Layout, error) {
	if dir := os.Getenv(Variable); dir != "" {
		return Private(dir)
	}
	return Layout{State: systemState, Socket: systemSocket, Configs: []string{systemConfig}}, nil
}

// Private returns the layout that keeps everything in dir.
func Private(dir string) (Layout, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Layout{}, fmt.Errorf("%s: %w", Variable, err)
	}
	layout := beneath(dir)
	layout.Configs = []string{filepath.Join(dir, "config.toml")}
	return layout, nil
}

func beneath(state string) Layout {
	return Layout{State: state, Socket: filepath.Join(state, "agent.sock"), Mailbox: filepath.Join(state, "mailbox")}
}

// Config is the config file that a user of this layout edits.
func (l Layout) Config() string { return l.Configs[len(l.Configs)-1] }

// Store is the SQLite database.
func (l Layout) Store() string { return filepath.Join(l.State, "tollrun.db") }

// Spool holds records that were made while no daemon answered.
func (l Layout) Spool() string { return filepath.Join(l.State, "spool") }

// JobLogs is the directory of detached jobs' output.
func (l Layout) JobLogs() string { return filepath.Join(l.State, "logs") }

// Containers lists the containers that sessions made.
func (l Layout) Containers() string { return filepath.Join(l.State, "containers.json") }

// AgentLog receives an on-demand daemon's own log.
func (l Layout) AgentLog() string { return filepath.Join(l.State, "agent.log") }

// AgentLock is held by the running daemon.
func (l Layout) AgentLock() string { return filepath.Join(l.State, "agent.lock") }

// StartLock is held by the client that is starting a daemon.
func (l Layout) StartLock() string { return filepath.Join(l.State, "start.lock") }

// Private reports whether the whole layout lies in one directory, as TOLLRUN_HOME asks.
func (l Layout) Private() bool { return filepath.Dir(l.Config()) == l.State }
