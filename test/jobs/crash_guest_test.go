//go:build linux && guest

package jobs

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestKernelKilledWrapperKeepsSlotAndDeadline(t *testing.T) {
	e := newEnv(t)
	c := start(e, admit("orphan", "--deadline", "6s", "--", "sh", "-c", stubborn+"sleep 900")...)
	child := awaitPID(e, "stubborn")
	c.signal(syscall.SIGKILL)
	awaitState(e, "orphan", protocol.Yielded)
	next := start(e, admit("next", "--", "true")...)
	orphan := expectOutcome(e, "orphan", protocol.Deadline)
	next.finish()
	if started := expectOutcome(e, "next", protocol.Exited).Started; child.Alive() || started.Before(orphan.Deadline) {
		t.Errorf("a child survived, or the slot was reissued at %v: %+v", started, orphan)
	}
	expectNoCgroup(t, orphan.ID)
}

func TestGuestKilledWrapperLosesOnlyTheExitStatus(t *testing.T) {
	e := newEnv(t)
	c, _ := hold(e, "orphan", protocol.Running)
	_, err := c.stdin.Write([]byte("released\n"))
	testutil.Must(t, err)
	c.awaitText("released")
	c.signal(syscall.SIGKILL)
	job := awaitState(e, "orphan", protocol.Yielded)
	c.stdin.Close()
	expect(t, e.Run("job", "wait", job.ID), 1, "exit status is not known")
	if job := expectOutcome(e, "orphan", protocol.Lost); job.ExitCode != nil {
		t.Errorf("exit code %d", *job.ExitCode)
	}
}

func TestKernelKilledAgentHarmsNoJob(t *testing.T) { survivesAgent(newEnv(t), syscall.SIGKILL) }

func TestGuestAgentKilledAtRandomPoints(t *testing.T) {
	e := newEnv(t)
	const jobs = 8
	random := rand.New(rand.NewPCG(3, 7))
	var callers []*caller
	for i := range jobs {
		agent := daemonProcess(e)
		callers = append(callers, start(e, admit(fmt.Sprint(i), "--", "sh", "-c", `mkdir slot || exit 99; echo $0 >>ran; rmdir slot; exit $0`, fmt.Sprint(i))...))
		time.Sleep(time.Duration(random.Int64N(int64(1200 * time.Millisecond))))
		_ = agent.Signal(syscall.SIGKILL)
	}
	for i, c := range callers {
		if status := c.wait(); status.ExitStatus() != i || strings.Contains(c.said(), "unmanaged") {
			t.Errorf("job %d ended with %v: %s", i, status, c.said())
		}
		if job := expectOutcome(e, fmt.Sprint(i), protocol.Exited); *job.ExitCode != i {
			t.Errorf("%+v", job)
		}
	}
	all := e.Jobs()
	if ran, _ := os.ReadFile(filepath.Join(e.Dir, "ran")); len(strings.Fields(string(ran))) != jobs || len(all) != jobs {
		t.Errorf("ran %q as %d jobs", ran, len(all))
	}
	expect(t, e.Run("daemon", "stop"), 0)
	for _, job := range all {
		expectNoCgroup(t, job.ID)
	}
}

// crash kills a job's wrapper and the daemon before either can notice the other.
func crash(e *testutil.Env, c *caller) {
	agent := daemonProcess(e)
	c.freeze()
	testutil.Must(e.T, agent.Signal(syscall.SIGKILL))
	testutil.Eventually(e.T, "the daemon to die", func() bool { return !agent.Alive() })
	c.signal(syscall.SIGKILL)
	c.wait()
}

func startSleeper(e *testutil.Env, flags ...string) (*caller, cgroup.Process) {
	c := start(e, admit("sleeper", append(flags, "--", "sh", "-c", "echo $$ >pid; exec sleep 900")...)...)
	return c, awaitPID(e, "pid")
}

func TestGuestTheNextAgentKeepsTheDeadline(t *testing.T) {
	bothContainments(t, func(t *testing.T, e *testutil.Env) {
		c, sleeper := startSleeper(e, "--deadline", "4s")
		crash(e, c)
		if job := expectOutcome(e, "sleeper", protocol.Deadline); sleeper.Alive() {
			t.Errorf("it survived: %+v", job)
		}
	})
}

func TestGuestAfterARebootJobsAreLostAndNoPidIsSignalled(t *testing.T) {
	e := newEnv(t)
	c, samePID := startSleeper(e, "--deadline", "4s")
	crash(e, c)
	execSQL(e, fmt.Sprintf("UPDATE jobs SET body = replace(body, '%s', 'an-earlier-boot')", cgroup.BootID()))
	job := expectOutcome(e, "sleeper", protocol.Lost)
	time.Sleep(time.Until(job.Deadline.Add(time.Second)))
	expectText(t, job.Explanation, "restarted")
	if !samePID.Alive() {
		t.Fatal("a process with the job's old pid was signalled")
	}

	// No job names its cgroup now, so that goes as an orphan.
	testutil.Must(t, samePID.Signal(syscall.SIGKILL))
	testutil.Eventually(t, "the orphaned cgroup to go", func() bool { return len(cgroupsOf(job.ID)) == 0 })
}

func TestGuestAFullDiskStopsNoCommand(t *testing.T) {
	e := newEnv(t)
	testutil.Must(t, syscall.Mount("tmpfs", e.Home.State, "tmpfs", 0, "size=1m"))
	defer syscall.Unmount(e.Home.State, syscall.MNT_DETACH) //nolint:errcheck // the guest is thrown away
	e.Config(`evidence.tracer = "none"`)
	e.Agent()
	e.Bash(`cat /dev/zero >"$TOLLRUN_HOME/filler"`)
	expect(t, e.Run(admit("while it runs", "--", "sh", "-c", "exit 3")...), 3, "could not be recorded", "full")
	expect(t, e.Run("daemon", "stop"), 0)
	e.Bash(`cat /dev/zero >>"$TOLLRUN_HOME/filler"`)
	expect(t, e.Run(admit("at its start", "--", "sh", "-c", "exit 4")...), 4, "tollrun:")
	expect(t, e.Run("daemon", "stop"), 0)
}

func TestGuestAStalledAgentDoesNotHoldACommandForEver(t *testing.T) {
	e := newEnv(t)
	finishing, _ := hold(e, "finishing", protocol.Running)
	agent := daemonProcess(e)
	testutil.Must(t, agent.Signal(syscall.SIGSTOP))
	defer agent.Signal(syscall.SIGCONT) //nolint:errcheck // the clean-up tells
	finishing.stdin.Close()
	expect(t, e.Run(admit("arriving", "--", "sh", "-c", "exit 3")...), 3, "unmanaged", "did not answer")
	finishing.finish()
	expectText(t, finishing.said(), "could not be confirmed")
}
