//go:build unix

package runner

import (
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/proc"
)

func TestAFirstProcessIsAHarnessOnlyByItsName(t *testing.T) {
	for _, c := range []struct {
		pid              int
		adapter, command string
		inherits         bool
	}{
		{1, "claude-code", "claude -p hello", false},
		{1, "gemini", "node /usr/local/bin/gemini", false},
		{1, "claude-code", "/bin/sh /run-claude.sh", true},
		{1, "claude-code", "python3 supervise.py claude", true},
		{1, "codex", "", true},
		{7, "codex", "python3 mine.py", false},
	} {
		if got := mayBeInit(proc.Description{InnerPID: c.pid, Argv: strings.Fields(c.command)}, c.adapter); got != c.inherits {
			t.Errorf("%+v: %t", c, got)
		}
	}
}

func TestRunsOnlyHook(t *testing.T) {
	for text, want := range map[string]bool{
		"tollrun hook --adapter codex":        true,
		"'/a b/tollrun' hook --adapter codex": true,
		"command -v tollrun >/dev/null || exit 0; exec tollrun hook --adapter codex --session": true,
		"tollrun hook --adapter codex; git log":                                                false,
		"cat payload | tollrun hook":                                                           false,
		"./script":                                                                             false,
	} {
		if got := runsOnlyHook([]string{"/bin/bash", "--noprofile", "-lc", text}); got != want {
			t.Errorf("%s: %t", text, got)
		}
	}
	if runsOnlyHook([]string{"node", "-c", "tollrun hook"}) || runsOnlyHook([]string{"sh", "-e", "-c"}) {
		t.Error("no shell with a text passed for one")
	}
}
