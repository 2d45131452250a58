//go:build linux

package bench

import (
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

const (
	settling = 5 * time.Second
	window   = 10 * time.Second
)

// watch measures all the daemons in one window. Each has its own CPU clock, so they do not disturb one another.
func watch(daemons ...daemon) (used []usage) {
	time.Sleep(settling)
	for _, d := range daemons {
		used = append(used, d.usage())
	}
	time.Sleep(window)
	for i, d := range daemons {
		used[i] = d.since(used[i])
	}
	return used
}

// fillProcessTable starts sleepers until the machine has that many processes, or keeps those that it has.
func fillProcessTable(b *testing.B, processes int) {
	all, err := procfs.AllProcs()
	testutil.Must(b, err)
	for range processes - len(all) {
		sleeper := exec.Command("sleep", "600")
		testutil.Must(b, sleeper.Start())
		b.Cleanup(func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() })
	}
}

func withoutCgroups(b *testing.B) *testutil.Env {
	e := testutil.New(b)
	e.Vars = append(e.Vars, "TOLLRUN_PORTABLE=1")
	e.Config("[admission.resources.build]\ncapacity = 8\n")
	return e
}

func awaitJobs(e *testutil.Env, count int, state protocol.State) {
	testutil.Eventually(e.T, fmt.Sprint(count, " jobs to be ", state), func() bool {
		found := 0
		for _, job := range e.Jobs() {
			if job.State == state {
				found++
			}
		}
		return found == count
	})
}

// withSessions adds sessions of two helpers each, until the Env has that many.
func withSessions(e *testutil.Env, sessions int) daemon {
	e.Agent()
	for range sessions - len(e.Jobs())/2 {
		h := e.Harness()
		h.Helper("exec cat")
		h.Helper("exec cat")
	}
	awaitJobs(e, 2*sessions, protocol.Running)
	return findDaemon(e)
}

func BenchmarkIdle(b *testing.B) {
	e := oneSlot(b)
	guardedClone(e)
	h := e.Harness()
	medians(100, runsTrue(e, wrapper(e, "build")), hook(e, "PreToolUse", scan, `"deny"`, sessionFlags...).beneath(e, h))
	h.Exit()
	idle := findDaemon(e)

	contained, sampled := oneSlot(b), withoutCgroups(b)
	daemons := []daemon{withSessions(contained, 8), withSessions(sampled, 8)}
	fillProcessTable(b, 500)
	few := watch(daemons...)
	rested := idle.usage()

	wrapped := withoutCgroups(b)
	for range 8 {
		wrapped.Run("admission", "run", "--resource", "build", "--memory", "64MiB", "--detach", "--", "sleep", "600")
	}
	awaitJobs(wrapped, 8, protocol.Yielded)
	fillProcessTable(b, 671)
	sleeping := watch(findDaemon(wrapped))[0]

	many := watch(withSessions(contained, 80), withSessions(sampled, 80))
	quiet := idle.since(rested)

	heading("An idle daemon")
	bound.IdleMemory.Check(b, quiet.memory, "")
	bound.IdleWakeUps.Check(b, float64(quiet.wakeUps), bound.Time(quiet.window))
	bound.SessionsCPU.Check(b, few[0].percent(), few[0].String())
	bound.SessionsMemory.Check(b, few[0].memory, "")
	bound.SampledSessionsCPU.Check(b, few[1].percent(), few[1].String())
	bound.SampledSessionsMemory.Check(b, few[1].memory, "")
	for i, row := range []bound.Row{bound.TenTimesTheSessions, bound.TenTimesTheSampled} {
		row.Check(b, max(many[i].percent()/few[i].percent(), many[i].memory/few[i].memory), fmt.Sprintf("%s, %.0f MiB", many[i], many[i].memory))
	}
	bound.SleepingJobsCPU.Check(b, sleeping.percent(), sleeping.String())
}
