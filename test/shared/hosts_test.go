//go:build linux

package shared

import (
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
)

func TestTmuxIsCountedAndOutlivesItsOwner(t *testing.T) {
	withAndWithoutRoot(t, func(t *testing.T, r rig) {
		h := r.Harness()
		call, server := r.startTmux(h, "echo $$ >pane.pid; "+ballast.Script(40, "sleep 900"), "")
		expectPassed(t, call.Wait())
		r.awaitShared(server)
		r.Write("later", ballast.Script(40, "sleep 900"))
		expectPassed(t, r.Harness().Run(tmux+"new-window 'sh later'"))
		job := r.AwaitHolder(server, "both panes' memory", func(job protocol.Job) bool { return job.Memory >= 80*mib })
		if job.Kind != protocol.Shared || job.Owner != h.Owner() {
			t.Errorf("%+v", job)
		}
		expectText(t, r.Run("status").Stdout, job.ID, "tmux")

		h.Exit()
		r.Run("clean", "--all")
		r.Run("daemon", "stop", "--force")
		r.Agent()
		if again := r.awaitShared(server); again.ID != job.ID || !r.AwaitProcess("pane.pid").Alive() {
			t.Errorf("the next daemon has %+v", again)
		}
	})
}

func TestTmuxIsNotEndedWithTheCallThatStartedIt(t *testing.T) {
	withAndWithoutRoot(t, func(t *testing.T, r rig) {
		h := r.Harness()
		call, server := r.startTmux(h, "echo $$ >pane.pid; exec sleep 900", "echo $$ >call.pid; sleep 900")
		job := r.AwaitHolder(r.AwaitProcess("call.pid"), "the call", func(job protocol.Job) bool { return job.Kind == protocol.Call })
		r.Run("job", "cancel", job.ID)
		call.Wait()
		if shared := r.awaitShared(server); r.awaitShared(r.AwaitProcess("pane.pid")).ID != shared.ID {
			t.Errorf("the pane is not in %+v", shared)
		}
	})
}

func TestScreenOutlivesItsOwner(t *testing.T) {
	testutil.NeedProgram(t, "screen")
	r := newRig(t)
	h := r.Harness()
	expectPassed(t, h.Run(`SCREENDIR=$PWD/sockets screen -dm sh -c 'echo $$ >window.pid; exec sleep 900'`))
	window := r.AwaitProcess("window.pid")
	r.awaitShared(window)
	h.Exit()
	if r.Run("clean", "--all"); !window.Alive() {
		t.Error("it was ended")
	}
}

// The harness starts its daemon whenever it likes, also while a call is open.
func TestClaudeCodesDaemonOutlivesTheHarnessThatStartedIt(t *testing.T) {
	withAndWithoutRoot(t, func(t *testing.T, r rig) {
		h := r.Harness()
		h.Start("sleep 900").PID()
		h.Helper(`echo $$ >daemon.pid; exec setsid bash -c 'exec -a "claude daemon run" sleep 900'`)
		daemon := r.AwaitProcess("daemon.pid")
		r.awaitShared(daemon)
		h.Exit()
		if r.Run("clean", "--all"); !daemon.Alive() {
			t.Error("it was ended")
		}
	})
}
