//go:build linux

package jobs

import (
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestExtendMovesADeadlineAndNoneRemovesIt(t *testing.T) {
	e := newEnv(t)
	_, running := hold(e, "running", protocol.Running, "--deadline", "10m")
	if got := testutil.JSON[protocol.Job](e, "job", "extend", running.ID, "2h"); got.Deadline.Sub(running.Deadline) != 2*time.Hour {
		t.Errorf("the deadline went from %v to %v", running.Deadline, got.Deadline)
	}
	expectText(t, e.Run("job", "extend", running.ID, "none").Stdout, "has no deadline")
	expectText(t, e.Run("job", "extend", running.ID, "1h").Stdout, "has no deadline")

	_, waiter := hold(e, "waiter", protocol.Queued, "--deadline", "10m")
	expect(t, e.Run("job", "extend", waiter.ID, "5m"), 0)
	expect(t, e.Run("job", "cancel", running.ID), 0)
	if got := awaitState(e, "waiter", protocol.Running); got.Deadline.Sub(got.Started) != 15*time.Minute {
		t.Errorf("it started at %v, with the deadline %v", got.Started, got.Deadline)
	}
	expect(t, e.Run("job", "extend", running.ID, "1h"), 1, "has ended")
	expect(t, e.Run("job", "extend", waiter.ID, "soon"), protocol.ExitUsage, "not a duration", "or none")
	expect(t, e.Run("job", "extend", waiter.ID, "0"), protocol.ExitUsage, "write none")
}

func TestExtendStopsAtTheDaemonsCeiling(t *testing.T) {
	e := newEnv(t)
	e.Config("admission.resources.build.deadline = \"30m\"\nevidence.tracer = \"none\"\n")
	_, job := hold(e, "capped", protocol.Running, "--deadline", "10m")
	expect(t, e.Run("job", "extend", job.ID, "none"), 0, "held to 30m by admission.resources.build.deadline")
	expect(t, e.Run("job", "extend", job.ID, "1m"), 1, "cannot be extended")
	if got := testutil.JSON[protocol.Job](e, "job", "show", job.ID); got.Deadline.Sub(got.Started) != 30*time.Minute {
		t.Errorf("it started at %v, with the deadline %v", got.Started, got.Deadline)
	}
}

func TestNoneIsADeadlineInFlagsAndConfig(t *testing.T) {
	e := newEnv(t)
	e.Config("git.deadline = \"None\"\nevidence.tracer = \"none\"\n")
	start(e, "own", "--label", "configured", "--", "cat")
	start(e, admit("flagged", "--deadline", "none", "--", "cat")...)
	for _, label := range []string{"configured", "flagged"} {
		if got := awaitState(e, label, protocol.Running); !got.Deadline.IsZero() {
			t.Errorf("%s has the deadline %v", label, got.Deadline)
		}
	}
}
