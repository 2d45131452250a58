//go:build linux

package sessions

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

func TestEveryTreeOfAHarnessIsAJob(t *testing.T) {
	everywhere(t, func(t *testing.T, r rig) {
		h := r.Harness()
		h.Hold(30)
		h.Helper(ballast.Script(20, "echo $$ >server.pid; sleep 900"))
		call := h.Start("echo $$ >call.pid; " + ballast.Script(40, "until [ -e done ]; do sleep 0.1; done"))
		helper, job := r.jobOf(r.process("server")), r.jobOf(r.process("call"))
		if helper.Kind != protocol.Helper || job.Kind != protocol.Call || job.Owner != h.Owner() || !job.Deadline.IsZero() {
			t.Errorf("the server is %+v\nthe call is %+v", helper, job)
		}
		if adj := r.process("call").OOMScoreAdj(); adj < 500 {
			t.Errorf("the call's oom_score_adj is %d", adj)
		}
		var session protocol.Session
		testutil.Eventually(t, "all the memory to be counted", func() bool {
			session = r.sessions()[0]
			return session.HarnessMemory >= 30*mib && session.Memory-session.HarnessMemory >= 60*mib
		})
		if session.PID != h.PID || !session.Alive || session.Harness != "claude-code" || len(session.Jobs) != 2 || session.Memory-session.HarnessMemory > 90*mib {
			t.Errorf("%+v", session)
		}
		if harness, _ := proc.Find(h.PID); r.holderOf(harness).ID != "" || harness.OOMScoreAdj() >= 500 {
			t.Error("the harness was taken for a job")
		}

		r.Write("done", "")
		expectPassed(t, call.Wait())
		if said := h.EndTurn(); said != (standin.Said{}) {
			t.Errorf("a helper caused a reminder: %+v", said)
		}
		testutil.Eventually(t, "the small call to leave no record", func() bool { return len(r.Jobs()) == 1 })
		if result := r.Run("daemon", "stop"); result.Code != 0 || !r.process("server").Alive() {
			t.Errorf("a helper kept the daemon, or died with it: %+v", result)
		}
		if again := r.Jobs(); len(again) != 1 || again[0].ID != helper.ID {
			t.Errorf("the next daemon has %+v", again)
		}
	})
}

func TestAHookLineWithoutASessionOwnsNothing(t *testing.T) {
	r := newRig(t, traced)
	plain := r.HarnessWith(standin.Options{HookLine: standin.PlainLine})
	plain.Start("echo $$ >plain.pid; exec sleep 900")
	unowned := r.process("plain")
	r.Harness().Start("echo $$ >owned.pid; exec sleep 900")
	r.jobOf(r.process("owned"))
	if r.holderOf(unowned).ID != "" || len(r.sessions()) != 1 {
		t.Errorf("jobs %+v in sessions %+v", r.live(), r.sessions())
	}
}

