//go:build linux

// Package admission tests the admission policy through the real daemon and wrapper.
package admission

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
)

const (
	mib       = 1 << 20
	untilDone = "read -r _ <&3; true"
)

func newEnv(t *testing.T, pool string, capacity int) *testutil.Env {
	e := testutil.New(t)
	e.Config(fmt.Sprintf("[admission]\npool = %q\n[admission.resources.build]\ncapacity = %d\n", pool, capacity))
	return e
}

// holding keeps that much memory until its stdin is closed.
func holding(mebibytes int) string { return ballast.Script(mebibytes, untilDone) }

// A run is a wrapper whose job the daemon knows.
type run struct {
	env    *testutil.Env
	id     string
	cmd    *exec.Cmd
	stdin  io.Closer
	stderr bytes.Buffer
}

func submit(e *testutil.Env, script string, flags ...string) *run {
	e.T.Helper()
	label := rand.Text()
	args := append([]string{"admission", "run", "--resource", "build", "--label", label}, flags...)
	return start(e, e.Command(e.Tollrun, append(args, "--", "sh", "-c", script)...), label)
}

func start(e *testutil.Env, cmd *exec.Cmd, label string) *run {
	e.T.Helper()
	r := &run{env: e, cmd: cmd}
	var err error
	r.stdin, err = cmd.StdinPipe()
	testutil.Must(e.T, err)
	cmd.Stderr = &r.stderr
	testutil.Must(e.T, cmd.Start())
	e.T.Cleanup(func() { r.stdin.Close() })
	r.id = e.AwaitJob("the job to be entered", func(job protocol.Job) bool { return job.Label == label }).ID
	return r
}

func (r *run) await(what string, matches func(protocol.Job) bool) (job protocol.Job) {
	r.env.T.Helper()
	testutil.Eventually(r.env.T, "job "+r.id+" "+what, func() bool {
		job = testutil.JSON[protocol.Job](r.env, "job", "show", r.id)
		return matches(job)
	})
	return job
}

func (r *run) awaitRunning() protocol.Job {
	r.env.T.Helper()
	return r.await("to run", func(job protocol.Job) bool { return job.State == protocol.Running })
}

func (r *run) awaitSize(mebibytes int64) *run {
	r.env.T.Helper()
	r.await("to be measured", func(job protocol.Job) bool { return job.Memory >= mebibytes*mib })
	return r
}

// wantWaiting checks that `admission status` lists the job as a waiter, for that reason.
func (r *run) wantWaiting(reason string) protocol.Job {
	r.env.T.Helper()
	waiters := build(r.env).Waiters
	for _, job := range waiters {
		if job.ID == r.id && strings.Contains(job.WaitReason, reason) {
			return job
		}
	}
	r.env.T.Fatalf("job %s does not wait with %q; the waiters are %+v", r.id, reason, waiters)
	return protocol.Job{}
}

// finish lets the command end, and checks the wrapper's exit status.
func (r *run) finish(code int) protocol.Job {
	r.env.T.Helper()
	r.stdin.Close()
	hung := time.AfterFunc(testutil.Patience, func() { _ = r.cmd.Process.Kill() })
	defer hung.Stop()
	if err := r.cmd.Wait(); r.cmd.ProcessState.ExitCode() != code {
		r.env.T.Fatalf("job %s: %v, want status %d\n%s", r.id, err, code, &r.stderr)
	}
	return r.await("to complete", func(job protocol.Job) bool { return job.State == protocol.Completed })
}

// teach runs a command of that size once.
func teach(e *testutil.Env, mebibytes int) {
	e.T.Helper()
	began := time.Now()
	first := submit(e, holding(mebibytes)).awaitSize(int64(mebibytes))
	time.Sleep(2 * time.Since(began)) // a waiter needs its average size, which is to be near its peak
	first.finish(0)
}

func build(e *testutil.Env) protocol.Resource {
	e.T.Helper()
	return testutil.JSON[protocol.Status](e, "admission", "status", "--resource", "build").Resources[0]
}
