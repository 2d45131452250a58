//go:build unix

package hook

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// A player is a shell that stands for a harness of any dialect, and runs one hook line with a session.
type player struct {
	rig
	adapter string
	kill    func()
	wait    func()
}

// play sends each payload in turn. The replies collect in a file.
func (r rig) play(adapter, wait string, payloads ...string) player {
	r.T.Helper()
	var script strings.Builder
	for i, payload := range payloads {
		fmt.Fprintf(&script, "tollrun hook --adapter %s --session --wait %s <%s >>replies\n", adapter, wait, r.Write(fmt.Sprint(adapter, i), payload))
	}
	r.Write("replies", "")
	cmd := r.Command("bash", r.Write("player", script.String()+":\n"))
	testutil.Must(r.T, cmd.Start())
	reap := func() { _ = cmd.Wait() } // the replies are what counts
	kill := func() { _ = cmd.Process.Kill(); reap() }
	r.T.Cleanup(kill)
	return player{r, adapter, kill, reap}
}

func (p player) replies() []byte {
	text, err := os.ReadFile(filepath.Join(p.Dir, "replies"))
	testutil.Must(p.T, err)
	return text
}

func (p player) reading() hook.Reading {
	p.wait()
	return hook.ReadReply(p.adapter, p.replies(), 0, "npm test")
}

func (r rig) check(adapter string) string { return string(hook.Payload(adapter, "npm test", r.Dir)) }

func (r rig) holdSlot() (release func()) {
	release = r.start("tollrun admission run --resource build --label peer -- cat")
	r.await("peer", protocol.Running)
	return release
}

func TestGivingUpIsADenialInEveryDialect(t *testing.T) {
	r := newWaitingRig(t)
	defer r.holdSlot()()
	for _, adapter := range hook.Adapters() {
		got := r.play(adapter, "100ms", r.check(adapter)).reading()
		r.expect(adapter, strings.ToLower(got.Reason), "not run")
		if got.Runs {
			t.Errorf("%s runs the command out of turn", adapter)
		}
	}
}

func TestThePersonSeesTheWaitWhereTheHarnessCanShowIt(t *testing.T) {
	r := newWaitingRig(t)
	defer r.holdSlot()()
	for _, adapter := range []string{"copilot", "opencode"} {
		p := r.play(adapter, "10m", r.check(adapter))
		testutil.Eventually(t, adapter+" to show the wait", func() bool { return bytes.Contains(p.replies(), []byte(`"progress"`)) })
		r.expect(adapter, string(p.replies()), "peer")

		// A call whose harness is gone leaves the queue.
		p.kill()
		testutil.Eventually(t, "the waiter to leave", func() bool {
			return !slices.ContainsFunc(r.Jobs(), func(j protocol.Job) bool { return j.State == protocol.Queued })
		})
	}
}

func TestAWaitOutlivesTheDaemon(t *testing.T) {
	r := newWaitingRig(t)
	release := r.holdSlot()
	p := r.play("codex", "10m", r.check("codex"))
	r.await("npm test", protocol.Queued)
	first := r.Agent().PID
	testutil.Must(t, syscall.Kill(first, syscall.SIGKILL))
	testutil.Eventually(t, "the daemon to end", func() bool { return !testutil.Running(first) })
	r.await("npm test", protocol.Queued)
	if early := p.replies(); len(early) > 0 {
		t.Errorf("while the peer held the slot: %s", early)
	}
	release()
	if got := p.reading(); got != (hook.Reading{Runs: true, Command: "npm test"}) {
		t.Errorf("%+v", got)
	}
}

func TestWithNoDaemonToBeHadACheckRunsWithAWarning(t *testing.T) {
	r := newWaitingRig(t)
	alone := filepath.Join(r.Dir, "alone")
	testutil.Must(t, r.Command("install", "-D", r.Tollrun, filepath.Join(alone, "tollrun")).Run())
	got := r.with("PATH="+alone+":"+os.Getenv("PATH")).play("cursor", "10m", r.check("cursor")).reading()
	r.expectOpen("cursor", got, "npm test", "without waiting for its turn")
	r.expectFaults("not installed")
}

func TestAStoppedDaemonDoesNotHoldAWaiterForGood(t *testing.T) {
	testutil.Long(t)
	r := newWaitingRig(t)
	defer r.holdSlot()()
	p := r.play("codex", "10m", r.check("codex"))
	r.await("npm test", protocol.Queued)
	daemon := r.Agent().PID
	testutil.Must(t, syscall.Kill(daemon, syscall.SIGSTOP))
	got := p.reading()
	_ = syscall.Kill(daemon, syscall.SIGCONT) // it may have been replaced
	r.expectOpen("codex", got, "npm test", "did not answer")
}
