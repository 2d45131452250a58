//go:build linux

package sessions

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// asSession starts a harness beneath `tollrun session --name mine`, with these words in between.
func (r rig) asSession(hookLine string, launcher ...string) *standin.Harness {
	return r.HarnessWith(standin.Options{HookLine: hookLine, Launch: func(argv []string) *exec.Cmd {
		return r.Command(r.Tollrun, append(append([]string{"session", "--name", "mine", "--"}, launcher...), argv...)...)
	}})
}

func TestWithNoHookACheckIsFrozenAtItsStartUntilItsTurn(t *testing.T) {
	withAndWithoutCgroup(t, func(t *testing.T, r rig) {
		h := r.asSession(standin.NoHook)
		if sessions := r.sessions(); len(sessions) != 1 || sessions[0].PID != h.PID || sessions[0].Harness != "mine" {
			t.Fatalf("the program is %d, and the sessions are %+v", h.PID, sessions)
		}
		r.Bash("git init -q && git add bin && git commit -qm first && echo >>bin/tsc")
		if got := r.Harness().Run("git reset --hard"); !got.Denied {
			t.Errorf("a peer discarded its work: %+v", got)
		}
		r.killDaemon() // the next one knows what kind of session it is
		holder := r.holdSlot("peer")
		check := h.Start("GATE=mine tsc")
		job := r.AwaitJob("the check to be frozen", paused)
		if !strings.HasPrefix(job.Owner, "mine:") || job.Resource != "build" {
			t.Errorf("%+v", job)
		}
		if got := h.Run("sleep 0.5; echo ran"); got.Output != "ran\n" {
			t.Errorf("an ordinary command beside it: %+v", got)
		}
		r.open("mine")
		r.open("peer")
		holder.Wait()
		if got := check.Wait(); got.Code != 0 || got.Output != "checked\n" {
			t.Errorf("%+v", got)
		}
	}, oneSlot)
}

func TestWithNoHookWhatAProgramStartsIsLimitedAndCleanedUp(t *testing.T) {
	everywhere(t, func(t *testing.T, r rig) {
		h := r.asSession(standin.NoHook)
		// dd takes one block and no more, so the machine is safe even if tollrun fails.
		if got := h.Run("dd if=/dev/zero bs=300M count=1 | sleep 60"); got.Code == 0 {
			t.Errorf("a hog: %+v", got)
		}
		r.AwaitJob("the hog to be recorded", func(j protocol.Job) bool { return j.Outcome == protocol.OOM })

		h.Run("sleep 900 >/dev/null 2>&1 & echo $! >left.pid")
		left := r.process("left")
		if job := r.jobOf(left); job.Session != r.sessions()[0].ID {
			t.Errorf("%+v", job)
		}
		h.Kill()
		r.awaitGone("what it left", left)
	}, `admission.pool = "100MiB"`, `sessions.orphan_grace = "500ms"`)
}

func TestAProgramWithHooksIsOneSessionAndTakesOneTurn(t *testing.T) {
	for name, launcher := range map[string][]string{
		"itself":             nil,
		"by a launcher":      {"sh", "-c", `"$@"; :`, "sh"},
		"by npx and a shell": {"sh", "-c", `sh -c 'sleep 0.5; "$@"; :' sh "$@"; :`, "sh"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, untraced, oneSlot)
			r.Bash("git init -q && git add bin && git commit -qm first && echo >>bin/tsc")
			h := r.asSession(standin.SessionLine, launcher...)
			expectPassed(t, h.Run("git reset --hard")) // it is not its own peer
			check := h.Start("GATE=a tsc")
			job := r.jobOf(r.process("a"))
			if sessions := r.sessions(); len(sessions) != 1 || sessions[0].Harness != "mine" || job.Session != sessions[0].ID || job.Kind != protocol.Admitted {
				t.Errorf("the check is %+v, in %+v", job, sessions)
			}
			r.open("a")
			expectPassed(t, check.Wait())
		})
	}
}