func TestWhatACallLeavesIsOwnedAndCleanedUp(t *testing.T) {
	everywhere(t, func(t *testing.T, r rig) {
		h := r.Harness()
		// Someone else's daemon, which starts while a call is open.
		open := h.Start("until [ -e outsider.pid ]; do sleep 0.05; done")
		open.PID()
		r.Bash("(sleep 900 >/dev/null 2>&1 & echo $! >outsider.pid)")
		expectPassed(t, open.Wait())
		for _, text := range []string{
			"sleep 900 >/dev/null 2>&1 & echo $! >plain.pid",
			"(sleep 900 >/dev/null 2>&1 & echo $! >forked.pid); sleep 0.5",
			"nohup sleep 900 >/dev/null 2>&1 & echo $! >nohup.pid; sleep 900 >/dev/null 2>&1 & echo $! >beside.pid",
			"setsid sh -c 'echo $$ >setsid.pid; exec sleep 900' >/dev/null 2>&1 &",
			`setsid bash -c 'echo $$ >browser.pid; exec -a "chrome --headless" sleep 900' >/dev/null 2>&1 &`,
			"sleep 900 >/dev/null 2>&1 & echo $! >named.pid",
			"(exec -a tmux sleep 900) >/dev/null 2>&1 & echo $! >tmux.pid",
		} {
			expectPassed(t, h.Run(text))
		}
		ended, kept := []string{"plain", "forked", "beside", "browser"}, []string{"nohup", "setsid", "named"}
		for _, name := range slices.Concat(ended, kept) {
			mayServe := slices.Contains([]string{"nohup", "beside", "setsid"}, name)
			if job := r.jobOf(r.process(name)); job.Owner != h.Owner() || job.Kind != protocol.Call && (job.Kind != protocol.Service || !mayServe) {
				t.Errorf("%s is in %+v", name, job)
			}
		}
		r.ask(protocol.Request{Op: protocol.OpKeep, ID: r.jobOf(r.process("named")).ID})
		if said := h.EndTurn(); said != (standin.Said{}) {
			t.Errorf("servers caused a reminder: %+v", said)
		}

		h.Kill()
		for _, name := range ended {
			r.awaitGone(name, r.process(name))
		}
		for _, name := range kept {
			if p := r.process(name); !p.Alive() || !r.jobOf(p).Kept || !r.jobOf(p).Orphan {
				t.Errorf("%s was not kept: %+v", name, r.live())
			}
		}
		if session := r.sessions()[0]; session.Alive {
			t.Errorf("%+v", session)
		}
		if cleaned := r.ask(protocol.Request{Op: protocol.OpClean, All: true, DryRun: true}).Jobs; len(cleaned) < len(kept) || !r.process("nohup").Alive() {
			t.Errorf("a dry run named %+v", cleaned)
		}
		r.ask(protocol.Request{Op: protocol.OpClean, All: true})
		for _, name := range kept {
			if r.process(name).Alive() {
				t.Errorf("%s outlived clean --all", name)
			}
		}
		for _, name := range []string{"outsider", "tmux"} {
			if p := r.process(name); !p.Alive() || p.OOMScoreAdj() >= 500 {
				t.Errorf("%s was touched", name)
			}
		}
		testutil.Eventually(t, "the session to go", func() bool { return len(r.sessions()) == 0 })
	}, `sessions.orphan_grace = "300ms"`)
}

func TestADaemonThatOverwritesItsEnvironmentIsOwned(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("daemon", `$0 = "$ARGV[0]: master"; open P, ">$ARGV[0].pid"; print P $$; close P; sleep 900`)
		h := r.Harness()
		open := h.Start("until [ -e other.pid ]; do sleep 0.05; done")
		open.PID()
		r.Bash("setsid -f perl daemon other >/dev/null 2>&1") // someone else's, which no call names
		expectPassed(t, open.Wait())
		// Other tests' daemons see it too, so it has a name that only this call has.
		name := fmt.Sprint("server", h.PID)
		r.Write("bin/"+name, "#!/bin/sh\nexec setsid -f perl daemon "+name+" >/dev/null 2>&1\n")
		expectPassed(t, h.Run(name))
		if job := r.jobOf(r.process(name)); job.Owner != h.Owner() {
			t.Errorf("it is in %+v", job)
		}
		if job := r.holderOf(r.process("other")); job.ID != "" {
			t.Errorf("the other is in %+v", job)
		}
	})
}

// The daemon's own shells are such processes, and a frozen one could thaw nothing.
func TestAStrangerWithNoEnvironmentIsNotOwned(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("waits", "until [ -e other.pid ]; do sleep 0.05; done\nsleep 900 >/dev/null 2>&1 & echo $! >own.pid")
		call := r.Harness().Start("sh waits")
		call.PID()
		r.Bash(`setsid -f env -i /bin/sh -c 'echo $$ >other.pid; while sleep 0.1; do :; done' >/dev/null 2>&1`)
		expectPassed(t, call.Wait())
		r.jobOf(r.process("own")) // it is younger, so the other was judged first
		if job := r.holderOf(r.process("other")); job.ID != "" {
			t.Errorf("the stranger is in %+v", job)
		}
	})
}

