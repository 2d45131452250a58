//go:build linux

package storm

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/proc/kernfile"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// limit ends a run in which the machine only thrashes. What has not passed by then has failed.
func (s storm) limit() time.Duration { return *patience*time.Duration(*length) + s.extraTime }

// An outcome is one run. Times count from the moment at which all checks were asked for.
type outcome struct {
	passed, of int
	// kills counts the checks that were killed, and machineKills the processes that the kernel killed.
	kills, machineKills int
	// held counts the jobs that tollrun froze or ended for memory, and explained the failures that it told the model of.
	held, explained    int
	total, mean, worst time.Duration // mean and worst are of the checks that passed
	probe              time.Duration
	failures           string
}

func (o outcome) cells() []string {
	cells := []string{fmt.Sprintf("%d of %d", o.passed, o.of), fmt.Sprint(o.kills)}
	for _, d := range []time.Duration{o.total, o.mean, o.worst, o.probe} {
		if d == 0 {
			cells = append(cells, "none")
		} else {
			cells = append(cells, bound.Time(d))
		}
	}
	return cells
}

// median takes each column by itself.
func median(runs []outcome) outcome {
	withResults := slices.DeleteFunc(slices.Clone(runs), func(o outcome) bool { return o.passed == 0 })
	if len(withResults) == 0 {
		withResults = runs
	}
	return outcome{
		of:     runs[0].of,
		passed: column(runs, func(o outcome) int { return o.passed }),
		kills:  column(runs, func(o outcome) int { return o.kills }),
		total:  column(runs, func(o outcome) time.Duration { return o.total }),
		mean:   column(withResults, func(o outcome) time.Duration { return o.mean }),
		worst:  column(withResults, func(o outcome) time.Duration { return o.worst }),
		probe:  column(runs, func(o outcome) time.Duration { return o.probe }),
	}
}

func column[Value ~int | ~int64](runs []outcome, of func(outcome) Value) Value {
	var values []Value
	for _, o := range runs {
		values = append(values, of(o))
	}
	return bound.Median(values)
}

func kernelCount(b *testing.B, name string) int {
	counters, err := kernfile.Read("/proc/vmstat")
	testutil.Must(b, err)
	return int(kernfile.Number(kernfile.Field(counters, name)))
}

func succeed(e *testutil.Env, script string) {
	if result := e.Bash(script); result.Code != 0 {
		e.T.Fatalf("%s: %+v", script, result)
	}
}

func (s storm) repository() *testutil.Env {
	e := testutil.New(s.B)
	e.Vars = append(e.Vars, s.vars...)
	for name, text := range s.files {
		e.Write(name, text)
	}
	if s.files["package.json"] != "" {
		testutil.Must(s, os.Symlink(filepath.Join(*peers, "node_modules"), filepath.Join(e.Dir, "node_modules")))
	}
	succeed(e, "git init -q . && git add . && git commit -qm storm")
	return e
}

// killChecks frees their memory. While the machine thrashes, even a killed harness can take minutes to exit.
func killChecks(harnesses []*standin.Harness) {
	var table proc.Table
	_, _ = table.Refresh() // closing the harnesses ends them too
	for _, h := range harnesses {
		root, _ := proc.Find(h.PID) // the kernel may have killed it
		for _, member := range table.Family(root) {
			if member.Process != root {
				_ = member.Signal(syscall.SIGKILL)
			}
		}
	}
}

// run begins each session in a new worktree, and then starts their checks, at most slots at a time.
func (s storm) run(e *testutil.Env, slots int, adjust func(*standin.Options)) (o outcome) {
	var harnesses []*standin.Harness
	for range s.commands {
		options := standin.Options{Dir: s.TempDir(), HookLine: standin.NoHook, Patience: 2 * s.limit()}
		succeed(e, "git worktree add -q --detach "+options.Dir)
		adjust(&options)
		harnesses = append(harnesses, e.HarnessWith(options))
	}
	closeAll := sync.OnceFunc(func() {
		killChecks(harnesses)
		for _, h := range harnesses {
			_ = h.Close() // the benchmark has heard of any failure
		}
	})
	defer closeAll()

	results, ended := make([]standin.Result, len(harnesses)), make([]time.Duration, len(harnesses))
	p, killsBefore := startProbe(s.B), kernelCount(s.B, "oom_kill")
	start, taken := time.Now(), make(chan struct{}, slots)
	defer time.AfterFunc(s.limit(), closeAll).Stop()
	var running sync.WaitGroup
	for i, h := range harnesses {
		taken <- struct{}{}
		running.Go(func() {
			results[i] = h.Run(s.commands[i])
			ended[i] = time.Since(start)
			<-taken
		})
	}
	running.Wait()
	o.total, o.probe = time.Since(start), p.stop()
	o.of, o.machineKills = len(results), kernelCount(s.B, "oom_kill")-killsBefore

	var failures strings.Builder
	for i, r := range results {
		if r.Code == 0 {
			o.passed, o.mean, o.worst = o.passed+1, o.mean+ended[i], max(o.worst, ended[i])
			continue
		}
		if (r.Code > 128 || r.Err != nil) && ended[i] < s.limit() { // its harness may be the one that was killed
			o.kills++
		}
		if strings.Contains(r.Model, "memory") {
			o.explained++
		}
		fmt.Fprintf(&failures, "%s: %+v\n", s.commands[i], r)
	}
	o.mean, o.failures = o.mean/time.Duration(max(o.passed, 1)), failures.String()
	return o
}
