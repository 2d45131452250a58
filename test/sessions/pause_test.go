//go:build linux

package sessions

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// hidden runs a check that no text shows.
const hidden = "#!/bin/sh\necho before\nGATE=hidden tsc\necho after\n"

// expectFrozen opens the gate, which a check that runs would see within a tenth of a second.
func (r rig) expectFrozen(call *standin.Call) {
	r.T.Helper()
	time.Sleep(200 * time.Millisecond) // the freeze follows the listing
	r.open("hidden")
	time.Sleep(400 * time.Millisecond)
	if output := call.SoFar().Output; strings.Contains(output, "checked") {
		r.T.Fatalf("it ran on: %q", output)
	}
}

func TestACheckInsideAScriptIsPausedUntilItsTurn(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("step", hidden)
		holder, h := r.holdSlot("holder"), r.Harness()
		call := h.Start("./step")
		expectText(t, r.await(h, "the pause", paused).WaitReason, "no free slot")
		r.expectFrozen(call)
		time.Sleep(500 * time.Millisecond) // a shorter pause is not mentioned
		r.open("holder")
		expectPassed(t, holder.Wait())
		result := call.Wait()
		expectPassed(t, result, "was paused", "not slow")
		if result.Output != "before\nchecked\nafter\n" {
			t.Errorf("%+v", result)
		}
	}, oneSlot)
}

func TestInsideAScriptTheConfigSaysWhatIsHeavy(t *testing.T) {
	r := newRig(t, untraced, oneSlot, `admission.guard.toolchains = ["go"]`, `admission.guard.heavy = ["sleep 1.5"]`)
	r.Write("step", "#!/bin/sh\nGATE=hidden tsc\nsleep 1.5\n")
	r.ask(protocol.Request{Op: protocol.OpPause})
	h := r.Harness()
	call := h.Start("./step")
	check := r.process("hidden")
	time.Sleep(500 * time.Millisecond) // for the sampler to judge it
	r.open("hidden")
	r.awaitGone("a check of a toolchain that is off", check)
	r.await(h, "the pause at the user's own pattern", paused)
	r.ask(protocol.Request{Op: protocol.OpResume})
	if result := call.Wait(); result.Code != 0 {
		t.Errorf("%+v", result)
	}
}

func TestWithRoomNothingIsPausedAndAScriptHoldsItsSlotOnlyForTheCheck(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	r.Write("step", hidden+"echo $$ >server.pid; sleep 900\n")
	h := r.Harness()
	h.Start("./step")
	holders := func() []protocol.Job {
		return r.ask(protocol.Request{Op: protocol.OpStatus, Resource: "build"}).Status.Resources[0].Holders
	}
	testutil.Eventually(t, "the script to hold the slot", func() bool { return len(holders()) == 1 })
	r.open("hidden")
	job := r.jobOf(r.process("server"))
	testutil.Eventually(t, "the slot to be free", func() bool { return len(holders()) == 0 })
	if job.WaitedSeconds > 0 || !job.Deadline.IsZero() {
		t.Errorf("%+v", job)
	}
}

func TestACheckThatAnotherProgramStartsIsNotHeld(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	r.holdSlot("holder")
	r.Write("step", `awk 'BEGIN { system("GATE=inner tsc") }'`)
	h := r.Harness()
	call := h.Start("sh step")
	r.jobOf(r.process("inner"))
	time.Sleep(300 * time.Millisecond) // several looks
	r.open("inner")
	expectPassed(t, call.Wait())
}

func TestABackgroundCheckNeverBlocksTheTurnAndItsDeadlineDoesNotRun(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	holder := r.holdSlot("holder")
	r.Write(".tollrun.toml", `admission.resources.build.deadline = "2s"`)
	h := r.Harness()
	call := h.Background("GATE=hidden tsc")
	job := r.await(h, "the pause", paused)
	r.expectFrozen(call)
	expectText(t, call.SoFar().Model+h.EndTurn().Model, "has been paused", "goes on by itself")
	time.Sleep(time.Until(job.Deadline.Add(200 * time.Millisecond)))
	r.open("holder")
	holder.Wait()
	if result := call.Wait(); result.Output != "checked\n" || job.Kind != protocol.Admitted {
		t.Errorf("%+v\n%+v", result, job)
	}
}

func TestAGitHookIsNotHeldWithTheIndexLocked(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	if made := r.Bash("git init -q . && echo 1 >file && git add file && git commit -qm first && echo 2 >file"); made.Code != 0 {
		t.Fatalf("%+v", made)
	}
	r.Write(".git/hooks/pre-commit", hidden)
	r.holdSlot("holder")
	h := r.Harness()
	commit := h.Start("git commit -qam second")
	if job := r.await(h, "its check to count", func(job protocol.Job) bool { return job.Resource != "" }); job.Paused {
		t.Errorf("%+v", job)
	}
	r.open("hidden")
	if result := commit.Wait(); result.Code != 0 {
		t.Errorf("%+v", result)
	}
}

