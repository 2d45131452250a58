//go:build unix

package hook

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

func TestAllDenyAndTwoRewriteUnlessTheConfigNamesTheOthers(t *testing.T) {
	r := newRig(t)
	for _, adapter := range hook.Adapters() {
		denied := r.judge(adapter, "true && "+commitTree)
		r.expect(adapter, denied.Reason, "peer's commit", r.Tollrun+" admission status")
		if denied.Runs {
			t.Errorf("%s runs a denied command", adapter)
		}
		if got := r.judge(adapter, "ls -l"); got != (hook.Reading{Runs: true, Command: "ls -l"}) {
			t.Errorf("%s on an ordinary command: %+v", adapter, got)
		}
		if got := r.judge(adapter, "cargo build"); (got.Command != "cargo build") != (adapter == "claude-code" || adapter == "codex") {
			t.Errorf("%s by default: %+v", adapter, got)
		}
	}
	r.Write(".tollrun.toml", guard+everyone)
	prefix := fmt.Sprintf("%s admission run --resource build --project-root %s --label 'agent: cargo build' ", r.Tollrun, r.Dir)
	for _, adapter := range []string{"claude-code", "codex", "cursor", "opencode", "gemini", "copilot"} {
		once := r.judge(adapter, "cargo build").Command
		if !strings.HasPrefix(once, prefix) || !strings.HasSuffix(once, " -- cargo build") {
			t.Errorf("%s when named: %s", adapter, once)
		}
		r.expectSame(adapter+" on its own rewrite", r.judge(adapter, once).Command, once)
	}
}

func TestClaudeCodeKeepsEveryFieldAndGivesNoDecision(t *testing.T) {
	r := newRig(t)
	const unknown = `{"big":12345678901234567890,"list":[null,1.50]}`
	payload := r.event("PreToolUse", doc{"command": "npm test", "description": "é", "future": json.RawMessage(unknown)})
	got := r.ask("claude-code", payload)
	r.expectSame("decision", got.Specific.PermissionDecision, "")
	r.expectSame("description", string(got.Specific.UpdatedInput["description"]), `"é"`)
	r.expectSame("unknown field", string(got.Specific.UpdatedInput["future"]), unknown)
	if context := got.Specific.AdditionalContext; !strings.Contains(context, "queued `npm test`") || strings.Contains(context, "\n") {
		t.Errorf("the model is told %q", context)
	}
	r.expectSame("a second firing", r.ask("claude-code", payload).command(), got.command())
	r.expectSame("a pass", r.send("claude-code", r.event("PreToolUse", doc{"command": "ls", "timeout": 1})), "")
}

func TestClaudeCodeTimeoutRisesAndTheWaitEndsBeforeIt(t *testing.T) {
	r := newRig(t)
	for _, test := range []struct {
		input         doc
		variable      string
		timeout, wait string
	}{
		{doc{}, "", "600000", "9m"},
		{doc{"timeout": 5000}, "", "600000", "9m"},
		{doc{"timeout": nil}, "", "600000", "9m"},
		{doc{"timeout": 900000}, "", "900000", "9m"}, // the harness clamps it
		{doc{"timeout": 1200000}, "BASH_MAX_TIMEOUT_MS=1800000", "1200000", "18m"},
		{doc{}, "BASH_DEFAULT_TIMEOUT_MS=1200000", "1200000", "18m"},
		{doc{}, "BASH_MAX_TIMEOUT_MS=300000", "600000", "4m30s"},
		{doc{"run_in_background": true}, "", "", "9m"},
		{doc{"run_in_background": true, "timeout": 20000}, "", "20000", "18s"},
	} {
		test.input["command"] = "tsc"
		got := r.with(test.variable).ask("claude-code", r.event("PreToolUse", test.input))
		what := fmt.Sprint(test.input, test.variable)
		r.expectSame(what, string(got.Specific.UpdatedInput["timeout"]), test.timeout)
		r.expect(what, got.command(), " --wait "+test.wait+" -- tsc")
	}
}

