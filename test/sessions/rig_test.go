//go:build linux

package sessions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const mib = 1 << 20

// A setting is one of the ways in which the daemon finds and limits processes.
type setting struct {
	name, tracer string
	portable     bool
}

var (
	traced   = setting{name: "tracer", tracer: "auto"}
	untraced = setting{name: "no-tracer", tracer: "none"}
	noCgroup = setting{name: "no-cgroup", tracer: "none", portable: true}
)

// oneSlot is the config of a queue in which the second check waits.
const oneSlot = "admission.resources.build.capacity = 1"

// rig is a private daemon, with a stand-in for tsc on the PATH.
type rig struct{ *testutil.Env }

// newRig takes config as dotted keys.
func newRig(t *testing.T, in setting, config ...string) rig {
	t.Helper()
	r := rigWithoutDaemon(t, in, config...)
	r.Agent()
	return r
}

func rigWithoutDaemon(t *testing.T, in setting, config ...string) rig {
	t.Helper()
	if !testutil.InGuest() {
		t.Parallel()
	}
	r := rig{testutil.New(t)}
	r.Config(fmt.Sprintf("evidence.tracer = %q\nadmission.guard.resource = \"build\"\njobs.grace = \"500ms\"\n%s\n", in.tracer, strings.Join(config, "\n")))
	if in.portable {
		r.Vars = append(r.Vars, "TOLLRUN_PORTABLE=1")
	}
	// `GATE=a tsc` runs until r.open("a").
	r.Write("bin/tsc", "#!/bin/sh\n[ -z \"$GATE\" ] || { echo $$ >\"$GATE.pid\"; until [ -e \"$GATE.open\" ]; do sleep 0.1; done; }\necho checked\n")
	r.Vars[0] = "PATH=" + filepath.Join(r.Dir, "bin") + ":" + strings.TrimPrefix(r.Vars[0], "PATH=")
	return r
}

func inSettings(t *testing.T, settings []setting, test func(*testing.T, rig), config ...string) {
	if !testutil.InGuest() {
		t.Parallel()
	}
	for _, in := range settings {
		t.Run(in.name, func(t *testing.T) { test(t, newRig(t, in, config...)) })
	}
}

func everywhere(t *testing.T, test func(*testing.T, rig), config ...string) {
	inSettings(t, []setting{traced, untraced, noCgroup}, test, config...)
}

func withAndWithoutCgroup(t *testing.T, test func(*testing.T, rig), config ...string) {
	inSettings(t, []setting{untraced, noCgroup}, test, config...)
}

func (r rig) open(gate string) { r.Write(gate+".open", "") }

// process waits for the pid that a script writes to NAME.pid.
func (r rig) process(name string) proc.Process {
	r.T.Helper()
	var pid int
	testutil.Eventually(r.T, "the pid of "+name, func() bool {
		text, _ := os.ReadFile(filepath.Join(r.Dir, name+".pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	process, _ := proc.Find(pid) // the zero Process is not alive
	r.T.Cleanup(func() { _ = process.Signal(syscall.SIGKILL) })
	return process
}

func (r rig) ask(request protocol.Request) protocol.Reply {
	r.T.Helper()
	reply, err := r.Client().Ask(request, testutil.Patience)
	testutil.Must(r.T, err)
	return reply
}

func (r rig) live() []protocol.Job { return r.ask(protocol.Request{Op: protocol.OpJobs}).Jobs }

func (r rig) sessions() []protocol.Session {
	return r.ask(protocol.Request{Op: protocol.OpSessions}).Sessions
}

// jobOf waits until a live job holds the process, and returns the youngest that does.
func (r rig) jobOf(p proc.Process) (found protocol.Job) {
	r.T.Helper()
	testutil.Eventually(r.T, fmt.Sprint("a job to hold process ", p.PID), func() bool {
		found = r.holderOf(p)
		return found.ID != ""
	})
	return found
}

func (r rig) holderOf(p proc.Process) (found protocol.Job) {
	for _, job := range r.live() {
		reply, _ := r.Client().Ask(protocol.Request{Op: protocol.OpShow, ID: job.ID}, testutil.Patience) // it may have just ended
		if reply.Job != nil && slices.ContainsFunc(reply.Job.Processes, func(member protocol.Process) bool { return member.PID == p.PID }) {
			found = *reply.Job
		}
	}
	return found
}

// await waits for a job of the harness's conversation that matches.
func (r rig) await(h *standin.Harness, what string, matches func(protocol.Job) bool) (found protocol.Job) {
	r.T.Helper()
	testutil.Eventually(r.T, what, func() bool {
		jobs := r.Jobs()
		i := slices.IndexFunc(jobs, func(job protocol.Job) bool { return job.Owner == h.Owner() && matches(job) })
		if i >= 0 {
			found = jobs[i]
		}
		return i >= 0
	})
	return found
}

func waits(job protocol.Job) bool  { return job.State == protocol.Queued && job.Place > 0 }
func paused(job protocol.Job) bool { return job.Paused }

// holdSlot has a new session run a check until r.open(gate).
func (r rig) holdSlot(gate string) *standin.Call {
	r.T.Helper()
	call := r.Harness().Start("GATE=" + gate + " tsc")
	if job := r.jobOf(r.process(gate)); job.Kind != protocol.Admitted {
		r.T.Fatalf("the check runs as %+v", job)
	}
	return call
}

func (r rig) awaitGone(what string, p proc.Process) {
	r.T.Helper()
	testutil.Eventually(r.T, what+" to end", func() bool { return !p.Alive() })
}

// killDaemon returns once the next daemon answers. Dial starts none, so that one came back by itself.
func (r rig) killDaemon() {
	r.T.Helper()
	old, err := proc.Find(r.Agent().PID)
	testutil.Must(r.T, errors.Join(err, old.Signal(syscall.SIGKILL)))
	r.awaitGone("the daemon", old)
	// Its watchdog starts another after half a second, which must not be after the test has stopped the last.
	woken := time.Now().Add(time.Second)
	r.T.Cleanup(func() { time.Sleep(time.Until(woken)) })
	testutil.Eventually(r.T, "the next daemon", func() bool {
		conn, err := r.Client().Dial()
		return err == nil && conn.Close() == nil
	})
}

func expectPassed(t *testing.T, result standin.Result, model ...string) {
	t.Helper()
	if result.Code != 0 || result.Denied || len(model) == 0 && result.Model != "" {
		t.Fatalf("got %+v, want it to pass, with the model told %q", result, model)
	}
	expectText(t, result.Model, model...)
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}
