//go:build unix

package hook

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/testutil"
)

func (r rig) expectFaults(causes ...string) {
	r.T.Helper()
	faults := r.audit().Faults
	for _, cause := range causes {
		if !slices.ContainsFunc(faults, func(f struct{ Reason string }) bool { return strings.Contains(f.Reason, cause) }) {
			r.T.Errorf("no record of %q among %v", cause, faults)
		}
	}
}

func (r rig) expectOpen(what string, got hook.Reading, command, cause string) {
	r.T.Helper()
	r.expect(what, got.Diagnostic, cause)
	if !got.Runs || got.Command != command {
		r.T.Errorf("%s: the command does not run as written: %.200v", what, got)
	}
}

func TestBadInputFailsOpenInEveryDialect(t *testing.T) {
	r := newRig(t)
	inputs := map[string]string{
		"it is empty":       "",
		"not valid JSON":    `{"tool_name":"Bash","tool_input":{"command":"git commit-`,
		"not a JSON object": `["git commit-tree"]`,
		"names no tool":     `{}`,
		"max depth":         `{"a":` + strings.Repeat("[", 20_000),
	}
	for cause, stdin := range inputs {
		for _, adapter := range hook.Adapters() {
			r.expectOpen(adapter+", "+cause, r.read(adapter, commitTree, stdin), commitTree, cause)
		}
	}
	r.expectOpen("no command", r.read("codex", "x", `{"tool_name":"Bash","tool_input":{"command":7}}`), "x", "has no command")
	r.expectFaults("it is empty", "not valid JSON", "not a JSON object", "names no tool", "max depth", "has no command")
}

func TestTextThatCannotBeJudgedRunsAsWritten(t *testing.T) {
	r := newRig(t)
	for cause, command := range map[string]string{
		"does not parse":    "npm test && (",
		"longer than 1 MiB": "npm test #" + strings.Repeat("x", classifier.MaxCommandBytes),
		"larger than 8 MiB": strings.Repeat("x", hook.MaxPayload),
		"nest":              strings.Repeat("( ", 50_000) + "npm test" + strings.Repeat(" )", 50_000),
	} {
		r.expectOpen(cause, r.judge("claude-code", command), command, cause)
		r.expectFaults(cause)
	}
}

func TestABadFlagNeverExitsWithTheStatusThatBlocks(t *testing.T) {
	r := newRig(t)
	payload := string(hook.Payload("claude-code", "npm test", r.Dir))
	for cause, args := range map[string][]string{
		"must be one of":  nil,
		`not ""`:          {"--adapter"},
		`not "emacs"`:     {"--adapter=emacs"},
		`not "--verbose"`: {"--adapter", "claude-code", "--verbose"},
	} {
		r.expectOpen(cause, hook.ReadReply("claude-code", []byte(r.raw(payload, args...)), 0, "npm test"), "npm test", cause)
		r.expectFaults(cause)
	}
	r.expect("help", r.Run("hook", "--help").Stdout, "always exits 0")
}

func TestAStdinThatNeverEndsReachesTheTimeLimit(t *testing.T) {
	r := newRig(t)
	open, writer, err := os.Pipe()
	testutil.Must(t, err)
	defer open.Close()
	defer writer.Close()
	cmd := r.Command(r.Tollrun, "hook", "--adapter", "gemini")
	cmd.Stdin = open
	result := r.Finish(cmd)
	r.expectOpen("gemini", hook.ReadReply("gemini", []byte(result.Stdout), result.Code, "ls"), "ls", "time limit")
	r.expectFaults("time limit")
}

func TestAConfigThatWasNeverGoodRewritesNothingAndStillDenies(t *testing.T) {
	r := newRig(t)
	r.Write(".tollrun.toml", guard+"unknown = 1\n")
	for _, adapter := range hook.Adapters() {
		r.expectOpen(adapter, r.judge(adapter, "npm test"), "npm test", ".tollrun.toml:5")
		if r.judge(adapter, commitTree).Runs {
			t.Errorf("%s no longer denies", adapter)
		}
	}
	r.expectFaults(".tollrun.toml:5")
}

func TestTheLastGoodRulesHoldWhileTheConfigHasAnError(t *testing.T) {
	r := newRig(t)
	const rule, slip = "guard.deny = [{ pattern = \"terraform apply\" }]\n", "deadline = 30m\n"
	r.Write(".tollrun.toml", slip+rule)
	r.expectOpen("never good", r.judge("codex", "terraform apply"), "terraform apply", "never had any")
	r.Write(".tollrun.toml", rule)
	r.expectSame("good", r.judge("codex", "ls").Diagnostic, "")
	r.Write(".tollrun.toml", slip+rule)
	got := r.judge("codex", "terraform apply")
	r.expect("broken", got.Diagnostic, ".tollrun.toml:1", "last good settings and rules hold")
	if got.Runs {
		t.Error("the slip lifted the rule")
	}
}

func TestADenialNeedsNoAgentAndItsRecordWaitsForOne(t *testing.T) {
	r := newRig(t)
	alone := r.with()
	alone.Tollrun = filepath.Join(r.Dir, "tollrun")
	testutil.Must(t, r.Command("cp", r.Tollrun, alone.Tollrun).Run())
	if got := alone.judge("claude-code", commitTree); got.Runs || got.Diagnostic != "" {
		t.Errorf("without an agent: %+v", got)
	}
	r.expect("the start", alone.ask("claude-code", r.event("SessionStart", nil)).SystemMessage, "not installed", "still denied")

	agent := r.Agent().PID
	testutil.Must(t, syscall.Kill(agent, syscall.SIGSTOP))
	got := r.judge("claude-code", commitTree+"y")
	testutil.Must(t, syscall.Kill(agent, syscall.SIGCONT))
	if got.Runs {
		t.Errorf("with a stopped agent: %+v", got)
	}
	// The second came both by socket and by spool.
	if denials := r.audit().Denials; len(denials) != 2 {
		t.Errorf("recorded %+v", denials)
	}
}

func TestWithoutAUsableHomeTheHookStillDeniesAndSaysWhatIsLost(t *testing.T) {
	r := newRig(t)
	for cause, broken := range map[string]rig{
		"keeps no record":            r.with("HOME=", "TOLLRUN_HOME="),
		"no record of this was kept": r.with("TOLLRUN_HOME=" + filepath.Join(r.Write("file", ""), "state")),
	} {
		got := broken.judge("claude-code", commitTree)
		r.expect(cause, got.Diagnostic, cause)
		if got.Runs {
			t.Errorf("%s: the command runs", cause)
		}
	}
}
