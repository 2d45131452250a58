//go:build linux

package jobs

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// newEnv has one slot and a short grace. More config may begin with keys of [jobs].
func newEnv(t *testing.T, config ...string) *testutil.Env {
	t.Helper()
	if !testutil.InGuest() {
		t.Parallel()
	}
	e := testutil.New(t)
	e.Config("admission.resources.build.capacity = 1\nadmission.resources.two.capacity = 2\nevidence.tracer = \"none\"\n" +
		"[jobs]\ngrace = \"500ms\"\n" + strings.Join(config, "\n"))
	return e
}

// bothContainments runs a test with the best containment there is, and with process groups.
func bothContainments(t *testing.T, test func(*testing.T, *testutil.Env)) {
	if !testutil.InGuest() {
		t.Parallel()
	}
	t.Run("best", func(t *testing.T) { test(t, newEnv(t)) })
	t.Run("process-group", func(t *testing.T) {
		e := newEnv(t)
		e.Vars = append(e.Vars, "TOLLRUN_PORTABLE=1")
		test(t, e)
	})
}

// admit is the wrapper's argv: flags, then "--" and the command.
func admit(label string, rest ...string) []string {
	return append([]string{"admission", "run", "--resource", "build", "--label", label}, rest...)
}

// A caller is a wrapper in the background. With cat as its command, it runs until finish.
type caller struct {
	e      *testutil.Env
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	output string
}

func start(e *testutil.Env, args ...string) *caller {
	e.T.Helper()
	output, err := os.CreateTemp(e.UserHome, "output")
	testutil.Must(e.T, err)
	defer output.Close()
	c := &caller{e: e, cmd: e.Command(e.Tollrun, args...), output: output.Name()}
	c.cmd.Stdout, c.cmd.Stderr = output, output
	// Not StdinPipe: Wait would close it, and so end a cat that outlives its wrapper.
	read, write, err := os.Pipe()
	testutil.Must(e.T, err)
	defer read.Close()
	c.cmd.Stdin, c.stdin = read, write
	testutil.Must(e.T, c.cmd.Start())
	e.T.Cleanup(func() {
		write.Close()
		_ = c.cmd.Process.Kill()
		_ = c.cmd.Wait()
	})
	return c
}

// hold starts cat as a job, and waits until that is in a state.
func hold(e *testutil.Env, label string, state protocol.State, flags ...string) (*caller, protocol.Job) {
	e.T.Helper()
	c := start(e, admit(label, append(flags, "--", "sh", "-c", "exec cat", label)...)...)
	return c, awaitState(e, label, state)
}

func (c *caller) said() string {
	text, err := os.ReadFile(c.output)
	testutil.Must(c.e.T, err)
	return string(text)
}

func (c *caller) awaitText(text string) {
	c.e.T.Helper()
	testutil.Eventually(c.e.T, "the output "+text, func() bool { return strings.Contains(c.said(), text) })
}

func (c *caller) signal(sig syscall.Signal) { testutil.Must(c.e.T, c.cmd.Process.Signal(sig)) }

// freeze returns once every thread of the wrapper has stopped: until then one may still report an exit.
func (c *caller) freeze() {
	c.e.T.Helper()
	c.signal(syscall.SIGSTOP)
	_, err := syscall.Wait4(c.cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
	testutil.Must(c.e.T, err)
}

func (c *caller) wait() syscall.WaitStatus {
	c.e.T.Helper()
	hung := time.AfterFunc(testutil.Patience, func() { _ = c.cmd.Process.Kill() })
	_ = c.cmd.Wait() // the status tells
	if !hung.Stop() {
		c.e.T.Fatalf("%v hung: %s", c.cmd.Args, c.said())
	}
	return c.cmd.ProcessState.Sys().(syscall.WaitStatus)
}

// finish lets cat end, and expects success.
func (c *caller) finish() {
	c.e.T.Helper()
	c.stdin.Close()
	if status := c.wait(); status != 0 {
		c.e.T.Fatalf("%v ended with %v: %s", c.cmd.Args, status, c.said())
	}
}

func awaitState(e *testutil.Env, label string, state protocol.State) protocol.Job {
	e.T.Helper()
	return e.AwaitJob(label+" to be "+string(state), func(job protocol.Job) bool { return job.Label == label && job.State == state })
}

func expectOutcome(e *testutil.Env, label string, want protocol.Outcome) protocol.Job {
	e.T.Helper()
	job := awaitState(e, label, protocol.Completed)
	if job.Outcome != want {
		e.T.Fatalf("%s ended as %s, want %s: %+v", label, job.Outcome, want, job)
	}
	return job
}

func expect(t testing.TB, result testutil.Result, code int, stderr ...string) {
	t.Helper()
	if result.Code != code || len(stderr) == 0 && result.Stderr != "" {
		t.Fatalf("got %+v, want status %d and stderr with %q", result, code, stderr)
	}
	expectText(t, result.Stderr, stderr...)
}

func expectText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func states(job protocol.Job) (states []protocol.State) {
	for _, transition := range job.Transitions {
		states = append(states, transition.State)
	}
	return states
}

func labels(jobs []protocol.Job) (labels []string) {
	for _, job := range jobs {
		labels = append(labels, job.Label)
	}
	return labels
}

func expectQueue(e *testutil.Env, holders, waiters []string) {
	e.T.Helper()
	queue := testutil.JSON[protocol.Status](e, "admission", "status", "--resource", "build").Resources[0]
	if !slices.Equal(labels(queue.Holders), holders) || !slices.Equal(labels(queue.Waiters), waiters) {
		e.T.Fatalf("%v hold and %v wait, want %v and %v", labels(queue.Holders), labels(queue.Waiters), holders, waiters)
	}
}

// awaitPID reads the pid that a script writes to a file.
func awaitPID(e *testutil.Env, name string) cgroup.Process {
	e.T.Helper()
	var pid int
	testutil.Eventually(e.T, "a pid in "+name, func() bool {
		text, _ := os.ReadFile(filepath.Join(e.Dir, name))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	process, _ := cgroup.FindProcess(pid) // the zero Process is not alive
	e.T.Cleanup(func() { _ = process.Signal(syscall.SIGKILL) })
	return process
}

func cgroupsOf(id string) (found []string) {
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(entry.Name(), "tollrun") && strings.Contains(entry.Name(), id) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func expectNoCgroup(t testing.TB, id string) {
	t.Helper()
	if left := cgroupsOf(id); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func exists(e *testutil.Env, name string) bool {
	_, err := os.Stat(filepath.Join(e.Dir, name))
	return err == nil
}
