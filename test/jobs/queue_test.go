//go:build linux

package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestAWaiterIsToldItsPlaceAndTheHolder(t *testing.T) {
	e := newEnv(t)
	first, holder := hold(e, "first", protocol.Running)
	second, _ := hold(e, "second", protocol.Queued)
	third, _ := hold(e, "third", protocol.Queued)
	second.awaitText("place 1")
	third.awaitText("place 2")
	expectText(t, third.said(), holder.ID, `"first"`)
	expectQueue(e, []string{"first"}, []string{"second", "third"})
	expectText(t, e.Run("admission", "status").Stdout, "capacity 1, 1 running, 2 waiting", "no free slot")

	first.finish()
	awaitState(e, "second", protocol.Running)
	expectQueue(e, []string{"second"}, []string{"third"})
	if first.said() != "" {
		t.Errorf("a wrapper with no wait and no trouble said %q", first.said())
	}
}

func TestWorktreesWithTheirOwnTMPDIRShareOneQueueInArrivalOrder(t *testing.T) {
	e := newEnv(t)
	var callers []*caller
	for i := range 6 {
		worktree := *e
		worktree.Dir = filepath.Dir(e.Write(fmt.Sprintf("worktree%d/.git", i%3), ""))
		worktree.Vars = append(slices.Clone(e.Vars), "TMPDIR="+worktree.Dir)
		state := map[bool]protocol.State{true: protocol.Running, false: protocol.Queued}[i < 2]
		c, _ := hold(&worktree, fmt.Sprint(i), state, "--resource", "two")
		callers = append(callers, c)
	}
	for i, c := range callers {
		if i+1 < len(callers) {
			awaitState(e, fmt.Sprint(i+1), protocol.Running)
		}
		for _, job := range e.Jobs()[min(i+2, len(callers)):] {
			if job.State != protocol.Queued {
				t.Fatalf("job %s is %s while %d and %d hold both slots", job.Label, job.State, i, i+1)
			}
		}
		c.finish()
	}
}

func TestRacingWrappersStartOneDaemonAndNeverShareASlot(t *testing.T) {
	e := newEnv(t)
	expect(t, e.Bash(`for i in $(seq 20); do
		tollrun admission run --resource build --label $i -- sh -c 'mkdir slot && sleep 0.01 && rmdir slot' $i 2>>said & pids+=($!)
	done
	for pid in "${pids[@]}"; do wait $pid || exit; done; ! grep unmanaged said`), 0)
	log, err := os.ReadFile(e.Home.AgentLog())
	testutil.Must(t, err)
	if daemons, jobs := strings.Count(string(log), "daemon is ready"), len(e.Jobs()); daemons != 1 || jobs != 20 {
		t.Errorf("%d daemons ran %d jobs", daemons, jobs)
	}
}

func TestAnInterruptedWaiterKeepsNoPlace(t *testing.T) {
	e := newEnv(t)
	hold(e, "holder", protocol.Running)
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT} {
		waiter := start(e, admit(sig.String(), "--", "touch", "ran")...)
		waiter.awaitText("place 1")
		waiter.signal(sig)
		if status := waiter.wait(); status.Signal() != sig || strings.Count(waiter.said(), "\n") != 1 {
			t.Errorf("after %v the waiter ended with %v: %s", sig, status, waiter.said())
		}
		expectOutcome(e, sig.String(), protocol.GaveUp)
	}
	expectQueue(e, []string{"holder"}, nil)
	if exists(e, "ran") {
		t.Error("the command ran")
	}
}

func TestARetryKeepsItsPlaceAndItsDeadlineStartsAtAdmission(t *testing.T) {
	e := newEnv(t)
	first, holder := hold(e, "holder", protocol.Running)
	expect(t, e.Run(admit("try", "--wait", "50ms", "--", "touch", "ran")...), 75, "did not run", holder.ID, "keeps its place")
	if job := expectOutcome(e, "try", protocol.GaveUp); exists(e, "ran") || *job.ExitCode != 75 {
		t.Fatalf("the command ran, or its status is wrong: %+v", job)
	}
	hold(e, "later", protocol.Queued)
	retry := start(e, admit("retry", "--deadline", "30s", "--", "touch", "ran")...)
	awaitState(e, "retry", protocol.Queued)
	expectQueue(e, []string{"holder"}, []string{"retry", "later"})

	first.finish()
	retry.finish()
	if job := expectOutcome(e, "retry", protocol.Exited); job.Deadline.Sub(job.Started).Seconds() != 30 || !job.Started.After(job.Created) {
		t.Errorf("created %v, started %v, deadline %v", job.Created, job.Started, job.Deadline)
	}
}

func TestNoWaitStillTakesAFreeSlot(t *testing.T) {
	expect(t, newEnv(t).Run(admit("now", "--wait", "0", "--", "true")...), 0)
}

