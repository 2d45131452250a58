//go:build linux

package jobs

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// stubborn leaves its session and ignores SIGTERM.
const stubborn = `setsid sh -c 'trap "" TERM; echo $$ >stubborn; while :; do sleep 1; done' >/dev/null 2>&1 & `

func TestADeadlineEndsTheWholeTree(t *testing.T) { bothContainments(t, deadlineEndsTheWholeTree) }

func deadlineEndsTheWholeTree(t *testing.T, e *testutil.Env) {
	c := start(e, admit("hung", "--deadline", "3s", "--", "sh", "-c", stubborn+`trap ': >asked-first; exit 0' TERM; sleep 900 & wait`)...)
	child := awaitPID(e, "stubborn")
	if status := c.wait(); status.ExitStatus() != 124 || strings.Count(c.said(), "\n") != 1 {
		t.Fatalf("ended with %v: %s", status, c.said())
	}
	expectText(t, c.said(), "deadline of 3s", "not a test failure", "--deadline")
	if child.Alive() || !exists(e, "asked-first") {
		t.Errorf("a child survived: %v; SIGTERM came first: %v", child.Alive(), exists(e, "asked-first"))
	}
	job := expectOutcome(e, "hung", protocol.Deadline)
	want := []protocol.State{protocol.Queued, protocol.Running, protocol.CancelRequested, protocol.Reaped, protocol.Completed}
	if !slices.Equal(states(job), want) {
		t.Errorf("went through %v", states(job))
	}
	expect(t, e.Run("job", "wait", job.ID), 124, "deadline of 3s")
	expectNoCgroup(t, job.ID)
}

func TestLeftoversYieldTheJobAndFreeItsSlot(t *testing.T) { bothContainments(t, leftoversYield) }

func leftoversYield(t *testing.T, e *testutil.Env) {
	result := e.Run(admit("leaves", "--", "sh", "-c", stubborn+"until [ -s stubborn ]; do sleep 0.02; done; exit 3")...)
	job, child := awaitState(e, "leaves", protocol.Yielded), awaitPID(e, "stubborn")
	expect(t, result, 3, "is not finished", "tollrun job cancel "+job.ID)
	if job.Outcome != "" || job.ExitCode != nil || !slices.ContainsFunc(job.Processes, func(p protocol.Process) bool { return p.PID == child.PID }) {
		t.Fatalf("shown as finished, or without its process: %+v", job)
	}
	expect(t, e.Run(admit("next", "--wait", "0", "--", "true")...), 0)
	expect(t, e.Run("job", "reap", job.ID), 1, "cannot be reaped")

	expect(t, e.Run("job", "cancel", job.ID[:6]), 0)
	if child.Alive() {
		t.Error("cancel returned before the tree was gone")
	}
	expectText(t, e.Run("job", "reap", job.ID).Stdout, "completed", "cancelled 143")
	expectNoCgroup(t, job.ID)
}

func TestLeftoversThatEndKeepTheCommandsStatus(t *testing.T) {
	e := newEnv(t)
	result := e.Run(admit("leaves", "--", "sh", "-c", "(until [ -e go ]; do sleep 0.02; done) >/dev/null 2>&1 & exit 3")...)
	expect(t, result, 3, "is not finished")
	waiter := start(e, "job", "wait", awaitState(e, "leaves", protocol.Yielded).ID)
	e.Write("go", "")
	if status := waiter.wait(); status.ExitStatus() != 3 {
		t.Errorf("job wait ended with %v: %s", status, waiter.said())
	}
}

func TestASharedServerIsHandedBack(t *testing.T) { bothContainments(t, sharedServerIsHandedBack) }

func sharedServerIsHandedBack(t *testing.T, e *testutil.Env) {
	const server = `bash -c 'echo $$ >$0; exec -a gpg-agent sleep 900' `
	const started = ` >/dev/null 2>&1 & until [ -s $0 ] && grep -qa ^gpg-agent /proc/$(cat $0)/cmdline; do sleep 0.02; done; `
	expect(t, e.Run(admit("exits", "--", "sh", "-c", "setsid "+server+"$0"+started+"exit 0", "first")...), 0)
	expectText(t, strings.Join(expectOutcome(e, "exits", protocol.Exited).Notes, "\n"), "handed back", "a job of its own")

	c := start(e, admit("stopped", "--", "sh", "-c", server+"$0"+started+"echo ready; exec cat", "second")...)
	c.awaitText("ready")
	job := awaitState(e, "stopped", protocol.Running)
	expect(t, e.Run("job", "cancel", job.ID), 0)
	if first, second := awaitPID(e, "first"), awaitPID(e, "second"); !first.Alive() || !second.Alive() {
		t.Errorf("alive after its job exited: %v; after its job was stopped: %v", first.Alive(), second.Alive())
	}
	testutil.Eventually(t, "both servers to be jobs", func() bool {
		return len(slices.DeleteFunc(e.Jobs(), func(job protocol.Job) bool { return job.Kind != protocol.Shared })) == 2
	})
	expectNoCgroup(t, job.ID)
}

func TestCancellingTellsTheCaller(t *testing.T) {
	e := newEnv(t)
	running, first := hold(e, "running", protocol.Running)
	waiting, second := hold(e, "waiting", protocol.Queued)
	for _, step := range []struct {
		caller   *caller
		id, want string
	}{{waiting, second.ID, "did not run"}, {running, first.ID, "not a test failure"}} {
		expect(t, e.Run("job", "cancel", step.id), 0)
		if status := step.caller.wait(); status.ExitStatus() != 143 {
			t.Errorf("ended with %v", status)
		}
		expectText(t, step.caller.said(), "cancelled", step.want)
	}
	expect(t, e.Run("job", "cancel", first.ID), 0)
}

