//go:build linux

package bench

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/testutil"
)

// quiet is long enough for the kernel and the daemon to finish what the last trial began.
const quiet = 100 * time.Millisecond

func oneSlot(b *testing.B) *testutil.Env {
	e := testutil.New(b)
	e.Config("[admission.resources.build]\ncapacity = 1\n[jobs]\nidle_exit = \"1h\"\n")
	if agent := e.Agent(); agent.Containment == "process-group" {
		b.Fatalf("the bounds are for contained jobs: %s", agent.ContainmentMissing)
	}
	return e
}

func wrapper(e *testutil.Env, resource string) []string {
	return []string{e.Tollrun, "admission", "run", "--resource", resource, "--"}
}

func flock(b *testing.B, e *testutil.Env) []string {
	return []string{need(b, "flock", "util-linux"), filepath.Join(e.Dir, "lock")}
}

func taskSpooler(b *testing.B, e *testutil.Env) []string {
	tsp := need(b, "tsp", "task-spooler")
	e.Vars = append(e.Vars, "TS_SOCKET="+filepath.Join(e.Dir, "tsp"), "TMPDIR="+e.Dir)
	b.Cleanup(func() { e.Finish(e.Command(tsp, "-K")) })
	e.Finish(e.Command(tsp, "-S", "1")) // two clients that race to start its server can fail
	return []string{tsp, "-f", "-n"}
}

func runsTrue(e *testutil.Env, prefix []string) trial {
	return command(append(slices.Clip(prefix), "true")...).in(e)
}

func BenchmarkAdmission(b *testing.B) {
	e := oneSlot(b)
	unit, ours := empty(e), runsTrue(e, wrapper(e, "build"))
	m := medians(*rounds, unit, ours, runsTrue(e, flock(b, e)), runsTrue(e, taskSpooler(b, e)))
	heading("Starting a job")
	check(b, bound.Start, m[1], m[0])
	beside("`flock FILE true`", m[2], m[0])
	beside("`tsp -f -n true`", m[3], m[0])
	m = medians(*rounds/6, after(quiet, unit), after(quiet, ours))
	check(b, bound.StartAfterQuiet, m[1], m[0])
}

// A relay is a queue of commands that each copy one byte and exit.
type relay struct {
	env           *testutil.Env
	argv          []string
	stdin, stdout *os.File // the commands' ends
	feed, echoes  *os.File
	runners       []*exec.Cmd
}

func newRelay(e *testutil.Env, prefix []string) *relay {
	r := &relay{env: e, argv: append(slices.Clip(prefix), "head", "-c", "1")}
	var err error
	r.stdin, r.feed, err = os.Pipe()
	testutil.Must(e.T, err)
	r.echoes, r.stdout, err = os.Pipe()
	testutil.Must(e.T, err)
	e.T.Cleanup(func() {
		r.feed.Close()
		for _, cmd := range r.runners {
			if err := cmd.Wait(); err != nil {
				e.T.Errorf("%v: %v", r.argv, err)
			}
		}
		r.stdin.Close()
		r.stdout.Close()
		r.echoes.Close()
	})
	return r
}

func (r *relay) enter(n int) *relay {
	for range n {
		cmd := r.env.Command(r.argv[0], r.argv[1:]...)
		cmd.Stdin, cmd.Stdout = r.stdin, r.stdout
		testutil.Must(r.env.T, cmd.Start())
		r.runners = append(r.runners, cmd)
	}
	return r
}

func (r *relay) pass() {
	_, err := r.feed.WriteString("x")
	testutil.Must(r.env.T, err)
	testutil.Must(r.env.T, r.echoes.SetReadDeadline(time.Now().Add(testutil.Patience)))
	_, err = io.ReadFull(r.echoes, make([]byte, 1))
	testutil.Must(r.env.T, err)
}

// handOver times from one command's last output to the next one's first, and so includes an exit and an exec.
func (r *relay) handOver() time.Duration {
	r.enter(2)
	time.Sleep(quiet)
	r.pass()
	start := time.Now()
	r.pass()
	took := time.Since(start)
	time.Sleep(quiet / 2)
	return took
}

func BenchmarkHandOver(b *testing.B) {
	e := oneSlot(b)
	m := medians(*rounds/10, after(quiet, empty(e)),
		newRelay(e, wrapper(e, "build")).handOver, newRelay(e, flock(b, e)).handOver, newRelay(e, taskSpooler(b, e)).handOver)
	heading("Handing a slot over")
	check(b, bound.HandOver, m[1], m[0])
	beside("flock", m[2], m[0])
	beside("task-spooler", m[3], m[0])
}
