package classifier

import "regexp"

// Peers supplies the facts about other sessions that the rules need. It is asked
// only about a command that kills or discards. Paths are absolute.
type Peers interface {
	// Targets lists the processes that a search finds.
	Targets(Search) []Target
	// FreePort returns a port above this one on which nothing listens, or 0.
	FreePort(above int) int

	// Coworker names another live session that has worked in a worktree lately, or is "".
	Coworker(worktree string) string
	// Resident names another live session whose worktree is dir or lies beneath it, or is "".
	Resident(dir string) string
	// Matches lists the directories with a Resident that shell patterns name, or whose whole worktree they empty.
	// A relative pattern starts in dir, which is "" if it is not known.
	Matches(dir string, patterns []string) []string
	// IsOwn reports whether the caller's session, and no other live one, has worked in a worktree.
	IsOwn(worktree string) bool
	// LockHolder describes the live git that holds an index.lock. It is "" if none does, or if that is the caller's own.
	LockHolder(lock string) string
}

// A Search is how a command picks the processes that it signals. One way is set.
type Search struct {
	PIDs []int
	// PIDFile holds the pids.
	PIDFile string
	// Ports are TCP ports on which the processes listen.
	Ports []int
	// Pgrep are the arguments with which pgrep finds them.
	Pgrep []string
	// Listed picks all processes whose line in the output of ps passes the Filters.
	// The line has the pid and the arguments, or with NamesOnly the pid and the name.
	Listed, NamesOnly bool
	Filters           []LineFilter
	// Tmux picks the first process of some panes.
	Tmux *TmuxPanes
}

// A LineFilter keeps the lines that match, or with Invert the others.
type LineFilter struct {
	Pattern *regexp.Regexp
	Invert  bool
}

// TmuxPanes names panes of one tmux server.
type TmuxPanes struct {
	// Socket is the server's path. If it is empty, the socket is Name in this user's directory beneath TempDir.
	Socket, TempDir, Name string
	// List is the tmux command that prints them, without its format. Nil stands for the whole server.
	List []string
}

// Target is a process that a command would signal.
type Target struct {
	PID      int
	Relation Relation
	// What says what it is and whose, unless it is Unrelated or Own.
	What string
	// Port is the one of Search.Ports on which it listens.
	Port int
}

// Relation is what a process is to the session that asks.
type Relation string

// The relations.
const (
	// Unrelated is an orphan, a shared server, or anything outside the sessions.
	Unrelated Relation = ""
	// Own was started by the session, or by one inside it.
	Own Relation = "own"
	// Peer is another live session's job or harness, a process that such a harness runs beneath, or the daemon.
	Peer Relation = "peer"
	// Bystander is the session's own harness, or the user's editor or browser. Only a kill by name hits one by accident.
	Bystander Relation = "bystander"
)
