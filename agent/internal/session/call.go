package session

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	maxCalls = 32
	// startSlack covers the kernel's 10 ms clock for start times.
	startSlack = 20 * time.Millisecond
	// returnSlack covers a background call, which returns while its shell is still starting.
	returnSlack = time.Second
	// guessWithin is how soon after its hook a process must start to be taken for a call without other signs.
	guessWithin = 5 * time.Second
	// callMemory is how long a returned call can still explain a process that turns up.
	callMemory = time.Minute
)

// Call is one shell call, from its hook until nothing more can be traced to it.
type Call struct {
	ID    string
	Owner string
	// Subagent is empty for the main conversation.
	Subagent string
	protocol.Command
	Facts job.Facts // what a job of it shows
	Past  job.Past
	Steps [][]string // the words of its simple commands
	// Hook is the process that announced the call.
	Hook proc.Process
	// Began is when the hook let it go. Returned is zero while it is open.
	Began, Returned time.Time
	// Job is the one that holds its processes, or the turn that waits for them.
	Job string
	// Shell is the pid of the process that was taken for its shell.
	Shell int
	// Guessed is true if nothing but its time spoke for that process. A surer one takes its place.
	Guessed bool
	// IsHeavy is true if the call takes a turn.
	IsHeavy bool
	// Cancelled is set if its job was, after the hook had let the call go.
	Cancelled *job.Cause
	// NeedsTurn marks a heavy call that has no slot: it runs in the background, or its grant lapsed.
	NeedsTurn bool
}

// Open reports whether the harness may still be waiting for the call.
func (c *Call) Open() bool { return c.Returned.IsZero() }

// Close records that the harness no longer waits for the call.
func (c *Call) Close(now time.Time) {
	if c.Open() {
		c.Returned = now
	}
}

// Covers reports whether a process that started then can have been started by the call.
func (c *Call) Covers(started time.Time) bool {
	return !c.Began.IsZero() && !started.Before(c.Began.Add(-startSlack)) && (c.Open() || started.Before(c.Returned.Add(returnSlack)))
}

// Begin adds a call, and forgets those that are long over.
func (s *Session) Begin(call *Call, now time.Time) {
	s.calls = slices.DeleteFunc(s.calls, func(c *Call) bool { return !c.Open() && now.Sub(c.Returned) > callMemory })
	if len(s.calls) >= maxCalls {
		i := slices.IndexFunc(s.calls, func(c *Call) bool { return !c.Open() })
		if i < 0 {
			i = max(slices.IndexFunc(s.calls, func(c *Call) bool { return c.Job == "" }), 0)
		}
		s.calls = slices.Delete(s.calls, i, i+1)
	}
	s.calls = append(s.calls, call)
}

// Calls lists the calls that are remembered, oldest first.
func (s *Session) Calls() []*Call { return s.calls }

// Call finds the latest call with that id.
func (s *Session) Call(id string) *Call {
	for _, c := range slices.Backward(s.calls) {
		if c.ID == id {
			return c
		}
	}
	return nil
}

// Child is what tells which call started a process.
type Child struct {
	Process proc.Process
	Argv    []string
	Started time.Time
	// Variable is the call's own variable, if the process has one.
	Variable string
	// HasSessionVariable is true if it has one of the session's variables, or the session has none.
	HasSessionVariable bool
}

// mayHaveStarted is exact where times are not: calls can follow one another within a tick of the kernel's clock.
func (c *Call) mayHaveStarted(child Child) bool {
	return c.Covers(child.Started) && proc.ByAge(child.Process, c.Hook) >= 0
}

// A match is a sign that a process is a call's shell, the weakest first.
type match int

const (
	noMatch match = iota
	byTime
	byWord
	byText
	byVariable
)

// CallOfShell finds the call whose shell the child is, or nil if it is a helper. Unless
// it is sure, the child may as well be another hook of the harness, or a late server.
func (s *Session) CallOfShell(child Child) (best *Call, sure bool) {
	bestMatch := noMatch
	for _, c := range s.calls {
		// Of equals the newest wins: a call whose prompt was refused stays open. But a short text is part of many.
		m := c.match(child)
		if m > bestMatch || m == bestMatch && m != noMatch && (m != byText || len(c.Text) >= len(best.Text)) {
			best, bestMatch = c, m
		}
	}
	return best, bestMatch > byTime
}

func (c *Call) match(child Child) match {
	inText := func(word string) bool {
		return !strings.HasPrefix(word, "-") && strings.Contains(c.Text, path.Base(word))
	}
	switch {
	case c.Variable != "" && c.Variable == child.Variable:
		return byVariable
	case c.Shell != 0 && !c.Guessed || !c.mayHaveStarted(child) || child.Variable != "":
		return noMatch
	case strings.Contains(unquoted(strings.Join(child.Argv, " ")), unquoted(c.Text)):
		return byText
	// A shell that is given one command becomes it, and the text is gone from its argv.
	case !child.HasSessionVariable || runsText(child.Argv):
		return noMatch
	case slices.ContainsFunc(child.Argv[:min(len(child.Argv), 2)], inText):
		return byWord
	case c.Shell == 0 && child.Started.Sub(c.Began) < guessWithin:
		return byTime
	}
	return noMatch
}

// CallOfLeftover finds the call that left a process behind, or nil.
func (s *Session) CallOfLeftover(child Child, unixSession int) *Call {
	var during *Call
	for _, c := range s.calls {
		switch {
		case c.Variable != "" && c.Variable == child.Variable, c.Shell != 0 && c.Shell == unixSession:
			return c
		// The slack after one call overlaps the next, so the later one wins.
		case c.mayHaveStarted(child) && child.Variable == "":
			during = c
		}
	}
	return during
}

var quotes = strings.NewReplacer(`'`, "", `"`, "", `\`, "")

// unquoted is a text without the characters that a harness adds when it quotes it.
func unquoted(text string) string { return quotes.Replace(text) }

// IsShell reports whether argv starts a shell.
func IsShell(argv []string) bool {
	return len(argv) > 0 && slices.Contains([]string{"sh", "bash", "dash", "zsh", "ash", "ksh", "fish"}, strings.TrimPrefix(path.Base(argv[0]), "-"))
}

// ShellText returns the text of a `sh -c TEXT`.
func ShellText(argv []string) (text string, ok bool) {
	option := slices.IndexFunc(argv, func(word string) bool {
		return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c")
	})
	if !IsShell(argv) || option < 1 {
		return "", false
	}
	for _, word := range argv[option+1:] {
		if !strings.HasPrefix(word, "-") {
			return word, true
		}
	}
	return "", false
}

func runsText(argv []string) bool {
	_, ok := ShellText(argv)
	return ok
}
