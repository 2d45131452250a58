//go:build guest && linux

package evidence

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/verdict"
)

func TestGuestClockStepsBack(t *testing.T) {
	e := traced(t, "")
	step := func(seconds int64) {
		var now syscall.Timeval
		testutil.Must(t, syscall.Gettimeofday(&now))
		now.Sec += seconds
		testutil.Must(t, syscall.Settimeofday(&now))
	}
	h := startHarness(t, e, e.Dir)
	h.deny(commit("obeyed"))
	h.deny(commit("ignored"))
	step(-300)
	defer step(300)
	h.run(commit("ignored"))

	report := h.audit()
	wantVerdict(t, report, commit("ignored"), verdict.Violated)
	wantVerdict(t, report, commit("obeyed"), verdict.Inconclusive, "clock was set back")
	h.deny(commit("afterwards"))
	wantVerdict(t, h.audit(), commit("afterwards"), verdict.Proven)
}

func TestGuestFullDiskHidesNoViolation(t *testing.T) {
	e := testutil.New(t)
	testutil.Must(t, os.MkdirAll(e.Home.State, 0o700))
	testutil.Must(t, syscall.Mount("tmpfs", e.Home.State, "tmpfs", 0, "size=2m,mode=700"))
	t.Cleanup(func() {
		e.Run("daemon", "stop")
		testutil.Must(t, syscall.Unmount(e.Home.State, syscall.MNT_DETACH))
	})
	e.NeedTracer()
	h := startHarness(t, e, e.Dir)
	h.audit()
	filler := filepath.Join(e.Home.State, "filler")
	if err := os.WriteFile(filler, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}

	if report := h.audit(); report.Verdict != verdict.Inconclusive || !strings.Contains(strings.Join(report.Doubts, " "), "cannot be written") {
		t.Errorf("an audit with no denials: %+v", report)
	}
	wantWords(t, h.feed(hookCommand, string(hook.Payload(adapter, commit("ignored"), h.dir))), "deny", "store cannot be written")
	h.run(commit("ignored"))
	wantVerdict(t, h.audit(), commit("ignored"), verdict.Violated)

	testutil.Must(t, os.Remove(filler))
	h.exit()
	e.Run("daemon", "stop")
	wantVerdict(t, testutil.JSON[verdict.Report](e, "audit"), commit("ignored"), verdict.Violated)
}
