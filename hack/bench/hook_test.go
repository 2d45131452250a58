//go:build linux

package bench

import (
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

var safetyNet = flag.String("safety-net", "cc-safety-net", "`path` of that hook, as a peer")

const (
	short    = "ls -la"
	ordinary = "git status --short && grep -rn TODO src | head -n 20"
	heavy    = "cd src && npx tsc --noEmit 2>&1 | tail -n 20"
	scan     = "git log --oneline -S needle"
)

// guardedClone makes e.Dir a partial clone. In its directory "rewritten", checks are rewritten.
func guardedClone(e *testutil.Env) {
	upstream, err := gitfixture.NewUpstream(filepath.Join(e.Dir, "upstream"), gitfixture.MinCommits)
	testutil.Must(e.T, err)
	clone, err := upstream.Clone(filepath.Join(e.Dir, "clone"), gitfixture.Blobless)
	testutil.Must(e.T, err)
	e.Dir = clone.Dir
	e.Write("rewritten/.tollrun.toml", "[admission.guard]\nmode = \"rewrite\"\nresource = \"build\"\n")
}

func payload(e *testutil.Env, event, command string) string {
	return fmt.Sprintf(`{"session_id":"bench","transcript_path":"/dev/null","cwd":%q,"permission_mode":"default","hook_event_name":%q,`+
		`"tool_name":"Bash","tool_input":{"command":%q,"description":"Run a command"},"tool_use_id":"toolu_%x"}`,
		e.Dir, event, command, crc32.ChecksumIEEE([]byte(command)))
}

// sessionFlags are those of the line that init writes.
var sessionFlags = []string{"--session", "--wait", "10m"}

func hook(e *testutil.Env, event, command, want string, flags ...string) process {
	return process{append([]string{e.Tollrun, "hook", "--adapter", "claude-code"}, flags...), payload(e, event, command), want}
}

// both runs one trial after the other, and reports the time of one of them.
func both(first, second trial, timed int) trial {
	return func() time.Duration { return []time.Duration{first(), second()}[timed] }
}

func BenchmarkHook(b *testing.B) {
	e := oneSlot(b)
	guardedClone(e)
	h := e.HarnessWith(standin.Options{Session: "bench"})
	pre := func(command, want string) trial {
		return hook(e, "PreToolUse", command, want, sessionFlags...).beneath(e, h)
	}
	post := func(command string) trial { return hook(e, "PostToolUse", command, "", sessionFlags...).beneath(e, h) }

	pre(heavy, "")()
	if status := testutil.JSON[protocol.Status](e, "admission", "status", "--resource", "build"); len(status.Resources[0].Holders) != 1 {
		b.Fatalf("the check took no slot: %+v", status)
	}
	post(heavy)()

	rewritten := *e
	rewritten.Dir = filepath.Join(e.Dir, "rewritten")
	m := medians(*rounds,
		command(yardstick(e, "empty")).beneath(e, h),
		process{[]string{yardstick(e, "parseonly")}, payload(e, "PreToolUse", ordinary), ""}.beneath(e, h),
		both(pre(short, ""), post(short), 0),
		both(pre(ordinary, ""), post(ordinary), 0),
		both(pre(heavy, ""), post(heavy), 0),
		hook(&rewritten, "PreToolUse", heavy, "admission run").beneath(e, h),
		pre(scan, `"deny"`),
		both(pre(short, ""), post(short), 1),
		process{[]string{e.Tollrun, "status", "--line"}, "", "tollrun: "}.beneath(e, h))
	heading("The hook")
	beside("Empty Go program", m[0], m[0])
	beside("A program that only decodes the payload and parses the command", m[1], m[0])
	for i, row := range []bound.Row{bound.HookOrdinary, bound.HookGit, bound.HookFreeSlot, bound.HookRewrite, bound.HookDenial, bound.HookAfter, bound.StatusLine} {
		check(b, row, m[2+i], m[0])
	}

	// The peer has a run of its own, since it would push the others out of the CPU's caches.
	peer := []string{need(b, *safetyNet, "it with npm"), "hook", "--coding-cli"}
	m = medians(*rounds/10, empty(e), process{peer, payload(e, "PreToolUse", ordinary), ""}.in(e))
	beside("cc-safety-net, an ordinary command", m[1], m[0])
}

func BenchmarkShortCalls(b *testing.B) {
	e := oneSlot(b)
	h := e.Harness()
	own, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", h.PID))
	testutil.Must(b, err)
	moved := 0
	for range 100 {
		if h.Run("sleep 0.02; cat /proc/self/cgroup").Output != string(own) {
			moved++
		}
	}
	heading("A hundred calls of 20 ms")
	bound.ShortCallCgroups.Check(b, float64(moved), "")
	bound.ShortCallRows.Check(b, float64(len(e.Jobs())), "")
}