func TestAPauseRunsDownNoOuterTimer(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("step", hidden)
		r.holdSlot("holder")
		h := r.Harness()
		call := h.Start("timeout 600 sh step")
		r.await(h, "its check to count", func(job protocol.Job) bool { return job.Resource != "" })
		r.open("hidden")
		if result := call.Wait(); result.Code != 0 || strings.Contains(result.Model, "paused") {
			t.Errorf("%+v", result)
		}
	}, oneSlot)
}

func TestAPausedJobRunsWhenTheSlotsHolderWantsItsLock(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("step", hidden)
		holder := r.Harness().Start("GATE=holder tsc && flock lock true")
		r.process("holder")
		h := r.Harness()
		call := h.Start("flock lock sh step")
		r.await(h, "the pause", paused)
		r.open("hidden")
		r.open("holder")
		if held, waited := holder.Wait(), call.Wait(); held.Code != 0 || waited.Code != 0 {
			t.Errorf("%+v\n%+v", held, waited)
		}
	}, oneSlot)
}

func TestAPausedJobCanBeCancelledOrInterrupted(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("step", hidden)
		r.holdSlot("holder")
		h := r.Harness()
		cancelled := h.Start("./step")
		r.ask(protocol.Request{Op: protocol.OpCancel, ID: r.await(h, "the pause", paused).ID})
		expectText(t, cancelled.Wait().Model, "was cancelled")

		// A handler would only run after a thaw.
		interrupted := h.Start("trap 'exit 3' TERM; ./step")
		r.await(h, "the second pause", paused)
		time.Sleep(200 * time.Millisecond) // the freeze follows the listing
		interrupted.Interrupt()
		expectText(t, interrupted.Wait().Model+h.EndTurn().Model, "that time went to waiting")
	}, oneSlot)
}

func TestNoPauseOutlivesTheDaemon(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("step", hidden)
		r.holdSlot("holder")
		h := r.Harness()
		call := h.Start("./step")
		r.await(h, "the pause", paused)
		r.expectFrozen(call)
		r.killDaemon()
		r.open("holder")
		expectText(t, call.Wait().Output, "after")
	}, oneSlot)
}

func TestJobsThatGrowTogetherAllPass(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		// 128 MiB, at a pace that a busy machine can sample.
		r.Write("grow", `perl -e 'for (1 .. 64) { $kept[$_] = "x"; $kept[$_] x= 2 << 20; select undef, undef, undef, 0.025 } select undef, undef, undef, 0.5'`)
		var harnesses []*standin.Harness
		for range 4 {
			harnesses = append(harnesses, r.Harness())
		}
		var calls []*standin.Call
		for _, h := range harnesses {
			calls = append(calls, h.Start("sh grow"))
		}
		told := ""
		for _, call := range calls {
			result := call.Wait()
			told += result.Model
			if result.Code != 0 {
				t.Errorf("%+v", result)
			}
		}
		expectText(t, told, "in mid-run", "may be false")
	}, `admission.pool = "300MiB"`)
}

func TestNothingStaysFrozenWheneverTheDaemonDiesInAStorm(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		// Together they are paused, although all four fit.
		r.Write("grow", `perl -e 'for (1 .. 20) { $kept[$_] = "x"; $kept[$_] x= 3 << 20; select undef, undef, undef, 0.01 } select undef, undef, undef, 0.3'`)
		harnesses := []*standin.Harness{r.Harness(), r.Harness(), r.Harness(), r.Harness()}
		for _, moment := range []time.Duration{110, 140, 200, 400} {
			var calls []*standin.Call
			for _, h := range harnesses {
				calls = append(calls, h.Start("sh grow"))
			}
			time.Sleep(moment * time.Millisecond)
			r.killDaemon()
			for _, call := range calls {
				if result := call.Wait(); result.Code != 0 {
					t.Errorf("after %d ms: %+v", moment, result)
				}
			}
		}
	}, `admission.pool = "400MiB"`)
}

func TestCoresNarrowACheck(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("needs two cores")
	}
	r := newRig(t, untraced, "admission.resources.build.cores = 1")
	call := r.Harness().Start("GATE=check tsc; nproc")
	job := r.jobOf(r.process("check"))
	r.open("check")
	if result := call.Wait(); result.Output != "checked\n1\n" || job.Cores != 1 {
		t.Errorf("%+v\n%+v", result, job)
	}
}
