package hook

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/protocol"
)

// FuzzPayload gives any bytes to every adapter, with the rewrite on.
func FuzzPayload(f *testing.F) {
	h, told := listening(f)
	dir := f.TempDir()
	f.Setenv("HOME", dir)
	config := "[admission.guard]\nresource = 'build'\nadapters = " + string(list(Adapters(), quoted))
	if err := os.WriteFile(h.home.Config(), []byte(config), 0o600); err != nil {
		f.Fatal(err)
	}
	for i, name := range Adapters() {
		for _, command := range []string{"ls", "cd a && npm test 2>&1 | tail", "git commit-tree x"} {
			f.Add(uint8(i), Payload(name, command, "/nowhere"))
		}
		for _, payload := range []string{
			`{"tool_name":"Bash","cwd":"C:\\x","tool_input":{"cmd":["bash","-o","pipefail","-lc","tsc"],"workdir":"a","timeout_ms":1e3}}`,
			`{"tool_name":"Bash","tool_input":{"command":["npm","test","a b"],"timeout":"9","run_in_background":true,"x":[{}]}}`,
			`{"hook_event_name":"PermissionRequest","permission_mode":"default","tool_name":"Bash","tool_input":{"command":"tsc"}}`,
			`{"hook_event_name":"AfterTool","tool_name":"run_shell_command","tool_input":{"command":"t --call a --owner b -- tsc"}}`,
			`{"hook_event_name":"beforeShellExecution","cursor_version":"1","command":"tsc","workspace_roots":["/a"]}`,
			`{"hook_event_name":"Stop","stop_hook_active":true,"loop_count":1,"stopReason":"x","sessionId":"s","started":true}`,
			`{"toolName":"bash","toolArgs":"{\"command\":\"tsc\"}","timestamp":1,"prompt_id":"p"}`,
		} {
			f.Add(uint8(i), []byte(payload))
		}
	}

	f.Fuzz(func(t *testing.T, which uint8, payload []byte) {
		a := adapters()[int(which)%len(adapters())]
		*told = nil
		out := h.reply([]string{"--adapter", a.name}, bytes.NewReader(payload))
		if !validLines(out) {
			t.Fatalf("the reply is not JSON: %q", out)
		}
		for _, event := range *told {
			if line := requestLine(event); !json.Valid(line) {
				t.Fatalf("the daemon cannot read %.200q", line)
			}
		}

		c, r := h.decide(a, nil, bytes.NewReader(payload))
		if slices.ContainsFunc(r.records, func(r protocol.Record) bool { return strings.HasPrefix(r.Reason, "internal error") }) {
			t.Fatal(r.warning)
		}
		if (r.denial != "" || r.input != nil) && (c.event != beforeCommand || len(out) == 0) || r.denial != "" && r.input != nil || r.approve {
			t.Fatalf("answered %+v to the event %d", r.answer, c.event)
		}
		if r.input != nil {
			checkOnlyAPrefixIsNew(t, c.input, r.input)
		}
	})
}

func checkOnlyAPrefixIsNew(t *testing.T, before input, updated object) {
	for key, value := range before.fields {
		if key != before.key && key != "timeout" && !bytes.Equal(updated[key], value) {
			t.Errorf("%s was %s and is %s", key, value, updated[key])
		}
	}
	if updated.milliseconds("timeout") < before.fields.milliseconds("timeout") {
		t.Errorf("the timeout fell to %s", updated["timeout"])
	}
	after, err := readInput(updated)
	if err != nil {
		t.Fatal(err)
	}
	if before.argv != nil && before.script == 0 {
		if added := len(after.argv) - len(before.argv); added <= 0 || !slices.Equal(after.argv[added:], before.argv) {
			t.Errorf("%q became %q", before.argv, after.argv)
		}
		return
	}
	bin, _ := os.Executable()
	want, _ := classifier.Strip(before.text, bin)
	if got, found := classifier.Strip(after.text, bin); !found || got != want || len(after.argv) != len(before.argv) {
		t.Errorf("%q became %q", before.text, after.text)
	}
}
