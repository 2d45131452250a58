//go:build linux

package person

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestStatusNamesOwnersAndFitsOneScreen(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "git")
	e := oneSlot(t)
	expect(t, e.Run("status"), 0, "nothing runs or waits")
	expect(t, e.Bash("git init -q -b fix-login ."), 0)
	e.Harness().Background("sleep 299")
	awaitStart(e, "sleep 299")
	for i := range 25 {
		detach(e, "ann\x1b[2J", fmt.Sprint("sleep 3", i, "00"))
	}

	result := e.Run("status")
	expect(t, result, 0, "claude-code in work (fix-login)", "sleep 299", "other programs", "no free slot", "more: `tollrun admission status`")
	if lines := strings.Count(result.Stdout, "\n"); lines > 23 || strings.Contains(result.Stdout, "\x1b") {
		t.Errorf("%d lines: %q", lines, result.Stdout)
	}
	t.Log("\n" + result.Stdout)
	type overview struct {
		Machine       protocol.Machine
		Sessions      []protocol.Session
		Jobs, Waiters []protocol.Job
	}
	if o := testutil.JSON[overview](e, "status"); o.Machine.Total == 0 || len(o.Sessions) != 1 || len(o.Jobs) != 2 || len(o.Waiters) != 24 {
		t.Errorf("%+v", o)
	}
}

func TestReportAndJobsCoverWhatHappenedSince(t *testing.T) {
	t.Parallel()
	e := oneSlot(t)
	if r := testutil.JSON[protocol.Report](e, "report"); r.Jobs != 0 || r.Commands == nil {
		t.Errorf("with no history: %+v", r)
	}
	expect(t, e.Run("report"), 0, "jobs")
	holder, waiter := detach(e, "ann", "sleep 300"), detach(e, "bob", "true")
	expect(t, e.Run("own", "--deadline", "300ms", "--", "sleep", "301"), protocol.ExitDeadline)
	expect(t, e.Run("job", "cancel", holder), 0)
	expect(t, e.Run("job", "wait", waiter), 0)
	if !e.Harness().Run("git commit-tree HEAD").Denied {
		t.Fatal("not denied")
	}

	r := testutil.JSON[protocol.Report](e, "report")
	if r.Jobs != 3 || r.Stopped != 2 || r.StoppedBy[protocol.Deadline] != 1 || r.Denials != 1 || len(r.Commands) != 3 || r.WaitedSeconds < 0.3 {
		t.Errorf("%+v", r)
	}
	if len(r.Waits) != 1 || r.Waits[0].Cause != "no free slot" || len(r.LongestWaits) != 1 || r.LongestWaits[0].ID != waiter {
		t.Errorf("the waits are %+v and %+v", r.Waits, r.LongestWaits)
	}
	result := e.Run("report")
	expect(t, result, 0, "1 at a deadline", "commit-tree", "no free slot", "sleep 301", "█")
	t.Log("\n" + result.Stdout)

	if r := testutil.JSON[protocol.Report](e, "report", "--since", "1ms"); r.Jobs+r.Denials != 0 {
		t.Errorf("since a moment ago: %+v", r)
	}
	for since, want := range map[string]int{"1h": 3, "1ms": 0} {
		if jobs := testutil.JSON[[]protocol.Job](e, "jobs", "--since", since); len(jobs) != want {
			t.Errorf("%d jobs since %s, want %d", len(jobs), since, want)
		}
	}
}
