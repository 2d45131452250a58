//go:build unix

package hook

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

const queueOn = "[admission.guard]\nresource = 'build'\nlight = ['npm run build']\n"

// tell runs a hook line on one command, and returns what the daemon and the harness got.
func tell(t *testing.T, config, dir, command string, args ...string) (protocol.HookEvent, Reading) {
	t.Helper()
	h, told := listening(t)
	testutil.Must(t, os.WriteFile(h.home.Config(), []byte(config), 0o600))
	out := h.output(bytes.NewReader(Payload(args[0], command, dir)), append([]string{"--adapter"}, args...)...)
	return (*told)[0], ReadReply(args[0], out, 0, command)
}

func TestWhichCommandsWaitAndWhichAreRewritten(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("TOLLRUN_ADMISSION_HELD", "stale")
	const line = " --session --wait 5m"
	for _, test := range []struct{ config, line, command, want string }{
		{queueOn, "gemini" + line, "npm test", "heavy"},
		{queueOn, "codex" + line, "./crunch", "by its past runs"},
		{queueOn, "codex" + line, "npm run build", "never"},
		{queueOn, "codex" + line, "TOLLRUN_ADMISSION_SKIP=1 npm test", "never"},
		{queueOn, "codex" + line, "tsc --watch", "never"},
		{"", "codex" + line, "npm test", "heavy"},
		{"", "codex" + line, "cargo build", "heavy"},
		{"[admission", "codex" + line, "cargo build", "heavy, with a warning"},
		{"admission.guard.resource = ''", "codex" + line, "npm test", "never"},
		{"admission.guard.toolchains = ['go']", "codex" + line, "npm test", "by its past runs"},
		{queueOn + "adapters = ['codex']", "gemini" + line, "npm test", "never"},
		{queueOn + "mode = 'rewrite'", "codex" + line, "npm test", "rewritten"},
		{queueOn + "mode = 'rewrite'", "codex" + line, "cargo build", "never"},
		{queueOn + "mode = 'rewrite'", "gemini" + line, "npm test", "heavy"},
		{"admission.guard.mode = 'rewrite'", "codex" + line, "npm test", "heavy"},
		{queueOn, "codex --session", "npm test", "never, with a warning"},
		{queueOn, "codex", "npm test", "in no session, with a warning"},
		{queueOn, "codex", "ls", "in no session"},
		{"sessions.enabled = false\n" + queueOn, "codex" + line, "npm test", "in no session, with a warning"},
	} {
		event, reading := tell(t, test.config, t.TempDir(), test.command, strings.Fields(test.line)...)
		got := "never"
		switch command := event.Command; {
		case event.Harness == nil || command == nil || command.Text != test.command:
			got = "in no session"
		case command.Resource == "" && reading.Command != test.command:
			got = "rewritten"
		case command.Resource == "":
		case command.Wait != 5*time.Minute || reading.Command != test.command:
			got = "changed"
		case command.Heavy:
			got = "heavy"
		default:
			got = "by its past runs"
		}
		if reading.Diagnostic != "" {
			got += ", with a warning"
		}
		if got != test.want || got != "rewritten" && reading.Command != test.command {
			t.Errorf("%+v: %s: %+v, %+v", test, got, event.Command, reading)
		}
	}
}

func TestOnlyTheFlagBeginsASessionAndADenialIsNoCall(t *testing.T) {
	if event, _ := tell(t, queueOn, t.TempDir(), "ls", "codex", "--wait", "5m"); event.Harness != nil || event.Command != nil {
		t.Errorf("%+v", event)
	}
	if event, reading := tell(t, queueOn, t.TempDir(), "git commit-tree x", "codex", "--session"); event.Harness == nil || event.Command != nil || reading.Runs {
		t.Errorf("%+v", event)
	}
}

func TestACommandIsDescribedWithoutItsSecrets(t *testing.T) {
	const secret = "hunter2hunter2"
	event, _ := tell(t, queueOn+"[admission.resources.build]\ndeadline = '1m'", t.TempDir(),
		"cat >.env <<E\nKEY="+secret+"\nE\nnohup npm test -- --api-key="+secret+" &", "codex", "--session", "--wait=5m")
	command := *event.Command
	if !strings.Contains(command.Label, "npm test") || strings.Contains(command.Label, secret) || !command.Background || !command.Detaches || command.Limits.Deadline != time.Minute {
		t.Errorf("%+v", command)
	}
	if !strings.HasPrefix(command.Variable, "CODEX_TOOL_CALL_ID=") || !slices.Contains(event.Harness.Variables, "CODEX_SESSION_ID="+event.Session) {
		t.Errorf("%+v with %+v", command, event.Harness)
	}
}

func TestGitWorkInASessionNeedsNoPrefix(t *testing.T) {
	testutil.NeedProgram(t, "git")
	upstream, err := gitfixture.NewUpstream(filepath.Join(t.TempDir(), "upstream"), gitfixture.MinCommits)
	testutil.Must(t, err)
	clone, err := upstream.Clone(filepath.Join(t.TempDir(), "clone"), gitfixture.Blobless)
	testutil.Must(t, err)
	const blame = "git blame README"
	for _, mode := range []string{"wait", "rewrite"} {
		event, reading := tell(t, queueOn+"mode = '"+mode+"'\n[git]\ndeadline = '9s'", clone.Dir, blame, "codex", "--session", "--wait=5m")
		if command := event.Command; reading.Command != blame || command.GitDir == "" || command.GitDir != command.Repository || command.GitLimits.Deadline != 9*time.Second {
			t.Errorf("%s: %+v, %+v", mode, command, reading)
		}
		if _, reading := tell(t, "admission.guard.mode = '"+mode+"'", clone.Dir, blame, "codex"); (reading.Command != blame) != (mode == "rewrite") {
			t.Errorf("%s, with no session: %+v", mode, reading)
		}
	}
}

func TestTheDaemonHearsWhichSubagentCalls(t *testing.T) {
	for _, subagent := range []string{"", "a7"} {
		h, told := listening(t)
		payload := `{"hook_event_name":"PostToolUse","session_id":"s","agent_id":"` + subagent + `","tool_name":"Bash","tool_input":{"command":"ls"}}`
		h.output(strings.NewReader(payload), "--adapter", "claude-code", "--session")
		if event := (*told)[0]; event.Subagent != subagent || event.Session != "s" {
			t.Errorf("%+v", event)
		}
	}
}
