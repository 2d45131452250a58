//go:build linux

package person

import (
	"slices"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestOrphansAreListedKeptAndCleaned(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	if result := e.Run("sessions", "--json"); result.Stdout != "[]\n" {
		t.Errorf("with no session: %+v", result)
	}
	h := e.Harness()
	h.Background("sleep 300")
	plain := awaitStart(e, "sleep 300")
	h.Background("sleep 301")
	kept := awaitStart(e, "sleep 301")
	sessions := testutil.JSON[[]protocol.Session](e, "sessions")
	if len(sessions) != 1 || sessions[0].PID != h.PID || !slices.Equal(sessions[0].Jobs, []string{plain.ID, kept.ID}) {
		t.Fatalf("sessions are %+v", sessions)
	}
	expect(t, e.Run("job", "keep", kept.ID), 0, kept.ID+" is kept")
	expect(t, e.Run("clean"), 0, "No orphans")

	h.Kill()
	e.AwaitJob("an orphan", func(job protocol.Job) bool { return job.Orphan })
	expect(t, e.Run("sessions"), 0, sessions[0].ID, "claude-code", "gone", "tollrun clean")
	expect(t, e.Run("clean", "--dry-run"), 0, "would end 1 orphan", plain.ID, ", orphan", "1 kept job")
	if ended := testutil.JSON[[]protocol.Job](e, "clean"); len(ended) != 1 || ended[0].ID != plain.ID || testutil.Running(plain.PID) {
		t.Errorf("clean ended %+v", ended)
	}
	if !testutil.Running(kept.PID) {
		t.Error("clean ended the kept job")
	}
	expect(t, e.Run("clean", "--all"), 0, "Ended 1 orphan", kept.ID)
	if testutil.Running(kept.PID) {
		t.Error("clean --all left the kept job")
	}
}

func TestCancelBySessionSparesTheHarnessAndItsPeer(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	h, peer := e.Harness(), e.Harness()
	h.Background("sleep 300")
	peer.Background("sleep 301")
	job, peers := awaitStart(e, "sleep 300"), awaitStart(e, "sleep 301")

	expect(t, e.Run("job", "cancel", "--session", job.Session), 0, job.ID, "cancelled")
	if testutil.Running(job.PID) || !testutil.Running(peers.PID) || !h.Alive() {
		t.Errorf("alive: the job %v, the peer's %v, the harness %v", testutil.Running(job.PID), testutil.Running(peers.PID), h.Alive())
	}
	expect(t, e.Run("job", "cancel", "--session", job.Session), 0, "no live job")
	expect(t, e.Run("job", "cancel", "--session", "no-such"), 1, `no session "no-such"`)
}

func TestWaitingForACallWithNoKnownStatusIsNotGreen(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Config("[admission.guard]\nresource = \"build\"\nheavy = [\"./make test\"]\n")
	e.Write("make", "#!/bin/sh\nwhile [ ! -e done ]; do sleep 0.05; done; exit 3\n")
	h := e.Harness()
	h.Start("./make test") // heavy, so that it stays in the history
	job := awaitStart(e, "make test")
	h.Kill()
	e.Write("done", "")
	expect(t, e.Run("job", "wait", job.ID), protocol.ExitLost, "only its harness knows the exit status")
}
