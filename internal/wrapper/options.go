// Package wrapper runs a command as a job. It starts the command itself, so the
// caller's identity and sandbox hold, and stays outside the job's cgroup, so it
// can explain a kill. Whatever fails on our side, the command runs as written.
package wrapper

import (
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

// Options are the flags and the command of `run`, `admission run` or `own`.
type Options struct {
	Command     []string
	Resource    string // empty for `own`, and with First for the guard's
	First       bool   // a person's command, which goes ahead of every coding agent
	ProjectRoot string
	Label       string
	Owner       string
	Call        string
	Group       string
	Mailbox     string
	Limits      protocol.Limits
	Wait        *time.Duration // nil waits without end

	// Detach returns at once. Log is set in the process that stays behind.
	Detach bool
	Log    string
}

// The first arguments under which tollrun starts itself as a helper.
const (
	heldEntry = "__held"
	logEntry  = "__log"
)

// DetachedFlag, with the log's path, makes of the same command line the process that stays behind.
const DetachedFlag = "detached"
