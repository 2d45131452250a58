package hook

import (
	"fmt"
	"strings"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/permission"
)

// An adapter translates between one harness and the hook.
type adapter struct {
	name string
	// decode turns a payload into a call. It leaves the event unset for whatever is not ours to judge.
	decode func(payload object) (call, error)
	// encode returns what to print.
	encode func(call, answer) []byte
	// rules reads the user's permission rules, where tollrun knows how.
	rules func(call) (rules, error)
	// sandboxed is true where commands may have to reach the daemon through the mailbox.
	sandboxed bool
	// yieldsSilently is true where no hook runs when a call returns before its command ends.
	yieldsSilently bool

	// sample and read play the harness's part, for the canary.
	sample func(command, dir string) object
	read   func(reply object, exit int) Reading
}

type rules interface {
	Binding(command string, segment classifier.Segment) (permission.Rule, bool)
	Hidden(command, rewritten string) (permission.Rule, bool)
}

func adapters() []adapter {
	return []adapter{claude(), codex(), cursor(), openCode(), gemini(), copilot()}
}

// Adapters lists the names that --adapter accepts.
func Adapters() []string {
	var names []string
	for _, a := range adapters() {
		names = append(names, a.name)
	}
	return names
}

func findAdapter(name string) (adapter, error) {
	for _, a := range adapters() {
		if a.name == name {
			return a, nil
		}
	}
	return adapter{}, fmt.Errorf("--adapter must be one of %s, not %q", strings.Join(Adapters(), ", "), name)
}

type event int

const (
	otherEvent event = iota
	unreadable       // most likely a command, since most events are
	sessionStart
	beforeCommand
	permissionPrompt
	afterCommand
	turnEnd
	sessionEnd
)

// A call is one payload, in the terms that all harnesses share.
type call struct {
	event     event
	eventName string // as the harness spells it
	harness   string // differs from the adapter where a harness loads another's settings
	session   string
	id        string // of the tool call, if the harness has one
	dir       string // where the command will run
	input     input

	// timeout is how long the harness will let a rewritten command run; zero is for ever.
	timeout time.Duration
	// queuedTimeout, if set, is the least timeout that a queued command asks for: waiting counts against it.
	queuedTimeout time.Duration
	// denyOnly forbids a rewrite.
	denyOnly bool
	// mode is Claude Code's permission mode.
	mode string
	// resumed is true when a hook has already kept this turn from ending.
	resumed bool
}

// An answer is what the hook has to say. The zero value lets everything proceed in silence.
type answer struct {
	denial  string // for the model; the command must not run
	input   object // replaces the tool's input
	approve bool   // answers a permission prompt
	context string // for the model; at the end of a turn it keeps the turn going
	warning string // for the user
}
