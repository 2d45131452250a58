//go:build linux

package sessions

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

func TestACheckWaitsInTheHookAndRunsUnchanged(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		holder, h := r.holdSlot("holder"), r.Harness()
		const text = "tsc 2>&1 | tail -3"
		call := h.Start(text)
		job := r.await(h, "the check to wait", waits)
		expectPassed(t, h.Run("echo ordinary work goes on"))
		time.Sleep(time.Until(job.Created.Add(1100 * time.Millisecond))) // a shorter wait is not mentioned
		if early := call.SoFar(); early.Output != "" {
			t.Fatalf("it ran before its turn: %+v", early)
		}
		r.open("holder")
		expectPassed(t, holder.Wait())
		result := call.Wait()
		expectPassed(t, result, "waited", "behind job", "not slow")
		if result.Command != text || result.Output != "checked\n" {
			t.Errorf("%+v", result)
		}
		if done := r.await(h, "its record", func(job protocol.Job) bool { return job.Outcome != "" }); done.Outcome != protocol.Exited || done.WaitedSeconds < 1 {
			t.Errorf("%+v", done)
		}
		expectPassed(t, h.Run("tsc")) // no wait, no words
	}, oneSlot)
}

func TestAnInterruptedHookLeavesTheQueue(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	r.holdSlot("holder")
	h := r.Harness()
	call := h.Start("tsc")
	r.await(h, "the check to wait", waits)
	call.Interrupt()
	testutil.Eventually(t, "the waiter to go", func() bool {
		return !slices.ContainsFunc(r.Jobs(), func(job protocol.Job) bool { return job.Owner == h.Owner() })
	})
}

func TestGivingUpIsADenialThatKeepsThePlace(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	r.holdSlot("holder")
	hasty := r.HarnessWith(standin.Options{HookLine: "exec tollrun hook --adapter claude-code --session --wait 2s"})
	result := hasty.Run("tsc")
	expectText(t, result.Model, "did not run", "keeps its place")
	if !result.Denied {
		t.Errorf("%+v", result)
	}
	later := r.Harness()
	later.Start("tsc")
	r.await(later, "the later check to wait", waits)
	hasty.Start("tsc")
	if again := r.await(hasty, "the second try", waits); again.Place != 1 {
		t.Errorf("it is at place %d", again.Place)
	}
}

func TestAGrantThatIsNotClaimedLapsesAndItsCallIsPausedLater(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	h, answer := r.Harness(), make(chan bool)
	prompted := make(chan struct{})
	call := h.Begin(standin.Input{Command: "GATE=late tsc", Prompt: func() bool {
		close(prompted)
		return <-answer
	}})
	<-prompted
	holder := r.holdSlot("holder")
	answer <- true
	r.await(h, "the late call to be paused", paused)
	r.open("late")
	r.open("holder")
	expectText(t, holder.Wait().Output, "checked")
	expectText(t, call.Wait().Output, "checked")
}

func TestARefusedPromptLeaksNoSlot(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	h := r.Harness()
	h.Begin(standin.Input{Command: "tsc", Prompt: func() bool { return false }}).Wait()
	h.EndTurn()
	if live := r.live(); len(live) > 0 {
		t.Errorf("%+v", live)
	}
}

func TestWaitersKeepTheirOrderThroughACrash(t *testing.T) {
	r := newRig(t, untraced, oneSlot)
	holder := r.holdSlot("holder")
	var calls []*standin.Call
	for i := range 3 {
		h := r.Harness()
		calls = append(calls, h.Start(fmt.Sprintf("tsc; echo %d >>order", i)))
		r.await(h, "a check to wait", waits)
	}
	r.killDaemon()
	testutil.Eventually(t, "the waiters to come back", func() bool {
		return len(r.ask(protocol.Request{Op: protocol.OpStatus, Resource: "build"}).Status.Resources[0].Waiters) == 3
	})
	r.open("holder")
	for _, call := range append(calls, holder) {
		expectText(t, call.Wait().Output, "checked")
	}
	if order, _ := os.ReadFile(filepath.Join(r.Dir, "order")); string(order) != "0\n1\n2\n" {
		t.Errorf("they ran in the order %q", order)
	}
}

func TestAWrapperInsideACheckSharesItsSlot(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("bin/vitest", "#!/bin/sh\nexec tollrun admission run --resource build -- echo inside 2>/dev/null\n")
		if result := r.Harness().Run("vitest run"); result.Output != "inside\n" {
			t.Errorf("%+v", result)
		}
	}, oneSlot)
}

func TestPastRunsOutrankText(t *testing.T) {
	r := newRig(t, untraced, `admission.pool = "400MiB"`)
	h := r.Harness()
	if made := r.Bash("git init -q . && git commit -q --allow-empty -m first && git worktree add -q ../other"); made.Code != 0 {
		t.Fatalf("%+v", made)
	}
	script := ballast.Script(150, "until [ -e "+r.Dir+"/done ]; do sleep 0.1; done")
	r.Write("crunch", script)
	r.Write("../other/crunch", script)
	first := h.Start("sh crunch")
	r.await(h, "its memory", func(job protocol.Job) bool { return job.Kind == protocol.Call && job.Memory >= 150*mib })
	r.Write("done", "")
	expectPassed(t, first.Wait())
	r.await(h, "its record", func(job protocol.Job) bool { return job.Outcome == protocol.Exited })
	for range 5 {
		expectPassed(t, h.Run("tsc"))
	}

	r.ask(protocol.Request{Op: protocol.OpPause})
	expectPassed(t, h.Run("tsc")) // it always proved small
	again := h.Begin(standin.Input{Command: "timeout 120 sh crunch 2>&1 | tail", Dir: filepath.Join(r.Dir, "../other")})
	job := r.await(h, "the script to wait in another worktree", waits)
	expectText(t, job.WaitReason, "has paused heavy work")
	if job.MemoryExpected < 150*mib || job.MemoryExpected > 200*mib {
		t.Errorf("it is expected to need %d MiB", job.MemoryExpected/mib)
	}
	r.ask(protocol.Request{Op: protocol.OpResume})
	if result := again.Wait(); result.Code != 0 {
		t.Errorf("%+v", result)
	}
}

func TestAModelHearsOfAPauseAndItsEnd(t *testing.T) {
	r := newRig(t, untraced)
	h := r.Harness()
	r.Bash("tollrun pause --for 1h")
	call := h.Start("tsc")
	r.await(h, "the wait", waits)
	time.Sleep(1100 * time.Millisecond) // a shorter wait is not mentioned
	r.ask(protocol.Request{Op: protocol.OpResume})
	expectPassed(t, call.Wait(), "has paused heavy work", "until")
}