func TestADuplicateIsToldWhichJobIsStillRunning(t *testing.T) {
	e := newEnv(t)
	_, job := hold(e, "build", protocol.Running, "--owner", "session")
	again := admit("build", "--wait", "0", "--", "sh", "-c", "exec cat", "build")
	expect(t, e.Run(slices.Insert(again, 2, "--owner", "session")...), 75, "already have this command running as job "+job.ID)
	if result := e.Run(again...); strings.Contains(result.Stderr, "already have") {
		t.Errorf("another owner was told: %s", result.Stderr)
	}
	expectQueue(e, []string{"build"}, nil)
}

func TestADetachedJobQueuesLogsAndReports(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) {
		holder, held := hold(e, "holder", protocol.Running)
		result := e.Run(admit("detached", "--detach", "--", "sh", "-c", "echo out; echo err >&2; until [ -e go ]; do sleep 0.02; done; echo last; exit 4")...)
		expect(t, result, 0, "place 1")
		if id := awaitState(e, "detached", protocol.Queued).ID; result.Stdout != id+"\n" {
			t.Fatalf("stdout is %q, want the id %s alone", result.Stdout, id)
		}
		holder.finish()
		job := awaitState(e, "detached", protocol.Yielded)
		expectQueue(e, []string{"detached"}, nil)

		follower := start(e, "job", "logs", "-f", job.ID)
		follower.awaitText("err")
		e.Write("go", "")
		expect(t, e.Run("job", "wait", job.ID), 4)
		follower.finish()
		if logs := e.Run("job", "logs", job.ID).Stdout; logs != "out\nerr\nlast\n" || follower.said() != logs {
			t.Errorf("logs %q, followed %q", logs, follower.said())
		}
		expect(t, e.Run("job", "logs", held.ID), 1, "--detach")
	})
}

func TestAnIDPrefixMustBeUnique(t *testing.T) {
	e := newEnv(t)
	// Ids have 32 first letters, so two of 33 share one.
	expect(t, e.Bash(`for i in $(seq 33); do tollrun own -- true; done`), 0)
	seen := map[byte]bool{}
	for _, job := range e.Jobs() {
		if seen[job.ID[0]] {
			expect(t, e.Run("job", "show", job.ID[:1]), 1, "several jobs")
		}
		seen[job.ID[0]] = true
	}
	expect(t, e.Run("job", "show", "0%'"), 1, "you have no job")
	if live, newest := testutil.JSON[[]protocol.Job](e, "jobs"), testutil.JSON[[]protocol.Job](e, "jobs", "--all", "--limit", "2"); live == nil || len(live) != 0 || len(newest) != 2 {
		t.Errorf("live %+v, newest %+v", live, newest)
	}
}

func TestTheHistoryIsBounded(t *testing.T) {
	e := newEnv(t, "history = 3")
	expect(t, e.Bash(`for i in $(seq 9); do tollrun own --label $i -- true; done; tollrun daemon stop`), 0)
	if kept := labels(e.Jobs()); !slices.Equal(kept, []string{"7", "8", "9"}) {
		t.Errorf("kept %v", kept)
	}
}

func TestARepositoryCanOnlyTightenLimits(t *testing.T) {
	e := newEnv(t, "[admission.resources.capped]", `deadline = "10m"`)
	for i, c := range []struct {
		project, flags string
		minutes        float64
		stderr         []string
	}{
		{"", "--resource build", 24 * 60, nil},
		{"", "--resource build --deadline 3h", 180, nil},
		{`build.deadline = "5m"`, "--resource build", 5, nil},
		{`build.deadline = "30h"`, "--resource build", 24 * 60, nil},
		{`capped.deadline = "5h"`, "--resource capped", 10, nil},
		{"", "--resource capped --deadline 3h", 10, []string{"held to 10m by admission.resources.capped.deadline"}},
		{`build.deadline = "soon"`, "--resource build", 24 * 60, []string{".tollrun.toml:2", "not a duration"}},
	} {
		e.Write(".tollrun.toml", "[admission.resources]\n"+c.project)
		expect(t, e.Bash(fmt.Sprintf("tollrun admission run --label %d %s -- true", i, c.flags)), 0, c.stderr...)
		if job := e.Jobs()[i]; job.Deadline.Sub(job.Started).Minutes() != c.minutes {
			t.Errorf("%+v: got %v", c, job.Deadline.Sub(job.Started))
		}
	}
}

func TestAProcessGroupClaimsNoEnforcedMemoryLimit(t *testing.T) {
	e := newEnv(t)
	e.Vars = append(e.Vars, "TOLLRUN_PORTABLE=1")
	expect(t, e.Run(admit("x", "--memory", "64MiB", "--", "true")...), 0, "does not enforce --memory")
	if job := e.Jobs()[0]; job.Containment != "process-group" || job.MemoryEnforced || job.MemoryLimit != 64<<20 {
		t.Errorf("%+v", job)
	}
}

func TestTheCommandStartsInItsCgroupAndTheWrapperStaysOutside(t *testing.T) {
	e := newEnv(t)
	e.NeedCgroup()
	result := e.Run(admit("x", "--", "sh", "-c", "cat /proc/self/cgroup; echo; cat /proc/$PPID/cgroup")...)
	command, wrapper, _ := strings.Cut(result.Stdout, "\n\n")
	ours, err := os.ReadFile("/proc/self/cgroup")
	testutil.Must(t, err)
	job := e.Jobs()[0]
	expectText(t, command, "tollrun", job.ID)
	if wrapper != string(ours) || job.Containment == "process-group" {
		t.Errorf("the wrapper was in\n%s\nand the job is %+v", wrapper, job)
	}
	expectNoCgroup(t, job.ID)
}