func TestCodexGetsAllowOnlyBesideARewriteInTheFormItSent(t *testing.T) {
	r := newRig(t)
	r.expectSame("a pass", r.send("codex", r.event("PreToolUse", doc{"command": "ls"})), "")
	for _, key := range []string{"command", "cmd"} {
		got := r.ask("codex", r.event("PreToolUse", doc{key: "cd a && cargo build"})).Specific
		r.expectSame(key, got.PermissionDecision, "allow")
		r.expect(key, string(got.UpdatedInput[key]), `"cd a && `+r.Tollrun+" admission run")

		argv := func(sent ...string) (words []string) {
			updated := r.ask("codex", r.event("PreToolUse", doc{key: sent})).Specific.UpdatedInput
			if err := json.Unmarshal(updated[key], &words); err != nil {
				t.Fatalf("%q: %v", sent, err)
			}
			return words
		}
		for _, shell := range [][]string{{"bash", "-lc"}, {"/bin/sh", "-c"}, {"zsh", "-o", "pipefail", "-l", "-c"}} {
			words := argv(append(shell, "cd a && tsc", "name", "$1")...)
			if n := len(shell); len(words) != n+3 || !slices.Equal(words[:n], shell) || words[n+2] != "$1" || !strings.HasPrefix(words[n], "cd a && "+r.Tollrun) {
				t.Errorf("%q became %q", shell, words)
			}
		}
		sent := []string{"npm", "run", "build", "--", "a b", "$HOME;", "it's\n"}
		if words := argv(sent...); words[0] != r.Tollrun || !slices.Equal(words[len(words)-len(sent)-1:], append([]string{"--"}, sent...)) {
			t.Errorf("%q became %q", sent, words)
		}
		r.expectSame("argv denial", r.ask("codex", r.event("PreToolUse", doc{key: []string{"git", "commit-tree", "x"}})).Specific.PermissionDecision, "deny")
		r.expectSame("argv mention", r.send("codex", r.event("PreToolUse", doc{key: []string{"echo", "a; git commit-tree x"}})), "")
	}
}

func TestOtherToolsAndWindowsShellsPassThrough(t *testing.T) {
	r := newRig(t)
	for _, command := range []string{commitTree, "npm test"} {
		for _, change := range []doc{
			{"tool_name": "Write"},
			{"tool_name": "mcp__db__run"},
			{"hook_event_name": "SomeFutureEvent"},
			{"cwd": `C:\src\app`},
			{"cwd": "d:/src"},
			{"cwd": `\\server\share`},
			{"tool_input": doc{"command": []string{`C:\Windows\PowerShell.exe`, "-Command", command}}},
			{"tool_input": doc{"command": []string{"cmd", "/c", command}}},
		} {
			for _, adapter := range []string{"claude-code", "codex"} {
				r.expectSame(fmt.Sprint(adapter, change), r.send(adapter, r.event("PreToolUse", doc{"command": command}, change)), "")
			}
		}
	}
}

func TestEachHarnessesOwnDirectoryIsHonoured(t *testing.T) {
	r := newRig(t)
	r.Write(".tollrun.toml", guard+everyone)
	clone := r.partialClone("clone", gitfixture.MinCommits)
	for adapter, shape := range map[string]string{
		"codex":    `{"tool_name":"Bash","cwd":SESSION,"tool_input":{"command":COMMAND,"workdir":DIR}}`,
		"gemini":   `{"hook_event_name":"BeforeTool","tool_name":"run_shell_command","cwd":SESSION,"tool_input":{"command":COMMAND,"dir_path":DIR}}`,
		"cursor":   `{"hook_event_name":"preToolUse","tool_name":"Shell","workspace_roots":[SESSION],"tool_input":{"command":COMMAND,"cwd":DIR}}`,
		"opencode": `{"directory":SESSION,"input":{"tool":"bash"},"output":{"args":{"command":COMMAND,"workdir":DIR}}}`,
	} {
		payload := func(command, dir string) string {
			return strings.NewReplacer("SESSION", `"`+r.Dir+`"`, "COMMAND", `"`+command+`"`, "DIR", `"`+dir+`"`).Replace(shape)
		}
		const scan = "git log -Sneedle"
		for dir, runs := range map[string]bool{"": true, "clone": false, filepath.Join(clone.Dir, "src"): false} {
			if got := r.read(adapter, scan, payload(scan, dir)); got.Runs != runs || got.Diagnostic != "" {
				t.Errorf("%s in %q: %+v", adapter, dir, got)
			}
		}
		// These harnesses replace the input, so a rewrite must repeat the directory.
		r.expect(adapter, r.raw(payload("tsc", "clone"), "--adapter", adapter), "admission run", `:"clone"`)
	}
}

