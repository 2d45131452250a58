//go:build linux

package person

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestAPersonsCommandGoesAheadOfEveryWaiter(t *testing.T) {
	t.Parallel()
	e := oneSlot(t)
	holder, waiter := detach(e, "codex", "sleep 300"), detach(e, "codex", "echo agent >> order")
	mine := strings.TrimSpace(e.Run("run", "--detach", "--", "sh", "-c", "echo person >> order").Stdout)
	if job := show(e, mine); job.Place != 1 || job.Resource != "build" {
		t.Errorf("the person's job is %+v", job)
	}
	expect(t, e.Run("job", "cancel", holder), 0)
	expect(t, e.Run("job", "wait", waiter), 0)
	if order, _ := os.ReadFile(filepath.Join(e.Dir, "order")); string(order) != "person\nagent\n" {
		t.Errorf("they ran in the order %q", order)
	}
}

func TestRunWaitsInTheGuardsQueue(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Config("[admission.guard]\nresource = \"checks\"\n")
	expect(t, e.Run("run", "--", "sh", "-c", "exit 7"), 7)
	if job := e.Jobs()[0]; job.Resource != "checks" || job.Kind != protocol.Admitted {
		t.Errorf("%+v", job)
	}
}

func TestAPauseHoldsAllButThePerson(t *testing.T) {
	t.Parallel()
	e := oneSlot(t)
	expect(t, e.Run("pause"), 0, "paused by", "until `tollrun resume`")
	waiter := detach(e, "codex", "true")
	expect(t, e.Run("run", "--", "echo", "mine"), 0, "mine")
	for _, line := range []string{"jobs", "job show " + waiter, "admission status", "status", "top"} {
		expect(t, e.Bash("tollrun "+line), 0, waiter, "has paused heavy work")
	}
	expect(t, e.Run("resume"), 0, "admitted again")
	expect(t, e.Run("job", "wait", waiter), 0)

	if status := testutil.JSON[protocol.Status](e, "pause", "--for", "1s"); status.Pause == nil || status.Pause.Until.IsZero() {
		t.Errorf("%+v", status)
	}
	expect(t, e.Run("job", "wait", detach(e, "codex", "true")), 0)
}
