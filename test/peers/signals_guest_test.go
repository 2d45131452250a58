//go:build guest

package peers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// guarded is an Env with the script "signal", behind which the hook sees no kill.
func guarded(t *testing.T) *testutil.Env {
	t.Helper()
	e := testutil.New(t)
	if agent := e.Agent(); !agent.SignalGuard {
		t.Fatal(agent.SignalGuardMissing)
	}
	e.Write("signal", "#!/bin/sh\nkill \"$@\"\n")
	return e
}

func TestKernelRefusesAScriptsSignalToAPeer(t *testing.T) {
	e := guarded(t)
	owner, peer := e.Harness(), e.Harness()
	s := serve(e, owner)
	r := peer.Run(s.spell("./signal -9 PID"))
	mentions(t, r.Output, "not permitted")
	mentions(t, r.Model, "tollrun refused SIGKILL", jobOf(e, s.pid).ID, s.spell("It listens on port PORT: use port"), "TOLLRUN_ALLOW_PEER_KILL=1")
	mentions(t, peer.Run(fmt.Sprint("./signal ", owner.PID)).Model, "another agent's harness")
	passes(t, peer, s.spell("./signal -0 PID"))
	if !testutil.Running(s.pid) || !owner.Alive() {
		t.Fatal("a signal got through")
	}
	mentions(t, commandsOf(audit(e).Refusals), "SIGKILL from signal to", "SIGTERM from signal to")

	passes(t, peer, s.spell("TOLLRUN_ALLOW_PEER_KILL=1 ./signal PID"))
	awaitEnd(t, s.pid)
	mentions(t, hears(t, owner, "ended your"), s.spell("pid PID"))
	mentions(t, commandsOf(audit(e).Overrides), s.spell("pid PID: TOLLRUN_ALLOW_PEER_KILL"))
	// The override was that call's alone.
	mentions(t, peer.Run(fmt.Sprint("./signal ", owner.PID)).Output, "not permitted")
}

func TestKernelPassesSignalsThatHarmNoPeer(t *testing.T) {
	e := guarded(t)
	h, other := e.Harness(), e.Harness()
	own, inner, others := serve(e, h), serve(e, e.NestedHarness(h)), serve(e, other)
	for _, s := range []server{own, inner} {
		passes(t, h, s.spell("./signal PID"))
	}
	if r := e.Bash(others.spell("./signal -CONT PID")); r.Code != 0 {
		t.Errorf("from outside the sessions: %+v", r)
	}
	passes(t, other, "tmux -S socket new -d 'sleep 600'")
	testutil.Eventually(t, "a signal to a shared server", func() bool { return h.Run("./signal $(tmux -S socket display -p '#{pid}')").Code == 0 })
	other.Kill()
	testutil.Eventually(t, "a signal to an orphan", func() bool { return h.Run(others.spell("./signal PID")).Code == 0 })
}

func TestKernelRefusalEndsWithTheDaemonAndComesBackWithTheNext(t *testing.T) {
	e := guarded(t)
	owner, peer := e.Harness(), e.Harness()
	s := serve(e, owner)
	// The call began under the first daemon, and no hook runs while it goes on.
	call := peer.Start(s.spell("until ./signal -CONT PID 2>/dev/null; do touch refused; sleep 0.1; done"))
	hasBegun := func() bool { _, err := os.Stat(filepath.Join(e.Dir, "refused")); return err == nil }
	testutil.Eventually(t, "the first refusal", hasBegun)
	first := e.Agent().PID
	testutil.Must(t, syscall.Kill(first, syscall.SIGTERM))
	if r := call.Wait(); r.Code != 0 {
		t.Errorf("without a daemon: %+v", r)
	}
	awaitEnd(t, first)
	e.Agent()
	mentions(t, peer.Run(s.spell("./signal PID")).Output, "not permitted")
}

// The daemon and the hook then know one process by different pids, as under a sidecar.
func TestGuestAKillIsDeniedInAnotherPIDNamespace(t *testing.T) {
	e := guarded(t)
	first := e.Command("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sleep", "600")
	testutil.Must(t, first.Start())
	t.Cleanup(func() { _ = first.Process.Kill(); _ = first.Wait() })
	var inner string
	testutil.Eventually(t, "the namespace", func() bool {
		inner = strings.TrimSpace(e.Bash(fmt.Sprint("pgrep -x sleep -P ", first.Process.Pid)).Stdout)
		return inner != ""
	})
	inside := standin.Options{Launch: func(argv []string) *exec.Cmd {
		return e.Command("nsenter", append([]string{"-t", inner, "--pid", "--mount", "--wd=" + e.Dir}, argv...)...)
	}}
	owner, peer := e.HarnessWith(inside), e.HarnessWith(inside)
	pid := strings.TrimSpace(passes(t, owner, "sleep 600 >/dev/null 2>&1 & echo $!").Output)
	isDenied(t, peer, "kill "+pid, "process "+pid+", which is another agent's sleep")
	mentions(t, peer.Run("./signal "+pid).Output, "not permitted")
	passes(t, owner, "kill "+pid)
}
