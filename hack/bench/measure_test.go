//go:build linux

// Package bench measures speed and memory. Each benchmark runs once, prints a table
// in Markdown, and fails if a row is past its bound in package bound. Run it with make bench.
package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

var rounds = flag.Int("rounds", 300, "samples of each quick measure")

// A trial does one thing once and says how long it took.
type trial func() time.Duration

// medians runs the trials in turn, in a new order each round, so that drift and
// one trial's aftermath fall on all alike. The first round only warms caches.
func medians(rounds int, trials ...trial) []time.Duration {
	samples := make([][]time.Duration, len(trials))
	for range 1 + max(rounds, 1) {
		for _, i := range rand.Perm(len(trials)) {
			samples[i] = append(samples[i], trials[i]())
		}
	}
	middle := make([]time.Duration, len(trials))
	for i, all := range samples {
		middle[i] = bound.Median(all[1:])
	}
	return middle
}

// A process is a whole program run, from fork to wait.
type process struct {
	argv  []string
	stdin string
	want  string // what its output must hold; if empty, there must be none
}

func (p process) in(e *testutil.Env) trial {
	// Files, so that no copying goroutine is timed.
	input, output := e.Write(fmt.Sprint(".io/", rand.Uint64()), p.stdin), e.Write(fmt.Sprint(".io/", rand.Uint64()), "")
	return func() time.Duration {
		stdin, err := os.Open(input)
		testutil.Must(e.T, err)
		defer stdin.Close()
		stdout, err := os.Create(output)
		testutil.Must(e.T, err)
		defer stdout.Close()
		cmd := e.Command(p.argv[0], p.argv[1:]...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stdout
		start := time.Now()
		failure := cmd.Run()
		took := time.Since(start)
		said, err := os.ReadFile(output)
		testutil.Must(e.T, err)
		p.expect(e, cmd.ProcessState.ExitCode(), failure, string(said))
		return took
	}
}

// beneath runs the process as a child of a harness.
func (p process) beneath(e *testutil.Env, h *standin.Harness) trial {
	input := e.Write(fmt.Sprint(".io/", rand.Uint64()), p.stdin)
	return func() time.Duration {
		result := h.Time(p.argv, input)
		p.expect(e, result.Code, result.Err, result.Output)
		return result.Took
	}
}

func (p process) expect(e *testutil.Env, code int, err error, output string) {
	if code != 0 || !strings.Contains(output, p.want) || p.want == "" && output != "" {
		e.T.Fatalf("%v: status %d (%v), want the output %q:\n%.2000s", p.argv, code, err, p.want, output)
	}
}

func command(argv ...string) process { return process{argv: argv} }

// yardstick finds one of the programs beneath this directory, which make bench puts beside tollrun.
func yardstick(e *testutil.Env, name string) string {
	return filepath.Join(filepath.Dir(e.Tollrun), name)
}

func empty(e *testutil.Env) trial { return command(yardstick(e, "empty")).in(e) }

// after lets the machine fall idle first.
func after(pause time.Duration, t trial) trial {
	return func() time.Duration {
		time.Sleep(pause)
		return t()
	}
}

func need(b *testing.B, program, source string) string {
	path, err := exec.LookPath(program)
	if err != nil {
		b.Fatalf("%v: install %s", err, source)
	}
	return path
}

// check holds a time to its bound, as a multiple of unit.
func check(b *testing.B, row bound.Row, took, unit time.Duration) {
	b.Helper()
	row.Check(b, bound.Ratio(took, unit), bound.Time(took))
}

// beside prints a time that is not tollrun's, for comparison.
func beside(name string, took, unit time.Duration) {
	bound.Print(name, bound.Time(took), fmt.Sprintf("%.2f×", bound.Ratio(took, unit)), "")
}

func heading(title string) { bound.Heading(title, "Time", "Result", "Bound") }
