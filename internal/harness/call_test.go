package harness

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/repo"
)

func mustRead(t *testing.T, adapter, payload string) Call {
	t.Helper()
	h, err := Find(adapter)
	if err != nil {
		t.Fatal(err)
	}
	c, err := h.Read([]byte(payload))
	if err != nil || h.Name != adapter {
		t.Fatalf("%s as %s: %v", payload, h.Name, err)
	}
	return c
}

func TestTheExitStatusIsReadWhereTheHarnessTellsIt(t *testing.T) {
	const (
		claude  = `{"hook_event_name":"PostToolUse","tool_name":"Bash","tool_input":{"command":"x"},`
		gemini  = `{"hook_event_name":"AfterTool","tool_name":"run_shell_command","tool_input":{"command":"x"},"tool_response":{"llmContent":`
		copilot = `{"toolName":"bash","toolArgs":{"command":"x"},`
		cursor  = `{"tool_name":"Shell","tool_input":{"command":"x"},"hook_event_name":`
	)
	for _, test := range []struct{ adapter, payload, want string }{
		{"claude-code", claude + `"tool_response":{"interrupted":false}}`, "0"},
		{"claude-code", claude + `"error":"Exit code 3\nExit code 4"}`, "3"},
		{"claude-code", claude + `"tool_response":{"backgroundTaskId":"b"}}`, ""},
		{"codex", claude + `"tool_response":"Exit code 3"}`, ""},
		{"gemini", gemini + `"Output: x\nProcess Group PGID: 5"}}`, "0"},
		{"gemini", gemini + `"Output: x\nExit Code: 3\nProcess Group PGID: 5"}}`, "3"},
		{"gemini", gemini + `"Output: x\nSignal: 9\nProcess Group PGID: 5"}}`, ""},
		{"copilot", copilot + `"toolResult":{"textResultForLlm":"x\n<shellId: 1 completed with exit code 3>"}}`, "3"},
		{"copilot", copilot + `"error":"timed out"}`, ""},
		{"cursor", cursor + `"postToolUse","tool_output":"{\"exitCode\":0}"}`, "0"},
		{"cursor", cursor + `"postToolUseFailure","error_message":"x"}`, ""},
		{"opencode", `{"input":{"tool":"bash","args":{"command":"x"}},"exit":3}`, "3"},
		{"opencode", `{"input":{"tool":"bash","args":{"command":"x"}},"exit":null}`, ""},
	} {
		c, got := mustRead(t, test.adapter, test.payload), ""
		if c.Exit != nil {
			got = fmt.Sprint(*c.Exit)
		}
		if got != test.want || c.Event != AfterCommand {
			t.Errorf("%s: event %d with the status %q, want %q", test.payload, c.Event, got, test.want)
		}
	}
}

func TestACallWithNoIDHasTheSameOneBeforeAndAfter(t *testing.T) {
	id := func(session, command, more string) string {
		return mustRead(t, "copilot", fmt.Sprintf(`{"sessionId":%q,"cwd":"/a","toolName":"bash","toolArgs":{"command":%q}%s}`, session, command, more)).ID
	}
	if before := id("s", "tsc", ""); before != id("s", "tsc", `,"toolResult":{}`) || before == id("s", "ls", "") || before == id("t", "tsc", "") {
		t.Error("the id does not follow the conversation and the command")
	}
}

func TestPowerShellIsJudgedByItsCommands(t *testing.T) {
	for source, denied := range map[string]bool{
		`git commit-tree HEAD^{tree} -m x`:                        true,
		`if ($x -eq 1) { & 'C:\Git\bin\git.exe' commit-tree $t }`: true,
		"$c = git `\r\n  commit-tree $t 2>&1 | Out-String":        true,
		"Write-Host \"a `\" b\"; (git commit-tree x)":             true,
		`foreach ($f in $all) {git commit-tree $f}`:               true,
		`$env:TOLLRUN_ALLOW_COMMIT_TREE = '1'; git commit-tree x`: false,
		`$env:TOLLRUN_ALLOW_COMMIT_TREE=1; git commit-tree x`:     false,
		"Set-Content notes @'\ngit commit-tree x\n'@":             false,
		"<# git commit-tree x #> ls # git commit-tree x":          false,
		`echo 'git commit-tree x' | ForEach-Object { $_ } |`:      false,
	} {
		script := fromPowerShell(source)
		d := classifier.Classify(classifier.Policy{}, repo.New(repo.Options{}), classifier.Request{Command: script, Dir: "/"})
		if (d.Action == classifier.Deny) != denied || d.Diagnostic != "" {
			t.Errorf("%q became %q: %s %s", source, script, d.Action, d.Diagnostic)
		}
	}
}

// FuzzRewrite wants a rewrite to change the command, raise the timeout, and touch nothing else.
func FuzzRewrite(f *testing.F) {
	f.Add(`{"cmd":["bash","-o","pipefail","-lc","tsc"],"workdir":"a","timeout":1e9}`)
	f.Add(`{"command":["npm","test","a b"],"timeout":"9","x":[{"big":12345678901234567890}]}`)
	f.Add(`{"command":"tsc","description":"<é>"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		c, err := claude().Read([]byte(`{"tool_name":"Bash","tool_input":` + arguments + `}`))
		if err != nil || c.Event != BeforeCommand {
			return
		}
		raw, err := c.Rewrite("wrap "+c.Text, true)
		if err != nil {
			return
		}
		before := c.input
		updated, _ := parseObject(raw)
		for key, value := range before.fields {
			if key != before.key && key != "timeout" && !bytes.Equal(object{"": updated[key]}.json(), object{"": value}.json()) {
				t.Errorf("%s was %s and is %s", key, value, updated[key])
			}
		}
		after, err := readInput(updated)
		if err != nil || updated.milliseconds("timeout") < before.fields.milliseconds("timeout") {
			t.Fatalf("%s became %s: %v", arguments, raw, err)
		}
		if before.argv != nil && before.script == 0 {
			if !slices.Equal(after.argv[1:], before.argv) {
				t.Errorf("%q became %q", before.argv, after.argv)
			}
		} else if after.text != "wrap "+c.Text || len(after.argv) != len(before.argv) {
			t.Errorf("%q became %q", c.Text, after.text)
		}
	})
}
