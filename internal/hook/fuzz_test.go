package hook

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/harness"
)

// FuzzPayload gives any bytes to every adapter, with the rewrite on.
func FuzzPayload(f *testing.F) {
	h, told := listening(f)
	dir := f.TempDir()
	f.Setenv("HOME", dir)
	config := "[admission.guard]\nmode = 'rewrite'\nresource = 'build'\nadapters = " + "['" + strings.Join(Adapters(), "', '") + "']"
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
			`{"tool_name":"PowerShell","tool_input":{"command":"if ($x) { & 'git.exe' log | tsc }"}}`,
			`{"toolName":"bash","toolArgs":"{\"command\":\"tsc\"}","timestamp":1,"prompt_id":"p"}`,
		} {
			f.Add(uint8(i), []byte(payload))
		}
	}

	f.Fuzz(func(t *testing.T, which uint8, payload []byte) {
		args := []string{"--adapter", Adapters()[int(which)%len(Adapters())]}
		for _, args := range [][]string{args, append(args, "--session"), append(args, "--session", "--wait=1m")} {
			*told = nil // or it would grow with every input
			out := h.output(bytes.NewReader(payload), args...)
			if !validLines(out) {
				t.Fatalf("the reply is not JSON: %q", out)
			}
			line, _ := parseFlags(args)
			if bytes.Contains(out, []byte("internal error (panic)")) && !bytes.Contains(payload, []byte("panic")) {
				t.Fatalf("%s", out)
			}
			c, err := readCall(line.adapter, bytes.NewReader(payload))
			if err != nil || c.Event != harness.BeforeCommand || c.WindowsShell() {
				continue
			}
			r := judge(h.home, line, c)
			if (r.Denial != "" || r.Input != nil) && len(out) == 0 || r.Input != nil && r.Denial != "" {
				t.Fatalf("answered %+v to the event %d", r.Answer, c.Event)
			}
			bin, _ := os.Executable()
			want, _ := classifier.Strip(c.Text, bin)
			if got, found := classifier.Strip(r.decision.Command, bin); r.Input != nil && (!found || got != want) {
				t.Errorf("%q became %q", c.Text, r.decision.Command)
			}
		}
	})
}
