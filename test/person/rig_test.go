//go:build linux

package person

import (
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// oneSlot is an Env in which heavy work takes strict turns.
func oneSlot(t *testing.T) *testutil.Env {
	e := testutil.New(t)
	e.Config("[admission.resources.build]\ncapacity = 1\n")
	return e
}

// expect checks the exit status, and that stdout or stderr has each text.
func expect(t *testing.T, result testutil.Result, code int, texts ...string) {
	t.Helper()
	if result.Code != code {
		t.Errorf("want exit status %d, got %+v", code, result)
	}
	for _, text := range texts {
		if !strings.Contains(result.Stdout+result.Stderr, text) {
			t.Errorf("no %q in:\n%s%s", text, result.Stdout, result.Stderr)
		}
	}
}

// detach queues a script for an owner, and returns the job's id.
func detach(e *testutil.Env, owner, script string) string {
	e.T.Helper()
	result := e.Run("admission", "run", "--resource", "build", "--detach", "--owner", owner, "--label", script, "--", "sh", "-c", script)
	if result.Code != 0 || result.Stdout == "" {
		e.T.Fatalf("no job for %q: %+v", script, result)
	}
	return strings.TrimSpace(result.Stdout)
}

func show(e *testutil.Env, id string) protocol.Job {
	e.T.Helper()
	return testutil.JSON[protocol.Job](e, "job", "show", id)
}

// awaitStart waits until a live job with that text in its label has started.
func awaitStart(e *testutil.Env, label string) protocol.Job {
	e.T.Helper()
	return e.AwaitJob(label+" to start", func(job protocol.Job) bool {
		return strings.Contains(job.Label, label) && job.PID != 0 && (job.State == protocol.Running || job.State == protocol.Yielded)
	})
}
