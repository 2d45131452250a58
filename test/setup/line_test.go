//go:build unix

package setup

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/harness/settings"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/testutil"
)

// Where each harness finds the command that it runs before a tool.
var beforeTool = []struct{ adapter, file, path string }{
	{"claude-code", ".claude/settings.json", "hooks PreToolUse 0 hooks 0 command"},
	{"codex", ".codex/hooks.json", "hooks PreToolUse 0 hooks 0 command"},
	{"cursor", ".cursor/hooks.json", "hooks preToolUse 0 command"},
	{"gemini", ".gemini/settings.json", "hooks BeforeTool 0 hooks 0 command"},
	{"qwen", ".qwen/settings.json", "hooks PreToolUse 0 hooks 0 command"},
	{"copilot", ".github/hooks/tollrun.json", "hooks preToolUse 0 bash"},
}

func TestHookLinesDenyAndOutliveTheProgram(t *testing.T) {
	t.Parallel()
	t.Run("project", func(t *testing.T) { testHookLines(t) })
	t.Run("user", func(t *testing.T) { testHookLines(t, "--user") })
}

func testHookLines(t *testing.T, flags ...string) {
	// The copy is not on PATH, and has no daemon beside it: so this test begins no session.
	e := testutil.New(t)
	e.Vars[0] = "PATH=" + onlyTools(t)
	program, err := os.ReadFile(e.Tollrun)
	testutil.Must(t, err)
	installed := e.Write(`it's a "$(dir)" é/tollrun`, string(program))
	testutil.Eventually(t, "the copy to start", func() bool { // a sibling's fork may still hold it open
		return e.Command(installed, append([]string{"init", "--adapter", strings.Join(config.Adapters(), ",")}, flags...)...).Run() == nil
	})

	// Longer than a pipe's buffer, so that a line which does not read it breaks the pipe.
	command := "git commit-tree HEAD^{tree} #" + strings.Repeat("x", 100<<10)
	before := ""
	eachReply := func(check func(hook.Reading) bool) {
		t.Helper()
		for _, h := range beforeTool {
			file := filepath.Join(e.Dir, h.file)
			if len(flags) > 0 {
				file = filepath.Join(e.UserHome, strings.Replace(h.file, ".github", ".copilot", 1))
			}
			doc, err := settings.ReadJSON(file)
			testutil.Must(t, err)
			payload := bytes.NewBuffer(hook.Payload(h.adapter, command, e.Dir))
			cmd := e.Command("sh", "-c", before+doc.Scalar(strings.Fields(h.path)...))
			cmd.Stdin = payload
			result := e.Finish(cmd)
			if !check(hook.ReadReply(h.adapter, []byte(result.Stdout), result.Code, command)) || result.Code != 0 || payload.Len() > 0 {
				t.Errorf("%s left %d bytes unread, and answered %+v", h.adapter, payload.Len(), result)
			}
		}
	}
	eachReply(func(r hook.Reading) bool { return !r.Runs })
	warns := func(r hook.Reading) bool { return r.Runs && strings.Contains(r.Diagnostic, "tollrun init") }
	if runtime.GOOS == "linux" { // where Go's runtime cannot start under this limit
		before = "ulimit -c 0; ulimit -v 100000; "
		eachReply(warns)
		before = ""
	}
	for _, broken := range []string{"#!/bin/sh\nexit 2\n", "#!/bin/sh\nkill -KILL $$\n", string(program[:4096])} {
		testutil.Must(t, os.Remove(installed))
		testutil.Must(t, os.WriteFile(installed, []byte(broken), 0o755))
		eachReply(warns)
	}
	testutil.Must(t, os.Remove(installed))
	eachReply(warns)
	if len(flags) == 0 { // a teammate who never had tollrun
		testutil.Must(t, os.RemoveAll(filepath.Join(e.Home.State, "bin")))
		eachReply(func(r hook.Reading) bool { return r.Runs && r.Diagnostic == "" })
	}
}
