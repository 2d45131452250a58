//go:build linux && guest

package jobs

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestGuestRootsDaemonIsFavouredAndNothingElseIs(t *testing.T) {
	e := newEnv(t)
	expect(t, e.Bash("ulimit -f 100; echo 700 >/proc/self/oom_score_adj; nice -n 15 tollrun daemon start"), 0)
	c, job := hold(e, "job", protocol.Running)
	daemon := e.Agent()
	if len(daemon.Problems) > 0 {
		t.Error(daemon.Problems)
	}
	expectPriorities(t, "the daemon", daemon.PID, -5, "-500")
	expectPriorities(t, "the job", job.PID, 0, "800")
	expectPriorities(t, "the wrapper", c.cmd.Process.Pid, 0, "0")
	children := 0
	processes, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range processes {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", daemon.PID)) {
			var pid int
			_, err := fmt.Sscanf(path, "/proc/%d/", &pid)
			testutil.Must(t, err)
			expectPriorities(t, "the daemon's child", pid, 0, "0")
			children++
		}
	}
	if children == 0 {
		t.Error("the daemon has no watchdog")
	}
	c.finish()
}

func expectPriorities(t *testing.T, who string, pid, nice int, score string) {
	t.Helper()
	for _, thread := range threadsOf(t, pid) {
		if inverted, err := syscall.Getpriority(syscall.PRIO_PROCESS, thread); err == nil && 20-inverted != nice {
			t.Errorf("thread %d of %s has the nice value %d, want %d", thread, who, 20-inverted, nice)
		}
	}
	if got := procText(t, pid, "oom_score_adj"); got != score {
		t.Errorf("%s has the oom_score_adj %s, want %s", who, got, score)
	}
}

func TestGuestACrowdOnABusyCPUStaysManaged(t *testing.T) {
	testutil.Long(t)
	const wrappers = 300
	e := newEnv(t)
	for range 2 * runtime.NumCPU() {
		spinner := e.Command("sh", "-c", "while :; do :; done")
		testutil.Must(t, spinner.Start())
		t.Cleanup(func() { _ = spinner.Process.Kill(); _ = spinner.Wait() })
	}
	// One of them starts the daemon, which like a plain user's cannot put itself ahead.
	crowd := e.Command("setpriv", "--bounding-set", "-sys_nice", "bash", "-c", fmt.Sprintf(`
		mkfifo gate; exec 3<>gate
		for i in {1..%d}; do { read -rn1 <&3; exec tollrun admission run --resource build -- true 3<&-; } & done
		printf %%%[1]ds >&3; wait`, wrappers))
	output, err := crowd.CombinedOutput()
	testutil.Must(t, err)
	if unmanaged := strings.Count(string(output), "unmanaged"); unmanaged > 0 {
		t.Errorf("%d ran unmanaged:\n%.2000s", unmanaged, output)
	}
	exited := slices.DeleteFunc(e.Jobs(), func(job protocol.Job) bool { return job.Outcome != protocol.Exited })
	if len(exited) != wrappers {
		t.Errorf("%d of %d ran as jobs", len(exited), wrappers)
	}
}

func TestGuestJobWaitOutlastsASystemDaemonsRestart(t *testing.T) {
	e := newEnv(t)
	e.Vars = slices.DeleteFunc(e.Vars, func(entry string) bool { return strings.HasPrefix(entry, home.Variable+"=") })
	system, err := home.System()
	testutil.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(system.State); os.RemoveAll(filepath.Dir(system.Socket)) })
	serve := func() (end func(syscall.Signal)) {
		daemon := e.Command(filepath.Join(filepath.Dir(e.Tollrun), "tollrund"), "--system")
		testutil.Must(t, daemon.Start())
		end = func(sig syscall.Signal) { _ = daemon.Process.Signal(sig); _ = daemon.Wait() }
		t.Cleanup(func() { end(syscall.SIGTERM) })
		testutil.Eventually(t, "the system daemon", func() bool { return e.Run("daemon", "status").Code == 0 })
		return end
	}

	end := serve()
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		c := start(e, admit(sig.String(), "--", "sh", "-c", "cat; exit 7")...)
		job := awaitState(e, sig.String(), protocol.Running)
		before := start(e, "job", "wait", job.ID)
		time.Sleep(time.Second)
		end(sig)
		during := start(e, "job", "wait", job.ID)
		time.Sleep(2 * time.Second)
		end = serve()
		c.stdin.Close()
		for _, c := range []*caller{c, before, during} {
			if status := c.wait(); status.ExitStatus() != 7 {
				t.Errorf("%s: %v ended with %d: %s", sig, c.cmd.Args, status.ExitStatus(), c.said())
			}
		}
	}
	if _, err := os.Stat(filepath.Join(e.UserHome, ".local/state/tollrun/agent.lock")); err == nil {
		t.Error("a second daemon was started, with a queue of its own")
	}
}