func TestASessionsTerminalSignalsAndStatusAreTheProgramsOwn(t *testing.T) {
	r := newRig(t, untraced)
	if got := r.Run("session", "sh", "-c", `echo "$0" "$@"; exit 7`, "a b", "--name"); got != (testutil.Result{Stdout: "a b --name\n", Code: 7}) {
		t.Errorf("%+v", got)
	}
	if got := r.Run("session", "--", "no-such-agent"); got.Code != 127 {
		t.Errorf("a missing program: %+v", got)
	}
	if got := r.Run("session"); got.Code != protocol.ExitUsage || !strings.Contains(got.Stderr, "tollrun sessions") {
		t.Errorf("no program: %+v", got)
	}

	cmd := r.Command(r.Tollrun, "session", "--", "sh", "-c", "test -t 0 && echo $$ >agent.pid && exec cat")
	cmd.SysProcAttr = nil // the terminal gives it a session of its own
	terminal, err := pty.Start(cmd)
	testutil.Must(t, err)
	defer terminal.Close()
	if agent := r.process("agent"); agent.PID != cmd.Process.Pid {
		t.Errorf("the program is %d, beneath %d", agent.PID, cmd.Process.Pid)
	}
	_, err = io.WriteString(terminal, "\x03")
	testutil.Must(t, err)
	_ = cmd.Wait() // its status is what counts
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGINT {
		t.Errorf("after Ctrl-C: %v", cmd.ProcessState)
	}
}

func TestASessionWithNoDaemonToBeHadRunsAndSaysSo(t *testing.T) {
	r := rigWithoutDaemon(t, untraced)
	alone := filepath.Join(r.Dir, "alone", "tollrun")
	testutil.Must(t, r.Command("install", "-D", r.Tollrun, alone).Run())
	if got := r.Finish(r.Command(alone, "session", "echo", "ran")); got.Stdout != "ran\n" || !strings.Contains(got.Stderr, "no limits") {
		t.Errorf("%+v", got)
	}
}

func TestTheStatusLineSaysWhoWaitsBehindWhom(t *testing.T) {
	r := rigWithoutDaemon(t, untraced, oneSlot, `jobs.idle_exit = "1s"`)
	if got := r.Run("status", "--line"); got != (testutil.Result{}) {
		t.Errorf("with no daemon: %+v", got)
	}
	if _, err := os.Stat(r.Home.Socket); err == nil {
		t.Error("it started a daemon")
	}
	run := func(label string) {
		r.Run("admission", "run", "--resource", "build", "--detach", "--label", label, "--", "env", "GATE=all", "tsc")
	}
	r.Dir = filepath.Dir(r.Write("#[bold]\x1b[2J\nweb/.keep", ""))
	r.Bash("git init -q")
	run("first")
	r.process("all")
	expectText(t, r.Run("status", "--line").Stdout, "tollrun: 1 running")
	run("second")
	run("third")
	line := r.Run("status", "--line=true").Stdout
	expectText(t, line, "tollrun: second (", "web) waits ", " behind first (", "web), 1 more waiting\n")
	if strings.ContainsAny(strings.TrimSuffix(line, "\n"), "#\x1b\n") {
		t.Errorf("the worktree is not plain text in %q", line)
	}

	r.open("all")
	testutil.Eventually(t, "the daemon to exit, although it is asked all the time", func() bool { return r.Run("status", "--line").Stdout == "" })
}

func TestWhatAChildTookBeforeItWasFoundCounts(t *testing.T) {
	r := newRig(t, untraced)
	// dd has filled its block once its reader gets a byte, and only then does the session begin.
	const agent = `mkfifo pipe; dd if=/dev/zero of=pipe bs=32M count=1 & echo $! >dd.pid; exec 3<pipe; head -c 1 <&3; exec tollrun session sleep 900`
	cmd := r.Command("sh", "-c", agent)
	testutil.Must(t, cmd.Start())
	defer cmd.Wait()         //nolint:errcheck // it is killed
	defer cmd.Process.Kill() //nolint:errcheck // it may have failed
	id := r.jobOf(r.process("dd")).ID
	r.AwaitJob("its memory to count", func(j protocol.Job) bool { return j.ID == id && j.Memory >= 32*mib })
}
