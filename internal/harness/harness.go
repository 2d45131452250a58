// Package harness holds all that is particular to one coding-agent program:
// its payloads and replies, the settings that wire tollrun into it, its
// permission rules, and the variables that it gives to commands.
//
// Each harness is described by the files that bear its name. The other files
// are what they share.
package harness

import (
	"fmt"
	"slices"
	"strings"
)

// Harness describes one coding-agent program.
type Harness struct {
	Name  string // as --adapter and the config spell it
	Title string

	// Sandboxed is true where commands may have to reach the daemon through the mailbox.
	Sandboxed bool
	// DropsEarlyContext is true where what a hook says before a command never reaches the model.
	DropsEarlyContext bool
	// Batches is true where no call of one reply of the model starts until the hooks of all have returned.
	Batches bool

	// decode leaves the event unset for whatever is not tollrun's to judge.
	decode func(payload object) (Call, error)
	encode func(Call, Answer) []byte
	// progress, if set, returns output that shows the user a line while the hook still runs.
	progress func(Call, string) []byte
	// restrictions, if set, looks for the user's permission rules.
	restrictions func(places) Restrictions

	// conversationVariables hold the conversation's id in a command's environment,
	// and callVariable the call's.
	conversationVariables []string
	callVariable          string
	// marker is a NAME=VALUE entry that every command gets, where no variable holds an id.
	marker string

	// sample and read play the harness's part, for the canary and doctor.
	sample func(command, dir string) object
	read   func(reply object, exit int) Reading

	// setup is a function so that the hook, which never needs it, does not build it.
	setup func() setup
}

// known has every harness. The hook builds only the description that it needs.
func known() []entry {
	return []entry{
		{claudeName, claude}, {codexName, codex}, {cursorName, cursor}, {openCodeName, openCode},
		{geminiName, gemini}, {copilotName, copilot}, {qwenName, qwen}, {piName, pi},
	}
}

type entry struct {
	name     string
	describe func() Harness
}

// All lists every harness.
func All() (all []Harness) {
	for _, each := range known() {
		all = append(all, each.describe())
	}
	return all
}

// Names lists the names of All.
func Names() (names []string) {
	for _, each := range known() {
		names = append(names, each.name)
	}
	return names
}

// Rewritable names the harnesses that are rewritten without being named in the config: tollrun knows all the files of their permission rules.
func Rewritable() []string { return []string{claudeName, codexName} }

// Fallback is the harness whose replies most others understand too.
func Fallback() Harness { return claude() }

// Find returns the harness of that name.
func Find(name string) (Harness, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Harness{}, fmt.Errorf("--adapter must be one of %s, not %q", strings.Join(Names(), ", "), name)
	}
	return known()[i].describe(), nil
}

// Named returns the harnesses in names, each once and in the order of All.
func Named(names []string) ([]Harness, error) {
	for _, name := range names {
		if !slices.Contains(Names(), name) {
			return nil, fmt.Errorf("no adapter is named %q: choose from %s", name, strings.Join(Names(), ", "))
		}
	}
	return slices.DeleteFunc(All(), func(h Harness) bool { return !slices.Contains(names, h.Name) }), nil
}

// Conversation finds the harness and conversation that a command's environment names.
// Variables are inherited, so under nested harnesses this is a guess: Claude Code,
// which most often starts the others, comes last.
func Conversation(getenv func(string) string) (h Harness, id string, found bool) {
	for _, h := range slices.Backward(All()) {
		for _, name := range h.conversationVariables {
			if id := getenv(name); id != "" {
				return h, id, true
			}
		}
	}
	return Harness{}, "", false
}