func TestTheUsersBrowserLeavesTheServerThatOpenedIt(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Harness().Start("(sleep 0.3; exec -a firefox sleep 900) & echo $! >browser.pid; echo $$ >server.pid; wait")
		server, browser := r.jobOf(r.process("server")), r.process("browser")
		testutil.Eventually(t, "the browser to leave", func() bool { return r.holderOf(browser).ID == "" })
		r.ask(protocol.Request{Op: protocol.OpCancel, ID: server.ID})
		if !browser.Alive() || browser.OOMScoreAdj() >= 500 {
			t.Error("the browser was ended with the server, or is still the kernel's first choice")
		}
	})
}

func TestOrphansLiveThroughTheirGraceAndANewSessionHearsOfKeptOnes(t *testing.T) {
	r := newRig(t, untraced, `admission.pool = "300MiB"`)
	h := r.Harness()
	r.Write("server", ballast.Script(50, "echo $$ >kept.pid; sleep 900"))
	expectPassed(t, h.Run("nohup sh server >/dev/null 2>&1 &"))
	expectPassed(t, h.Run("sleep 900 >/dev/null 2>&1 & echo $! >plain.pid"))
	r.jobOf(r.process("plain"))
	r.await(h, "the server's memory", func(job protocol.Job) bool { return job.Memory >= 50*mib })
	h.Exit()
	r.await(h, "an orphan", func(job protocol.Job) bool { return job.Orphan && !job.Kept })

	next := r.Harness()
	expectText(t, next.Greeting.User, "1 kept job", "clean --all")
	if result := next.Run("true"); result.User != "" || !r.process("plain").Alive() {
		t.Errorf("the user was told twice, or the grace was cut short: %+v", result)
	}
	if cleaned := r.ask(protocol.Request{Op: protocol.OpClean}).Jobs; len(cleaned) != 1 || r.process("plain").Alive() || !r.process("kept").Alive() {
		t.Errorf("clean ended %+v", cleaned)
	}
}

func TestAHarnessInsideAHarnessHasItsOwnSession(t *testing.T) {
	everywhere(t, func(t *testing.T, r rig) {
		outer := r.Harness()
		inner := r.NestedHarness(outer)
		inner.Hold(40)
		inner.Start("echo $$ >call.pid; " + ballast.Script(60, "sleep 900"))
		if job := r.jobOf(r.process("call")); job.Owner != inner.Owner() {
			t.Errorf("the inner call is in %+v", job)
		}
		var pool protocol.Pool
		testutil.Eventually(t, "the inner call's memory", func() bool {
			pool = r.ask(protocol.Request{Op: protocol.OpStatus}).Status.Pool
			return pool.Used >= 60*mib
		})
		if harness, _ := proc.Find(inner.PID); pool.Used > 90*mib || r.holderOf(harness).ID != "" {
			t.Errorf("%d MiB are counted, in %+v", pool.Used/mib, r.live())
		}

		holder := r.holdSlot("holder")
		check := inner.Start("tsc")
		r.await(inner, "the inner check to wait", waits)
		r.open("holder")
		expectPassed(t, holder.Wait())
		expectText(t, check.Wait().Output, "checked")
	}, oneSlot)
}

func TestAWrapperInACallIsItsChildAndCountsOnce(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		h := r.Harness()
		r.Write("work", "echo $$ >work.pid; "+ballast.Script(120, "until [ -e done ]; do sleep 0.1; done"))
		call := h.Start("sleep 0.3; tollrun own -- tollrun admission run --resource build -- sh work; echo $?")
		check := r.await(h, "the check's memory", func(job protocol.Job) bool { return job.Kind == protocol.Admitted && job.Memory >= 120*mib })
		owned := r.await(h, "the owned job", func(job protocol.Job) bool { return job.Kind == protocol.Owned && job.Parent != "" })
		if used := r.ask(protocol.Request{Op: protocol.OpStatus}).Status.Pool.Used; check.Parent != owned.ID || used > 170*mib {
			t.Errorf("%d MiB are counted, in %+v", used/mib, r.live())
		}
		r.Write("done", "")
		if result := call.Wait(); result.Output != "0\n" || result.Model != "" {
			t.Errorf("%+v", result)
		}
	}, `admission.pool = "200MiB"`)
}