func TestUnderAnotherHarnessTheHookDeniesAndNeverRewrites(t *testing.T) {
	r := newRig(t)
	r.Write(".tollrun.toml", guard+everyone)
	for _, test := range []struct {
		wired, denial string
		signs         doc
	}{
		{"claude-code", `"permission":"deny"`, doc{"hook_event_name": "preToolUse", "tool_name": "Shell", "cursor_version": "2"}},
		{"claude-code", `"permissionDecision":"deny"`, doc{"timestamp": "2026-01-01T00:00:00Z"}}, // Copilot
		{"codex", `"permissionDecision":"deny"`, doc{"prompt_id": "p"}},                          // Claude Code
		{"copilot", `"permissionDecision":"deny"`, doc{"prompt_id": "p"}},
	} {
		send := func(command string) string {
			payload := r.event("PreToolUse", doc{"command": command}, test.signs)
			delete(payload, "tool_use_id")
			return strings.TrimSuffix(r.send(test.wired, payload), "{}\n")
		}
		r.expect(fmt.Sprint(test), send(commitTree), test.denial)
		if out := send("npm test"); strings.Contains(out, "admission run") {
			t.Errorf("%v: %s", test, out)
		}
	}
}

func TestOlderPayloadShapesStillDeny(t *testing.T) {
	r := newRig(t)
	for adapter, payload := range map[string]string{
		"copilot": `{"toolName":"bash","toolArgs":"{\"command\":\"git commit-tree x\"}"}`,
		"cursor":  `{"hook_event_name":"beforeShellExecution","command":"git commit-tree x"}`,
		"codex":   "\ufeff{\r\n\"tool_name\":\"shell\",\"session_id\":7,\"tool_input\":{\"command\":\"git commit-tree x\"}}\r\n",
	} {
		if got := r.read(adapter, "", payload); got.Runs {
			t.Errorf("%s: %+v", adapter, got)
		}
	}
}

func TestVariablesInTheHooksEnvironmentSwitchRulesOff(t *testing.T) {
	r := newRig(t)
	for _, prefix := range []string{"TOLLRUN_", "HARNERY_"} {
		for variable, command := range map[string]string{"ADMISSION_SKIP=1": "npm test", "ADMISSION_HELD=build": "npm test", "ALLOW_COMMIT_TREE=1": commitTree} {
			r.expectSame(prefix+variable, r.with(prefix+variable).judge("codex", command).Command, command)
		}
		if r.with(prefix+"ADMISSION_SKIP=1").judge("codex", commitTree).Runs {
			t.Error("skipping the queue allowed a denied command")
		}
	}
}

func TestProseIsNoCommandButTheSameTextFedToBashIs(t *testing.T) {
	r := newRig(t)
	const body = " <<'E'\ngit commit-tree and next build\nE"
	r.expectSame("prose", r.judge("claude-code", "cat >NOTES.md"+body).Command, "cat >NOTES.md"+body)
	if r.judge("claude-code", "bash"+body).Runs || r.judge("claude-code", display.Command([]string{"bash", "-c", commitTree})).Runs {
		t.Error("a shell's input was not judged")
	}
}
