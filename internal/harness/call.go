package harness

import (
	"cmp"
	"encoding/json"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/classifier"
)

// Event is the point in a conversation at which a harness runs the hook.
type Event int

// The events. Unreadable is most likely a command, since most events are.
const (
	OtherEvent Event = iota
	Unreadable
	SessionStart
	BeforeCommand
	AfterCommand
	TurnEnd
	SessionEnd
)

// The wrapper's flags by which a rewritten command names its call and conversation.
const (
	CallFlag  = "--call"
	OwnerFlag = "--owner"
)

// A Call is one payload, in the terms that all harnesses share.
type Call struct {
	Event Event
	// Harness sent the payload. It differs from the adapter where one harness loads another's settings.
	Harness string
	Session string // the conversation's id
	// Subagent is the id of the subagent whose event this is, where it shares its parent's Session.
	Subagent string
	// ID is short, and the same in every event of one call.
	ID string
	// Unique is false where the harness has no id for a call: a repeated command then has the same ID.
	Unique  bool
	Dir     string // where the command will run
	Project string // where the conversation started, if the harness says

	// Text is the command. Script is the same, unless it had to be translated into POSIX shell.
	Text, Script string
	Background   bool
	// Exit is the command's status, where the harness tells it.
	Exit *int

	// Variables are NAME=VALUE entries that the conversation's commands get. Variable is this call's alone.
	Variables []string
	Variable  string

	// Timeout is how long the harness will let a rewritten command run. Zero means no limit.
	Timeout time.Duration
	// NoRewrite is set where a rewrite would be dropped, refused, or hide a command from a rule.
	NoRewrite bool
	// MovedOn says that earlier calls have returned, although no hook said so.
	MovedOn bool
	// Resumed is true when a hook has already kept this turn from ending.
	Resumed bool

	// Interrupted, if set, reports whether the user has cancelled the call, in a harness that then leaves its hook running.
	Interrupted func() bool

	eventName string // as the harness spells it
	rawID     string
	input     input
	// queuedTimeout, if set, is the least timeout for a command that is rewritten into the queue.
	queuedTimeout time.Duration
}

// An Answer is what the hook has to say. The zero value lets everything proceed in silence.
type Answer struct {
	Denial  string          // for the model; the command must not run
	Input   json.RawMessage // replaces the tool's input
	Context string          // for the model; at the end of a turn it keeps the turn going
	Warning string          // for the user
}

// Plain returns the call for a command that no harness sent.
func Plain(command, dir string) Call {
	return Call{Event: BeforeCommand, Dir: dir, Text: command, Script: command, input: input{key: "command", text: command}}
}

// Read turns a payload into a call. Beside an error it returns what it could make out.
func (h Harness) Read(data []byte) (Call, error) {
	payload, err := parseObject(data)
	if err != nil {
		return Call{Event: Unreadable}, err
	}
	c, err := h.decode(payload)
	// Another dialect's "allow" would override Claude Code's rules.
	if h.Name != claudeName && sentByClaude(payload) {
		c.Harness, c.NoRewrite = claudeName, true
	}
	sender := h
	c.Harness = cmp.Or(c.Harness, h.Name)
	if c.Harness != h.Name {
		sender, _ = Find(c.Harness) // decoders name only known ones
	}
	if !filepath.IsAbs(c.Dir) && !windowsPath(c.Dir) {
		own, _ := os.Getwd() // without it, only the rules that need no repository apply
		c.Dir = within(own, c.Dir)
	}
	c.ID, c.Unique = c.shortID(), c.rawID != ""
	sender.addVariables(&c)
	return c, err
}

func (h Harness) addVariables(c *Call) {
	if h.marker != "" {
		c.Variables = []string{h.marker}
	}
	if c.Session != "" {
		for _, name := range h.conversationVariables {
			c.Variables = append(c.Variables, name+"="+c.Session)
		}
	}
	if h.callVariable != "" && c.rawID != "" {
		c.Variable = h.callVariable + "=" + c.rawID
	}
}

// Reply returns what the hook prints.
func (h Harness) Reply(c Call, a Answer) []byte { return h.encode(c, a) }

// Progress returns what the hook prints to show the user a line at once, and nil where the harness has no way.
func (h Harness) Progress(c Call, line string) []byte {
	if h.progress == nil {
		return nil
	}
	return h.progress(c, line)
}

// Rewrite returns the tool's input with another command. A command that may wait in the queue gets the time for it.
func (c Call) Rewrite(command string, queued bool) (json.RawMessage, error) {
	updated, err := c.input.replace(command)
	if err != nil {
		return nil, err
	}
	if queued {
		updated = updated.withTimeout("timeout", c.queuedTimeout)
	}
	return updated.json(), nil
}

func (c Call) shortID() string {
	key := c.rawID
	if key == "" {
		if id := c.idInPrefix(); id != "" {
			return id
		}
		key = c.Dir + "\x00" + c.Text
	}
	hash := fnv.New64a()
	hash.Write([]byte(c.Session + "\x00" + key))
	return strconv.FormatUint(hash.Sum64(), 36)
}

// idInPrefix finds the id that a rewrite gave to a call: after it, harnesses show the rewritten command.
func (c Call) idInPrefix() string {
	if c.Event != AfterCommand || !strings.Contains(c.Text, CallFlag) {
		return ""
	}
	commands, _ := classifier.Commands(c.Text)
	for _, command := range commands {
		if i := slices.Index(command.Argv, CallFlag); i > 0 && i+2 < len(command.Argv) && command.Argv[i+2] == OwnerFlag {
			return command.Argv[i+1]
		}
	}
	return ""
}

// numberAfter reads the number that follows the last label in a harness's report of a command.
func numberAfter(report, label string) *int {
	at := strings.LastIndex(report, label)
	if at < 0 {
		return nil
	}
	return leadingNumber(report[at+len(label):])
}

func leadingNumber(text string) *int {
	n, err := strconv.Atoi(text[:len(text)-len(strings.TrimLeft(text, "0123456789"))])
	if err != nil {
		return nil
	}
	return &n
}
