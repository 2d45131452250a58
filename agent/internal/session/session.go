// Package session knows the harnesses, their shell calls, and what each
// conversation has yet to hear. It does no I/O and reads no clock: the scheduler
// owns its values.
package session

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Bounds on what one harness can make the daemon keep.
const (
	maxConversations = 16
	maxVariables     = 2 * maxConversations
)

// Harness is what the kernel says of the process that ran a hook.
type Harness struct {
	Process proc.Process `json:"process"`
	job.User
	// MaxProcesses is the default limit of its jobs, which follows from its own limits.
	MaxProcesses int `json:"max_processes,omitempty"`
	// Its children inherit these, so they are no sign that a child has detached itself.
	UnixSession   int  `json:"unix_session,omitempty"`
	IgnoresHangup bool `json:"ignores_hangup,omitempty"`
}

// Session is one harness process. The store keeps it as JSON.
type Session struct {
	ID string `json:"id"`
	Harness
	Boot     string `json:"boot"`
	Name     string `json:"name"` // of the harness, as in claude-code
	UserName string `json:"user"`
	Project  string `json:"project,omitempty"`
	Worktree string `json:"worktree,omitempty"` // of its latest call
	Branch   string `json:"branch,omitempty"`

	// OwnsChildren is set once a hook line has asked for that. Without it the harness is only traced.
	OwnsChildren bool      `json:"owns_children,omitempty"`
	Started      time.Time `json:"started"`
	Ended        time.Time `json:"ended,omitzero"`
	// Hookless is set for a program that `tollrun session` started, until it runs a hook. It is replaced, never changed.
	Hookless *Hookless `json:"hookless,omitempty"`
	// Within is the wrapper's job that the harness runs in, if any.
	Within string `json:"within,omitempty"`
	// Conversations are named as a job's owner is, the latest last.
	Conversations []string `json:"conversations,omitempty"`
	// Variables are NAME=VALUE entries that its calls have in their environment.
	Variables []string `json:"variables,omitempty"`

	// Memory is the harness's own, and ReportedMemory what the user was last told of it.
	Memory         int64 `json:"-"`
	ReportedMemory int64 `json:"reported_memory,omitempty"`

	calls []*Call // oldest first
}

// Hookless stands in for what hooks would say of a session's calls.
type Hookless struct {
	Resource string          `json:"resource,omitempty"`
	Limits   protocol.Limits `json:"limits,omitzero"` // the project's
	// Launched is the session of a harness with hooks, if the program does nothing but run that.
	Launched string `json:"launched,omitempty"`
}

// Alive reports whether the harness still runs.
func (s *Session) Alive() bool { return s.Ended.IsZero() }

// Owner is the latest conversation.
func (s *Session) Owner() string {
	if len(s.Conversations) == 0 {
		return s.Name
	}
	return s.Conversations[len(s.Conversations)-1]
}

// Join records that a conversation uses this harness, and reports whether anything was new.
func (s *Session) Join(owner string, variables []string) (changed bool) {
	s.Conversations, changed = moveToEnd(s.Conversations, owner, maxConversations)
	for _, variable := range variables[:min(len(variables), maxVariables)] {
		var added bool
		s.Variables, added = moveToEnd(s.Variables, display.Cut(variable, job.MaxName), maxVariables)
		changed = changed || added
	}
	return changed
}

// moveToEnd never writes to list, so copies of a Session may share it.
func moveToEnd(list []string, item string, most int) (_ []string, added bool) {
	i := slices.Index(list, item)
	switch {
	case i < 0:
		return slices.Concat(list[max(len(list)+1-most, 0):], []string{item}), true
	case i < len(list)-1:
		return slices.Concat(list[:i], list[i+1:], []string{item}), false
	}
	return list, false
}

// Stored returns a copy for the store.
func (s *Session) Stored() Session {
	stored := *s
	stored.calls = nil
	return stored
}
