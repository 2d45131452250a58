//go:build unix

package runner

import "testing"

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