func TestAWrapperAmongAJobsLeftoversTakesItsOwnTurn(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Bash(`tollrun admission run --resource build -- sh -c '(until [ -e later ]; do sleep 0.1; done; tollrun admission run --resource build --label late -- true) >/dev/null 2>&1 &'`)
		holder := r.holdSlot("holder")
		r.Write("later", "")
		r.AwaitJob("the late wrapper to wait", func(job protocol.Job) bool { return job.Label == "late" && waits(job) && job.Parent != "" })
		r.open("holder")
		expectPassed(t, holder.Wait())
		r.AwaitJob("the late wrapper to run", func(job protocol.Job) bool { return job.Label == "late" && job.Outcome == protocol.Exited })
	}, oneSlot)
}

func TestAKilledDaemonComesBackWithItsSessions(t *testing.T) {
	everywhere(t, func(t *testing.T, r rig) {
		// The next daemon must also know that the server ignores SIGHUP only because its harness does.
		h := r.HarnessWith(standin.Options{Launch: func(argv []string) *exec.Cmd { return r.Command("nohup", argv...) }})
		expectPassed(t, h.Run("sleep 900 >/dev/null 2>&1 & echo $! >server.pid"))
		before, session := r.jobOf(r.process("server")), r.sessions()[0]
		r.killDaemon()
		if after := r.jobOf(r.process("server")); after.ID != before.ID || r.sessions()[0].ID != session.ID {
			t.Errorf("was %+v, is %+v", before, after)
		}
		h.Helper("echo $$ >late.pid; exec sleep 900")
		r.jobOf(r.process("late"))
		h.Kill()
		r.awaitGone("the server", r.process("server"))
		r.awaitGone("the helper", r.process("late"))
	}, `sessions.orphan_grace = "300ms"`)
}

func TestAHarnessThatGrowsIsReportedAndEndedOnlyPastItsLimit(t *testing.T) {
	r := newRig(t, untraced, `sessions.harness_memory = "120MiB"`)
	h := r.Harness()
	h.Hold(95)
	testutil.Eventually(t, "the harness's memory", func() bool { return r.sessions()[0].HarnessMemory >= 95*mib })
	expectText(t, h.Run("true").User, "itself", "sessions.harness_memory")
	if again := h.Run("true"); again.User != "" {
		t.Errorf("the user was told again: %+v", again)
	}
	harness, err := proc.Find(h.PID)
	testutil.Must(t, err)
	h.Hold(30)
	r.awaitGone("the harness", harness)
}

func TestTheModelHearsOfEveryStop(t *testing.T) {
	r := newRig(t, untraced, `admission.resources.build.deadline = "500ms"`)
	h := r.Harness()
	const green = " 2>&1 | grep FAIL || echo no failures"
	expectText(t, h.Run("GATE=never tsc"+green).Model, "deadline of 500ms", "not a test failure")
	expectText(t, h.Run("tollrun admission run --resource build -- sleep 900"+green).Model, "deadline of 500ms")

	r.Write(".tollrun.toml", `admission.guard.mode = "rewrite"`)
	plain := r.HarnessWith(standin.Options{HookLine: standin.PlainLine})
	if result := plain.Run("GATE=never tsc" + green); result.Output != "no failures\n" || !strings.Contains(result.Model, "deadline of 500ms") {
		t.Errorf("under the rewrite: %+v", result)
	}

	h.Helper("echo $$ >server.pid; exec sleep 900")
	r.ask(protocol.Request{Op: protocol.OpCancel, ID: r.jobOf(r.process("server")).ID})
	expectText(t, h.Run("true").Model, "was cancelled by user")
	expectPassed(t, h.Run("true"))
}

