//go:build linux

package shared

import (
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const mib = 1 << 20

// tmux is a server of the test's own.
const tmux = "tmux -S tmux.socket "

type rig struct{ *testutil.Env }

func newRig(t *testing.T, config ...string) rig {
	r := rig{testutil.New(t)}
	t.Cleanup(func() {
		testutil.EndProcessesIn(t, r.Dir)
		testutil.EndProcessesIn(t, r.UserHome)
	})
	r.Config(strings.Join(config, "\n"))
	r.Vars = append(r.Vars, "SHELL=/bin/sh")
	return r
}

// withAndWithoutRoot runs a test as it is, and with no tracer and no cgroup.
func withAndWithoutRoot(t *testing.T, test func(*testing.T, rig), config ...string) {
	t.Run("as-is", func(t *testing.T) { test(t, newRig(t, config...)) })
	t.Run("no-root", func(t *testing.T) {
		r := newRig(t, append(config, `evidence.tracer = "none"`)...)
		r.Vars = append(r.Vars, "TOLLRUN_PORTABLE=1")
		test(t, r)
	})
}

// startTmux has a call start a server with one pane, and then do more.
func (r rig) startTmux(h *standin.Harness, pane, more string) (*standin.Call, proc.Process) {
	r.T.Helper()
	testutil.NeedProgram(r.T, "tmux")
	r.Write("pane", pane)
	call := h.Start(tmux + "new-session -d 'exec sh pane' && " + tmux + "display -p '#{pid}' >tmux.pid; " + more)
	return call, r.AwaitProcess("tmux.pid")
}

func (r rig) awaitShared(server proc.Process) protocol.Job {
	r.T.Helper()
	return r.AwaitHolder(server, "a shared job", func(job protocol.Job) bool { return job.Kind == protocol.Shared })
}

func (r rig) awaitGone(what string, p proc.Process) {
	r.T.Helper()
	testutil.Eventually(r.T, what+" to end", func() bool { return !p.Alive() })
}

// awaitIdle waits until clean --all would end a build daemon.
func (r rig) awaitIdle(id string) {
	r.T.Helper()
	testutil.Eventually(r.T, "the daemon to be idle", func() bool {
		reply, err := r.Client().Ask(protocol.Request{Op: protocol.OpClean, All: true, DryRun: true}, testutil.Patience)
		testutil.Must(r.T, err)
		for _, job := range reply.Jobs {
			if job.ID == id {
				return true
			}
		}
		return false
	})
}

// hear ends turns until the model is told something.
func (r rig) hear(h *standin.Harness) (said string) {
	r.T.Helper()
	testutil.Eventually(r.T, "news for the model", func() bool {
		time.Sleep(time.Second) // an emulated guest would spend itself on hooks
		said = h.EndTurn().Model
		return said != ""
	})
	return said
}

func expectPassed(t testing.TB, result standin.Result) {
	t.Helper()
	if result.Code != 0 {
		t.Fatalf("%+v", result)
	}
}

func expectText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}
