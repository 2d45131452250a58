// Package testutil runs the real binaries under a private home.
package testutil

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Patience bounds every wait. It only has to end a test that hangs.
const Patience = 90 * time.Second

// Env is one private daemon with a home and a working directory.
type Env struct {
	T        testing.TB
	Tollrun  string // absolute path of the binary
	Home     home.Layout
	UserHome string   // $HOME
	Dir      string   // where commands start
	Vars     []string // the whole environment of commands; append to it
}

// Under nohup, every process of a test would look detached. A signal that is caught is reset in each child.
func init() {
	if signal.Ignored(syscall.SIGHUP) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
}

// New makes an Env. When the test ends, its jobs are cancelled and its daemon is stopped.
func New(t testing.TB) *Env {
	t.Helper()
	bin := BinDir(t)
	root, err := filepath.EvalSymlinks(t.TempDir())
	Must(t, err)
	layout, err := home.Private(filepath.Join(root, "state"))
	Must(t, err)
	e := &Env{T: t, Tollrun: filepath.Join(bin, "tollrun"), Home: layout, UserHome: filepath.Join(root, "home"), Dir: filepath.Join(root, "work")}
	for _, dir := range []string{layout.State, e.UserHome, e.Dir} {
		Must(t, os.Mkdir(dir, 0o755))
	}
	e.Vars = []string{
		"PATH=" + bin + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"HOME=" + e.UserHome,
		home.Variable + "=" + layout.State,
		"TOLLRUN_PORTABLE=" + os.Getenv("TOLLRUN_PORTABLE"),
		"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(root, raceReport),
		"LANG=C.UTF-8",
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
	}
	if !InGuest() { // only a throwaway kernel is made to refuse signals
		e.Vars = append(e.Vars, "TOLLRUN_NO_SIGNAL_GUARD=1")
	}
	t.Cleanup(func() { failOnRace(t, root, layout.AgentLog()) })
	t.Cleanup(e.cleanUp)
	return e
}

func (e *Env) cleanUp() {
	if conn, err := e.Client().Dial(); err == nil {
		conn.Close()
		if result := e.Run("daemon", "stop", "--force"); result.Code != 0 {
			e.T.Errorf("daemon stop: %+v", result)
		}
	}
	if log, err := os.ReadFile(e.Home.AgentLog()); err == nil && e.T.Failed() {
		e.T.Logf("daemon log:\n%s", log)
	}
}

// Client talks to this Env's daemon. Start the daemon with the binary first.
func (e *Env) Client() client.Client { return client.Client{Home: e.Home} }

// Config writes the daemon's config.toml.
func (e *Env) Config(text string) {
	e.T.Helper()
	Must(e.T, os.WriteFile(e.Home.Config(), []byte(text), 0o644))
}

// Write makes an executable file beneath Dir and returns its path.
func (e *Env) Write(name, text string) string {
	e.T.Helper()
	path := filepath.Join(e.Dir, name)
	Must(e.T, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(e.T, os.WriteFile(path, []byte(text), 0o755))
	return path
}

// Command prepares any program in this Env.
func (e *Env) Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = e.Dir, e.Vars
	cmd.WaitDelay = time.Second // leftovers may keep the output open
	return cmd
}

// Result is how a command ended. Code is -1 after a signal.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs tollrun.
func (e *Env) Run(args ...string) Result {
	e.T.Helper()
	return e.Finish(e.Command(e.Tollrun, args...))
}

// Bash runs a script.
func (e *Env) Bash(script string) Result {
	e.T.Helper()
	return e.Finish(e.Command("bash", "-c", script))
}

// Finish runs cmd and collects its output.
func (e *Env) Finish(cmd *exec.Cmd) Result {
	e.T.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	Must(e.T, cmd.Start())
	hung := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
	err := cmd.Wait()
	if !hung.Stop() {
		e.T.Fatalf("%v hung\nstdout: %s\nstderr: %s", cmd.Args, &stdout, &stderr)
	}
	if _, exited := errors.AsType[*exec.ExitError](err); !exited && !errors.Is(err, exec.ErrWaitDelay) {
		Must(e.T, err)
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// JSON runs a reporting command with --json and decodes what it prints.
func JSON[Report any](e *Env, args ...string) Report {
	e.T.Helper()
	result := e.Run(append(args, "--json")...)
	var report Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		e.T.Fatalf("tollrun %v: %v: %+v", args, err, result)
	}
	return report
}

// Agent starts the daemon and describes it.
func (e *Env) Agent() protocol.Agent {
	e.T.Helper()
	return JSON[protocol.Agent](e, "daemon", "start")
}

// Jobs lists every job, oldest first.
func (e *Env) Jobs() []protocol.Job {
	e.T.Helper()
	// Polling by socket spares an emulated guest a process for each look.
	if conn, err := e.Client().Dial(); err == nil {
		defer conn.Close()
		if reply, err := conn.Call(protocol.Request{Op: protocol.OpJobs, All: true}); err == nil && !reply.More {
			return reply.Jobs
		}
	}
	return JSON[[]protocol.Job](e, "jobs", "--all", "--limit", "0")
}

// AwaitJob waits until a job matches, and returns it in full.
func (e *Env) AwaitJob(what string, matches func(protocol.Job) bool) protocol.Job {
	e.T.Helper()
	var id string
	Eventually(e.T, what, func() bool {
		for _, job := range e.Jobs() {
			if matches(job) {
				id = job.ID
			}
		}
		return id != ""
	})
	return JSON[protocol.Job](e, "job", "show", id)
}

// Eventually waits until holds does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !holds(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(pause)
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