func TestGitWorkInAPartialCloneGetsItsBudgetsWithNoPrefix(t *testing.T) {
	r := newRig(t, untraced, `git.deadline = "500ms"`)
	if made := r.Bash("git init -q . && git config remote.origin.promisor true && git config remote.origin.url /nowhere"); made.Code != 0 {
		t.Fatalf("%+v", made)
	}
	r.Write("bin/git", "#!/bin/sh\nexec sleep 900\n")
	h := r.Harness()
	result := h.Run("git blame a.txt")
	job := r.await(h, "the git job", func(job protocol.Job) bool { return job.Outcome == protocol.Deadline })
	if result.Command != "git blame a.txt" || job.Kind != protocol.Owned || job.Git == nil || !strings.Contains(result.Model, "git.deadline") {
		t.Errorf("%+v\n%+v", result, job)
	}
}

func TestConversationsOfOneProcessShareASessionButNotTheirNews(t *testing.T) {
	r := newRig(t, untraced)
	h := r.Harness()
	first := h.Session
	expectPassed(t, h.Run("sleep 900 >/dev/null 2>&1 & echo $! >first.pid"))
	job := r.jobOf(r.process("first"))
	h.Session = "another-conversation"
	expectPassed(t, h.Run("sleep 900 >/dev/null 2>&1 & echo $! >second.pid"))
	if other := r.jobOf(r.process("second")); other.Owner != h.Owner() || other.Session != job.Session || len(r.sessions()) != 1 {
		t.Errorf("jobs %+v and %+v, in sessions %+v", job, other, r.sessions())
	}
	r.ask(protocol.Request{Op: protocol.OpCancel, ID: job.ID})
	expectPassed(t, h.Run("true"))
	h.Session = first
	expectText(t, h.Run("true").Model, job.ID, "cancelled")
}

// A hook whose harness died as it started has another parent, and nobody to read its answer.
func TestWhoeverInheritsAHookIsNoHarness(t *testing.T) {
	r := newRig(t, untraced)
	r.Write("payload", `{"hook_event_name":"SessionStart","session_id":"made-up","cwd":"/"}`)
	r.Write("parent", "#!/bin/sh\ntollrun hook --adapter claude-code --session <payload >&3\ntollrun sessions\n")
	for _, read := range []bool{false, true} {
		reader, writer, err := os.Pipe()
		testutil.Must(t, err)
		if !read {
			reader.Close()
		}
		parent := r.Command("./parent")
		parent.ExtraFiles = []*os.File{writer}
		if result := r.Finish(parent); result.Code != 0 || strings.Contains(result.Stdout, "claude-code") != read {
			t.Errorf("with a reader: %t, %+v", read, result)
		}
		reader.Close()
		writer.Close()
	}
}

func TestALeftoverThatTurnsIntoASharedServerLeavesNoEmptyJob(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		r.Write("server", `open P, ">server.pid"; print P $$; close P; select undef, undef, undef, 0.05 until -e "server.open"; $0 = "gpg-agent"; sleep 900`)
		expectPassed(t, r.Harness().Run("perl server >/dev/null 2>&1 &"))
		server := r.process("server")
		r.jobOf(server)
		r.open("server")
		testutil.Eventually(t, "the server's job to be the only one", func() bool {
			return r.holderOf(server).Kind == protocol.Shared && len(r.live()) == 1
		})
	})
}

func TestAJobThatHasBecomeAHarnessCanBeCancelled(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		h := r.Harness()
		h.Start(`echo $$ >inner.pid; until [ -e inner.open ]; do sleep 0.05; done; exec tollrun session -- sleep 900`)
		inner := r.process("inner")
		job := r.jobOf(inner)
		r.open("inner")
		testutil.Eventually(t, "its own session", func() bool { return len(r.sessions()) == 2 })
		if result := r.Bash("tollrun job cancel " + job.ID); result.Code != 0 || !inner.Alive() {
			t.Errorf("the harness lives: %t; %+v", inner.Alive(), result)
		}
	})
}
