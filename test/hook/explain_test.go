//go:build unix

package hook

import (
	"os"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

func TestExplainShowsTheDecisionAndLeavesNoTrace(t *testing.T) {
	r := newRig(t)
	elsewhere := t.TempDir()
	r.writeHome(".claude/settings.json", `{"permissions":{"ask":["Bash(tsc:*)"]}}`)
	queued := r.Tollrun + " admission run --resource build --project-root " + r.Dir + " --label 'agent: tsc' -- tsc"
	for _, test := range []struct {
		args                  []string
		action, rule, command string
	}{
		{[]string{"ls | wc"}, "pass", "", "ls | wc"},
		{[]string{"cd a && tsc"}, "rewrite", "node/tsc", "cd a && " + queued},
		{[]string{"--cwd", elsewhere, "tsc"}, "wait", "node/tsc", "tsc"},
		{[]string{"--adapter", "claude-code", "tsc"}, "wait", "node/tsc", "tsc"},
		{[]string{"git", "commit-tree", "a b"}, "deny", "git/commit-tree", "git commit-tree 'a b'"},
	} {
		got := testutil.JSON[struct{ Action, Rule, Command, Classifier string }](r.Env, append([]string{"explain"}, test.args...)...)
		if got.Action != test.action || got.Rule != test.rule || got.Command != test.command || got.Classifier == "" {
			t.Errorf("%q: %+v", test.args, got)
		}
	}
	r.expect("under a rule", r.Run("explain", "--adapter", "claude-code", "tsc").Stdout, "past the permission rules in "+r.UserHome)
	testutil.Must(t, os.WriteFile(elsewhere+"/.tollrun.toml", []byte("git.protct = true"), 0o644))
	r.expect("a broken config", r.Run("explain", "--cwd", elsewhere, "tsc").Stdout, "did you mean git.protect?", "never had any")
	if out := r.Run("explain", "echo '\x1b[2J'").Stdout; strings.Contains(out, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", out)
	}
	if left, _ := os.ReadDir(r.Home.State); len(left) != 1 {
		t.Errorf("beside the config, the home now holds %v", left)
	}
}

func TestExplainJudgesAsTheWaitDoesAndSaysWhyACommandPasses(t *testing.T) {
	r := newRig(t)
	r.Write(".tollrun.toml", "[admission.guard]\nlight = [\"npm run lint\"]\nadapters = [\"gemini\"]\n")
	r.partialClone("clone", gitfixture.MinCommits)
	for _, test := range []struct{ adapter, command, action, way, reason string }{
		{"", "go test ./internal/...", "wait", "wait", ""},
		{"gemini", "npm test &", "wait", "pause", ""},
		{"", "git -C clone blame README", "pass", "budget", ""},
		{"codex", "npm test", "pass", "", "does not name codex"},
		{"", "npm run lint", "pass", "", "light"},
		{"", commitTree, "deny", "", ""},
	} {
		got := testutil.JSON[struct{ Action, Way, Command, Reason string }](r.Env, "explain", "--adapter="+test.adapter, test.command)
		if got.Action != test.action || got.Way != test.way || got.Command != test.command || !strings.Contains(got.Reason, test.reason) {
			t.Errorf("%s: %+v", test.command, got)
		}
	}
}

func TestExplainRefusesBadUsage(t *testing.T) {
	r := newRig(t)
	for cause, args := range map[string][]string{
		"needs a shell command": nil,
		"no such file":          {"--cwd", "missing", "ls"},
		"not a directory":       {"--cwd", ".tollrun.toml", "ls"},
		"put it after --":       {"git", "log", "-S", "x"},
		"must be one of":        {"--adapter", "emacs", "ls"},
	} {
		result := r.Run(append([]string{"explain"}, args...)...)
		r.expect(cause, result.Stderr, cause)
		if result.Code != protocol.ExitUsage {
			t.Errorf("%s: %+v", cause, result)
		}
	}
}
