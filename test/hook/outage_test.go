//go:build unix

package hook

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const (
	down = "NOT guarding"
	back = "answers again"
	// aboutPeers makes the hook ask the daemon whose a process is.
	aboutPeers = "kill 2147483647 2>/dev/null; echo ran"
)

// expectTold wants the user and the model each to have heard the news exactly once, or with none, nothing.
func (r rig) expectTold(what string, got standin.Result, news string) {
	r.T.Helper()
	for _, heard := range []string{got.User, got.Model} {
		if news == "" && heard != "" || news != "" && (strings.Count(heard, news) != 1 || strings.Contains(heard, "\n")) || got.Output != "ran\n" {
			r.T.Errorf("%s: want %q once: %+v", what, news, got)
		}
	}
}

func TestAStoppedDaemonIsToldOfOnceAndCostsLaterCallsNoWait(t *testing.T) {
	r := newWaitingRig(t)
	r.fake("npm", "echo ran")
	h := r.Harness()
	r.expectTold("before", h.Run("echo ran"), "")
	daemon := r.Agent().PID
	testutil.Must(t, syscall.Kill(daemon, syscall.SIGSTOP))
	defer syscall.Kill(daemon, syscall.SIGCONT) //nolint:errcheck // for a test that fails

	first := h.Run("echo ran")
	r.expectTold("the next call", first, down)
	r.expect("the cause", first.User, "kill -CONT")
	for _, command := range []string{"echo ran", "npm test", aboutPeers} {
		later := h.Run(command)
		r.expectTold(command, later, "")
		if later.Hooked > first.Hooked/2 { // the first waited out the hook's patience
			t.Errorf("%s waited %s for the daemon, and the first call %s", command, later.Hooked, first.Hooked)
		}
	}
	if said := h.EndTurn(); said != (standin.Said{}) {
		t.Errorf("at the end of the turn: %+v", said)
	}

	testutil.Must(t, syscall.Kill(daemon, syscall.SIGCONT))
	r.Agent()
	r.expectTold("once it goes on", h.Run("echo ran"), back)
	r.expectTold("afterwards", h.Run("echo ran"), "")
	r.expectFaults("it is stopped")
}

func TestASilentDaemonCostsOneCallAndOneCheckAWait(t *testing.T) {
	r := newWaitingRig(t)
	r.fake("npm", "echo ran")
	name, release, err := home.SocketName(r.Home.Socket)
	testutil.Must(t, err)
	defer release()
	mute, err := net.Listen("unix", name) // the kernel accepts for it
	testutil.Must(t, err)
	defer mute.Close()

	h := r.HarnessWith(standin.Options{HookLine: strings.Replace(standin.SessionLine, "10m", "6s", 1)})
	r.expect("at the start", h.Greeting.User, down, "did not answer")
	began := time.Now()
	if h.EndTurn(); time.Since(began) < time.Second {
		t.Error("the end of a turn gave a slow daemon no time for its news")
	}
	first := h.Run("npm test") // the daemon may only be slow, so a check gives it all the time there is
	r.expectTold("the first check", first, "")
	if first.Hooked < 6*time.Second {
		t.Errorf("the first check waited only %s", first.Hooked)
	}
	for _, command := range []string{"echo ran", aboutPeers, "npm test"} {
		later := h.Run(command)
		r.expectTold(command, later, "")
		if later.Hooked > first.Hooked/2 {
			t.Errorf("%s waited %s for the daemon, and the first check %s", command, later.Hooked, first.Hooked)
		}
	}

	testutil.Must(t, mute.Close())
	r.Agent()
	testutil.Eventually(t, "news of the daemon", func() bool { return strings.Contains(h.Run("echo ran").Model, back) })
	r.expectTold("afterwards", h.Run("echo ran"), "")
}

func TestAMissingDaemonIsToldOfOnceInEachConversation(t *testing.T) {
	for cause, damage := range map[string]string{"not installed": "true", "is damaged": "head -c 4096 tollrund.away >tollrund; chmod +x tollrund"} {
		t.Run(cause, func(t *testing.T) { missingDaemon(t, damage, cause) })
	}
}

func missingDaemon(t *testing.T, damage, cause string) {
	r := newWaitingRig(t)
	bin := filepath.Join(r.UserHome, "bin")
	testutil.Must(t, r.Command("cp", "-r", filepath.Dir(r.Tollrun), bin).Run())
	r = r.with()
	r.Vars[0] = "PATH=" + bin + ":" + os.Getenv("PATH")
	harnesses := []*standin.Harness{r.Harness(), r.Harness()}
	program, daemon := filepath.Join(bin, "tollrund"), r.Agent().PID
	process, err := proc.Find(daemon)
	testutil.Must(t, err)
	watchdogs, err := process.Children()
	testutil.Must(t, err)
	testutil.Must(t, os.Rename(program, program+".away"))
	testutil.Must(t, r.Command("sh", "-c", `cd "$0"; `+damage, bin).Run())
	testutil.Must(t, syscall.Kill(daemon, syscall.SIGKILL))
	testutil.Eventually(t, "the daemon and its watchdog to end", func() bool { return !process.Alive() && !slices.ContainsFunc(watchdogs, proc.Process.Alive) })
	for _, h := range harnesses {
		next := h.Run("echo ran")
		r.expectTold("the next call", next, down)
		r.expect("the cause", next.User, cause)
		r.expectTold("a later one", h.Run("echo ran"), "")
	}
	testutil.Must(t, os.Rename(program+".away", program))
	r.Agent()
	for _, h := range harnesses {
		r.expectTold("once it is there", h.Run("echo ran"), back)
		r.expectTold("afterwards", h.Run("echo ran"), "")
	}
}
