//go:build unix

package peers

import (
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

func isRefused(t *testing.T, h *standin.Harness, command string) {
	t.Helper()
	r := h.Run(command)
	if r.Code <= 0 {
		t.Fatalf("%s: want a refusal, got %+v", command, r)
	}
	mentions(t, r.Output, "is refused inside a coding agent's session", "TOLLRUN_ALLOW_CONTROL=1")
}

func TestASessionControlsOnlyItsOwnJobs(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	owner, peer := e.Harness(), e.Harness()
	first, second := serve(e, owner), serve(e, owner)
	id := jobOf(e, first.pid).ID
	for _, control := range []string{"extend " + id + " 1h", "keep " + id, "cancel " + id} {
		isRefused(t, peer, "tollrun job "+control)
		passes(t, owner, "tollrun job "+control)
	}
	awaitEnd(t, first.pid)

	// A caller that has left its shell and its environment behind is still in the session.
	id = jobOf(e, second.pid).ID
	passes(t, peer, "(setsid sh -c 'sleep 0.3; tollrun job cancel "+id+"; echo $? >status' >/dev/null 2>&1 &); until [ -s status ]; do sleep 0.05; done; ! grep -qx 0 status")
	passes(t, peer, "TOLLRUN_ALLOW_CONTROL=1 tollrun job cancel "+id)
	awaitEnd(t, second.pid)
	hears(t, owner, "cancelled your job "+id)
	report := audit(e)
	mentions(t, commandsOf(report.Refusals), "tollrun job keep", "tollrun job cancel "+id)
	mentions(t, commandsOf(report.Overrides), "tollrun job cancel "+id+": TOLLRUN_ALLOW_CONTROL")
}

func TestASessionCancelsWhatItDetachedAndNotWhatAPersonDid(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	h := e.Harness()
	detach := func(label string) string {
		return "tollrun admission run --resource " + label + " --label " + label + " --detach -- sleep 600"
	}
	running := func(label string) string {
		return e.AwaitJob(label, func(j protocol.Job) bool { return j.Label == label && j.PID != 0 }).ID
	}
	e.Bash(detach("persons"))
	passes(t, h, detach("own"))
	isRefused(t, h, "tollrun job cancel "+running("persons"))
	isRefused(t, e.Harness(), "tollrun job cancel "+running("own"))
	passes(t, h, "tollrun job cancel "+running("own"))
}

func TestASessionNeitherStopsTheDaemonNorPassesAPersonsPause(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	h := e.Harness()
	isRefused(t, h, "tollrun daemon stop --force")
	passes(t, h, "tollrun pause && tollrun resume")

	e.Run("pause")
	isRefused(t, h, "tollrun resume")
	isRefused(t, h, "tollrun pause --for 1s")
	passes(t, h, "TOLLRUN_ALLOW_CONTROL=1 tollrun run -- true")
	run := h.Start("tollrun run -- echo ran")
	e.AwaitJob("the session's run in the queue", func(j protocol.Job) bool { return j.State == protocol.Queued && j.WaitReason != "" })
	if r := e.Run("run", "--", "true"); r.Code != 0 {
		t.Errorf("a person's run: %+v", r)
	}
	e.Run("resume")
	mentions(t, run.Wait().Output, "waits its turn", "ran")
}
