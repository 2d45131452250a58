//go:build unix

package setup

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/cli/setup"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/testutil"
)

// Where each harness finds the command that it runs before a tool.
var beforeTool = []struct{ adapter, file, path string }{
	{"claude-code", ".claude/settings.json", "hooks PreToolUse 0 hooks 0 command"},
	{"codex", ".codex/hooks.json", "hooks PreToolUse 0 hooks 0 command"},
	{"cursor", ".cursor/hooks.json", "hooks preToolUse 0 command"},
	{"gemini", ".gemini/settings.json", "hooks BeforeTool 0 hooks 0 command"},
	{"copilot", ".github/hooks/tollrun.json", "hooks preToolUse 0 bash"},
}

func TestHookLinesDenyAndOutliveTheProgram(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	program, err := os.ReadFile(e.Tollrun)
	testutil.Must(t, err)
	installed := e.Write(`it's a "$(dir)" é/tollrun`, string(program))
	testutil.Eventually(t, "the copy to start", func() bool { // a sibling's fork may still hold it open
		return e.Command(installed, "init", "--adapter", strings.Join(config.Adapters(), ",")).Run() == nil
	})

	// Longer than a pipe's buffer, so that a line which does not read it breaks the pipe.
	command := "git commit-tree HEAD^{tree} #" + strings.Repeat("x", 100<<10)
	eachReply := func(check func(hook.Reading) bool) {
		t.Helper()
		for _, h := range beforeTool {
			doc, err := setup.ReadJSON(filepath.Join(e.Dir, h.file))
			testutil.Must(t, err)
			payload := bytes.NewBuffer(hook.Payload(h.adapter, command, e.Dir))
			cmd := e.Command("sh", "-c", doc.Scalar(strings.Fields(h.path)...))
			cmd.Stdin = payload
			result := e.Finish(cmd)
			if !check(hook.ReadReply(h.adapter, []byte(result.Stdout), result.Code, command)) || result.Code != 0 || payload.Len() > 0 {
				t.Errorf("%s left %d bytes unread, and answered %+v", h.adapter, payload.Len(), result)
			}
		}
	}
	eachReply(func(r hook.Reading) bool { return !r.Runs })
	testutil.Must(t, os.Remove(installed))
	eachReply(func(r hook.Reading) bool { return r.Runs && strings.Contains(r.Diagnostic, "tollrun init") })
}
