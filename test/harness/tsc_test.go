//go:build harness && linux

package harness

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// This test is here because the compiler comes from npm, as the harnesses do.
func TestRealTypeScriptCompilerGoesThroughHookBashQueueAndCgroup(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Write(".tollrun.toml", "[admission.guard]\nmode = \"rewrite\"\nresource = \"build\"\n")
	e.Write("web/package.json", "{}")
	e.Write("web/tsconfig.json", `{"compilerOptions": {"lib": ["es5"], "types": []}}`)
	e.Write("web/main.ts", "const count: number = 'many';\n")
	bin := filepath.Join(e.Dir, "web", "node_modules", ".bin")
	testutil.Must(t, os.MkdirAll(bin, 0o755))
	testutil.Must(t, os.Symlink(installed(t, "typescript/bin/tsc"), filepath.Join(bin, "tsc")))
	e.Vars = append(e.Vars, "npm_config_offline=true", "npm_config_update_notifier=false")

	const command = "set -o pipefail; cd web && npx tsc --noEmit 2>&1 | tail -n 5"
	cmd := e.Command(e.Tollrun, "hook", "--adapter", "claude-code")
	cmd.Stdin = bytes.NewReader(hook.Payload("claude-code", command, e.Dir))
	reply := e.Finish(cmd)
	result := e.Bash(hook.ReadReply("claude-code", []byte(reply.Stdout), reply.Code, command).Command)
	if result.Code != 2 || !strings.HasPrefix(result.Stdout, "main.ts(1,7): error TS2322") {
		t.Fatalf("the type error was lost: %+v", result)
	}
	job := e.AwaitJob("the check to complete", func(j protocol.Job) bool { return j.State == protocol.Completed })
	if job.Label != "agent: npx tsc --noEmit" || *job.ExitCode != 2 || job.MemoryEnforced != (job.MemoryLimit > 0) || job.Containment == "process-group" || job.PeakMemory < 20<<20 {
		t.Errorf("the compiler did not run in its cgroup: %+v", job)
	}
}
