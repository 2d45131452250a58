//go:build linux

package bench

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

var safetyNet = flag.String("safety-net", "cc-safety-net", "`path` of that hook, as a peer")

const (
	ordinary = "git status --short && grep -rn TODO src | head -n 20"
	heavy    = "cd src && npx tsc --noEmit 2>&1 | tail -n 20"
	scan     = "git log --oneline -S needle"
)

// guardedClone makes e.Dir a partial clone that has the rewrite on.
func guardedClone(e *testutil.Env) {
	upstream, err := gitfixture.NewUpstream(filepath.Join(e.Dir, "upstream"), gitfixture.MinCommits)
	testutil.Must(e.T, err)
	clone, err := upstream.Clone(filepath.Join(e.Dir, "clone"), gitfixture.Blobless)
	testutil.Must(e.T, err)
	e.Dir = clone.Dir
	e.Write(".tollrun.toml", "[admission.guard]\nresource = \"build\"\ntoolchains = [\"node\", \"go\"]\n")
}

func payload(e *testutil.Env, event, command string) string {
	return fmt.Sprintf(`{"session_id":"bench","transcript_path":"/dev/null","cwd":%q,"permission_mode":"default","hook_event_name":%q,`+
		`"tool_name":"Bash","tool_input":{"command":%q,"description":"Run a command"},"tool_use_id":"toolu_01"}`, e.Dir, event, command)
}

func hook(e *testutil.Env, event, command, want string) trial {
	return process{[]string{e.Tollrun, "hook", "--adapter", "claude-code"}, payload(e, event, command), want}.in(e)
}

func BenchmarkHook(b *testing.B) {
	e := testutil.New(b)
	guardedClone(e)
	e.Agent()
	m := medians(*rounds, empty(e),
		hook(e, "PreToolUse", ordinary, ""),
		hook(e, "PreToolUse", heavy, "admission run"),
		hook(e, "PreToolUse", scan, `"deny"`),
		hook(e, "PostToolUse", ordinary, ""),
		hook(e, "PreToolUse", "ls -la", ""),
		process{[]string{yardstick(e, "parseonly")}, payload(e, "PreToolUse", ordinary), ""}.in(e))
	row("empty Go program", ms(m[0]), "")
	row("a hook that only decodes and parses", against(m[6], m[0]), "")
	targetRatio(b, "hook, ordinary command", m[5], m[0], 1.6)
	targetRatio(b, "hook, ordinary git in a partial clone", m[1], m[0], 1.6)
	targetRatio(b, "hook, rewrite", m[2], m[0], 2)
	targetRatio(b, "hook, denial", m[3], m[0], 2)
	row("hook, after the call", against(m[4], m[0]), "")
}

// The peer has a run of its own, since it would push the others out of the CPU's caches.
func BenchmarkHookPeer(b *testing.B) {
	e := testutil.New(b)
	guardedClone(e)
	peer := []string{need(b, *safetyNet, "it with npm"), "hook", "--coding-cli"}
	m := medians(*rounds/10, empty(e), process{peer, payload(e, "PreToolUse", ordinary), ""}.in(e))
	row("cc-safety-net, ordinary command", against(m[1], m[0]), "")
}
