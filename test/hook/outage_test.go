//go:build unix

package hook

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const (
	down = "NOT guarding"
	back = "answers again"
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
	for _, command := range []string{"echo ran", "npm test"} {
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

func TestAMissingDaemonIsToldOfOnceInEachConversation(t *testing.T) {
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
	testutil.Must(t, syscall.Kill(daemon, syscall.SIGKILL))
	testutil.Eventually(t, "the daemon and its watchdog to end", func() bool { return !process.Alive() && !slices.ContainsFunc(watchdogs, proc.Process.Alive) })
	for _, h := range harnesses {
		r.expectTold("the next call", h.Run("echo ran"), down)
		r.expectTold("a later one", h.Run("echo ran"), "")
	}
	testutil.Must(t, os.Rename(program+".away", program))
	r.Agent()
	for _, h := range harnesses {
		r.expectTold("once it is there", h.Run("echo ran"), back)
		r.expectTold("afterwards", h.Run("echo ran"), "")
	}
}
