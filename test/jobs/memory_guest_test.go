//go:build linux && guest

package jobs

import (
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestKernelMemoryLimitEndsTheWholeTree(t *testing.T) {
	e := newEnv(t)
	e.NeedCgroup()
	result := e.Run(admit("hog", "--memory", "64MiB", "--", "sh", "-c",
		stubborn+`until [ -s stubborn ]; do sleep 0.1; done; "$0" touch-mib 256 2>/dev/null & exec sleep 900`, self(t))...)
	expect(t, result, 137, "memory limit of 64MiB", "not a test failure", "--memory")
	job := expectOutcome(e, "hog", protocol.OOM)
	if awaitPID(e, "stubborn").Alive() || !job.MemoryEnforced || strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("%+v\n%+v", result, job)
	}
	expectNoCgroup(t, job.ID)
	expect(t, e.Run(admit("fits", "--memory", "64MiB", "--", self(t), "touch-mib", "16")...), 0)
}

func TestKernelDeadlineEndsTheWholeTree(t *testing.T) {
	e := newEnv(t)
	e.NeedCgroup()
	deadlineEndsTheWholeTree(t, e)
}

func TestGuestLeftoversAndSharedServers(t *testing.T) {
	for _, test := range []func(*testing.T, *testutil.Env){leftoversYield, sharedServerIsHandedBack} {
		e := newEnv(t)
		e.NeedCgroup()
		test(t, e)
	}
}

func TestGuestNodesHeapAbortIsLinkedToTheLimit(t *testing.T) {
	testutil.NeedProgram(t, "node")
	e := newEnv(t)
	e.Vars = append(e.Vars, "NODE_OPTIONS=--title=kept")
	result := e.Run(admit("node", "--memory", "600MiB", "--", "node", "-e",
		`console.log(process.title); const kept = []; for (;;) kept.push(new Array(1 << 21).fill(0.5))`)...)
	expectText(t, result.Stderr, "heap out of memory", "Node sizes its heap", "600MiB", "raise --memory")
	if result.Stdout != "kept\n" {
		t.Errorf("NODE_OPTIONS was not kept: %+v", result)
	}
	expectOutcome(e, "node", protocol.Signaled)
}