func TestTheSegmentsOfOneCallShareOneWait(t *testing.T) {
	e := newEnv(t)
	hold(e, "holder", protocol.Running)
	// With a wait of its own, the second could never give up sooner than that. A slow machine gets longer tries.
	for wait := 200 * time.Millisecond; wait < testutil.Patience/2; wait *= 3 {
		var last protocol.Job
		for _, segment := range []string{"first", "second"} {
			label := fmt.Sprint(segment, wait)
			expect(t, e.Run(admit(label, "--call", wait.String(), "--wait", wait.String(), "--", "echo", label)...), 75, "did not run")
			last = expectOutcome(e, label, protocol.GaveUp)
		}
		if last.Ended.Sub(last.Created) < wait/2 {
			return
		}
	}
	t.Error("the second segment always waited again")
}

func TestNestedWrappersNeverDeadlock(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) {
		result := e.Bash(`tollrun admission run --resource build -- env -i TOLLRUN_HOME="$TOLLRUN_HOME" "$(command -v tollrun)" \
			admission run --resource build -- "$(command -v tollrun)" own -- sh -c 'echo $TOLLRUN_ADMISSION_HELD$HARNERY_ADMISSION_HELD; exit 9'`)
		expect(t, result, 9)
		if result.Stdout != "11\n" || len(e.Jobs()) != 1 {
			t.Errorf("stdout %q, jobs %+v", result.Stdout, e.Jobs())
		}
	})
}

func TestAStaleHeldVariableDoesNotJumpTheQueue(t *testing.T) {
	e := newEnv(t)
	hold(e, "holder", protocol.Running)
	e.Vars = append(e.Vars, "TOLLRUN_ADMISSION_HELD=1", "HARNERY_ADMISSION_HELD=1")
	expect(t, e.Run(admit("stale", "--wait", "0", "--", "true")...), 75, "did not run")
}

func TestAPipelineSharesOneSlot(t *testing.T) {
	const much = "head -c 3000000 /dev/zero"
	for name, script := range map[string]string{
		"grouped by the hook": `$run --group 1 -- ` + much + ` | cat | $run --group 1 -- wc -c`,
		"typed by hand":       `$run -- ` + much + ` | $run -- wc -c`,
		"the middle is late":  `$run -- ` + much + ` | (sleep 0.5; exec $run -- cat) | $run -- wc -c`,
	} {
		t.Run(name, func(t *testing.T) {
			result := newEnv(t).Bash(`run="tollrun admission run --resource build"; set -o pipefail; ` + script)
			if result.Code != 0 || strings.TrimSpace(result.Stdout) != "3000000" {
				t.Errorf("%+v", result)
			}
		})
	}
}

func TestAPreCommitCheckThatHoldsTheIndexGoesFirst(t *testing.T) {
	e := newEnv(t)
	expect(t, e.Bash(`git init -q -b main && echo 1 >file && git add file && git commit -qm one && echo 2 >file`), 0)
	e.Write(".git/hooks/pre-commit", "#!/bin/sh\nexec tollrun admission run --resource build --label check -- true\n")
	holder, _ := hold(e, "holder", protocol.Running)
	hold(e, "earlier", protocol.Queued)
	commit := e.Command("git", "commit", "-qam", "two")
	testutil.Must(t, commit.Start())
	awaitState(e, "check", protocol.Queued)
	hold(e, "beside the lock", protocol.Queued)
	expectQueue(e, []string{"holder"}, []string{"check", "earlier", "beside the lock"})
	holder.finish()
	testutil.Must(t, commit.Wait())
}

func TestAnEditedConfigTakesEffectAndABrokenOneIsNamed(t *testing.T) {
	e := newEnv(t)
	hold(e, "first", protocol.Running)
	hold(e, "second", protocol.Queued)
	e.Config("[admission.resources.build]\ncapacity = 3\n")
	awaitState(e, "second", protocol.Running)
	e.Config("[admission.resources.build]\ncapacty = 1\n")
	expect(t, e.Run(admit("third", "--wait", "0", "--", "true")...), 0, "config.toml:2", "capacity?")
	expect(t, e.Run("admission", "status"), 0, "config.toml:2")
}

func TestAnIdleDaemonExits(t *testing.T) {
	e := newEnv(t, `idle_exit = "300ms"`)
	holder, _ := hold(e, "holder", protocol.Running)
	agent := daemonProcess(e)
	expect(t, e.Run("own", "--", "sleep", "0.6"), 0)
	if !agent.Alive() {
		t.Fatal("the daemon left a running job")
	}
	holder.finish()
	testutil.Eventually(t, "the daemon to exit", func() bool { return !agent.Alive() })
	expect(t, e.Run("daemon", "status"), 1, "no daemon is running")
	expectOutcome(e, "holder", protocol.Exited)
}
