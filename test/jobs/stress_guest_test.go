//go:build linux && guest

package jobs

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/client"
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
	const wrappers = 60 // each loads an emulated core as dozens would a real one
	e := newEnv(t)
	for range 2 * runtime.NumCPU() {
		spinner := e.Command("sh", "-c", "while :; do :; done")
		testutil.Must(t, spinner.Start())
		t.Cleanup(func() { _ = spinner.Process.Kill(); _ = spinner.Wait() })
	}
	// One of them starts the daemon, which like a plain user's cannot put itself ahead.
	crowd := e.Command("setpriv", "--bounding-set", "-sys_nice", "bash", "-c", fmt.Sprintf(`
		mkfifo gate; exec 3<>gate 2>>said
		for i in {1..%d}; do { read -rn1 <&3; exec tollrun admission run --resource build -- sleep 1h $i 3<&-; } & done
		printf %%%[1]ds >&3; wait`, wrappers))
	crowd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	testutil.Must(t, crowd.Start())
	t.Cleanup(func() { _ = syscall.Kill(-crowd.Process.Pid, syscall.SIGKILL); _ = crowd.Wait() })

	const emulated = 5 * time.Minute // a wrapper's start alone takes most of a second there
	for began, live := time.Now(), 0; live < wrappers; time.Sleep(3 * time.Second) {
		said, _ := os.ReadFile(filepath.Join(e.Dir, "said"))
		if bytes.Contains(said, []byte("unmanaged")) || time.Since(began) > emulated {
			t.Fatalf("%d of %d became jobs:\n%s", live, wrappers, said[max(len(said)-2000, 0):])
		}
		if conn, err := e.Client().Dial(); err == nil {
			// The daemon hangs up on a client that gets no CPU to send its request.
			if reply, err := conn.Call(protocol.Request{Op: protocol.OpAgent}); err == nil {
				live = reply.Agent.LiveJobs
			}
			conn.Close()
		}
	}
	if started := slices.DeleteFunc(e.Jobs(), func(job protocol.Job) bool { return job.State == protocol.Queued }); len(started) != 1 {
		t.Errorf("%d jobs left the queue for one slot", len(started))
	}
}

// confineDaemon moves the daemon to a new cgroup, and returns a function that sets a file of it.
func confineDaemon(e *testutil.Env) (set func(file, value string)) {
	const root, dir = "/sys/fs/cgroup/", "/sys/fs/cgroup/confined/"
	set = func(file, value string) { testutil.Must(e.T, os.WriteFile(dir+file, []byte(value), 0)) }
	pid := strconv.Itoa(e.Agent().PID)
	testutil.Must(e.T, os.WriteFile(root+"cgroup.subtree_control", []byte("+cpu"), 0))
	testutil.Must(e.T, os.Mkdir(dir, 0o755))
	set("cgroup.procs", pid)
	e.T.Cleanup(func() {
		set("cgroup.freeze", "0")
		set("cpu.max", "max")
		e.Run("daemon", "stop", "--force")
		testutil.Eventually(e.T, "the cgroup to empty", func() bool { return os.Remove(dir) == nil })
	})
	return set
}

func TestGuestASlowDaemonLetsNobodyPastTheQueue(t *testing.T) {
	testutil.Long(t)
	e := newEnv(t, "[admission.guard]\nresource = \"build\"\nheavy = [\"touch *\"]")
	set := confineDaemon(e)
	holder, _ := hold(e, "holder", protocol.Running)
	harness := e.Harness()
	set("cpu.max", "1000 1000000")
	// This competes for the little that is left.
	debt := e.Command("sh", "-c", "echo $$ >/sys/fs/cgroup/confined/cgroup.procs; while :; do :; done")
	testutil.Must(t, debt.Start())
	wrapped, call := start(e, admit("wrapped", "--", "touch", "wrapped")...), harness.Start("touch called")
	time.Sleep(client.Patience + 10*time.Second)
	said := wrapped.said()
	set("cpu.max", "max")
	testutil.Must(t, debt.Process.Kill())
	_ = debt.Wait() // it was killed

	if exists(e, "wrapped") || exists(e, "called") {
		t.Fatalf("a command ran out of turn: %s %+v", said, call.SoFar())
	} else if said != "" {
		t.Errorf("the daemon was not slow enough to test anything: %s", said)
	}
	holder.finish()
	wrapped.finish()
	if result := call.Wait(); result.Code != 0 || !exists(e, "called") {
		t.Errorf("%+v", result)
	}
}

func TestGuestAFrozenDaemonIsNamed(t *testing.T) {
	e := newEnv(t)
	confineDaemon(e)("cgroup.freeze", "1")
	testutil.Eventually(t, "the daemon to freeze", func() bool {
		events, _ := os.ReadFile("/sys/fs/cgroup/confined/cgroup.events")
		return strings.Contains(string(events), "frozen 1")
	})
	expect(t, e.Run("daemon", "stop", "--force"), 1, "its cgroup is frozen")
	expectText(t, e.Run("doctor").Stdout, "is frozen", "Thaw")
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
