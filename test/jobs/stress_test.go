//go:build linux

package jobs

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// stopDaemon returns its pid, once the kernel shows it as stopped.
func stopDaemon(e *testutil.Env) int {
	e.T.Helper()
	daemon := daemonProcess(e)
	testutil.Must(e.T, daemon.Signal(syscall.SIGSTOP))
	e.T.Cleanup(func() { _ = daemon.Signal(syscall.SIGCONT) })
	testutil.Eventually(e.T, "the daemon to stop", func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", daemon.PID))
		return strings.Contains(string(status), "State:\tT")
	})
	return daemon.PID
}

func TestAStoppedDaemonHangsNobodyAndIsNamed(t *testing.T) {
	e := newEnv(t)
	running, job := hold(e, "running", protocol.Running)
	waiter := start(e, admit("waiter", "--", "sh", "-c", "exit 3")...)
	awaitState(e, "waiter", protocol.Queued)
	pid := stopDaemon(e)
	remedy := fmt.Sprint("kill -CONT ", pid)

	cancel, wait := start(e, "job", "cancel", job.ID), start(e, "job", "wait", job.ID)
	expect(t, e.Run("daemon", "status"), 1, "it is stopped", remedy)
	doctor := e.Run("doctor")
	expectText(t, doctor.Stdout, fmt.Sprintf("pid %d, is stopped", pid), remedy)
	if doctor.Code == 0 {
		t.Errorf("doctor is content: %+v", doctor)
	}
	for c, want := range map[*caller]int{waiter: 3, cancel: 1, wait: 1} {
		if status := c.wait(); status.ExitStatus() != want {
			t.Errorf("%v ended with %d, want %d: %s", c.cmd.Args, status.ExitStatus(), want, c.said())
		}
		expectText(t, c.said(), remedy)
	}
	expectText(t, waiter.said(), "unmanaged")

	expect(t, e.Run("daemon", "stop", "--force"), 0)
	if status := running.wait(); status.ExitStatus() != 143 {
		t.Errorf("the job ended with %v: %s", status, running.said())
	}
	expect(t, e.Run("daemon", "status"), 1, "no daemon is running")
}

func TestAShortStopOfTheDaemonLetsNobodyPastTheQueue(t *testing.T) {
	e := newEnv(t)
	running, _ := hold(e, "running", protocol.Running)
	pid := stopDaemon(e)
	waiter := start(e, admit("waiter", "--", "true")...)
	time.Sleep(6 * time.Second) // long enough for the wrapper to see the stop
	testutil.Must(t, syscall.Kill(pid, syscall.SIGCONT))
	awaitState(e, "waiter", protocol.Queued)
	running.finish()
	waiter.finish()
	expectOutcome(e, "waiter", protocol.Exited)
}

func TestAWrapperFollowsAStoppedAndContinuedCommand(t *testing.T) {
	e := newEnv(t)
	c := start(e, admit("job", "--", "sh", "-c", "echo $$ >pid; cat; exit 19")...)
	command := awaitPID(e, "pid")
	testutil.Must(t, command.Signal(syscall.SIGSTOP))
	testutil.Eventually(t, "the command to stop", func() bool { return strings.Contains(procText(t, command.PID, "status"), "State:\tT") })
	testutil.Must(t, command.Signal(syscall.SIGCONT))
	c.stdin.Close()
	if status := c.wait(); status.ExitStatus() != 19 {
		t.Errorf("ended with %v: %s", status, c.said())
	}
}
