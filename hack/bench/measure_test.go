//go:build linux

// Package bench holds the speed and memory targets. Each benchmark runs once,
// prints its rows, and fails if one misses its target. Run it with make bench.
package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/testutil"
)

var rounds = flag.Int("rounds", 300, "samples of each quick measure")

// A trial does one thing once and says how long it took.
type trial func() time.Duration

// medians runs the trials in turn, in a new order each round, so that drift and
// one trial's aftermath fall on all alike. The first round only warms caches.
func medians(rounds int, trials ...trial) []time.Duration {
	random := rand.New(rand.NewPCG(1, 0))
	samples := make([][]time.Duration, len(trials))
	for range 1 + max(rounds, 1) {
		for _, i := range random.Perm(len(trials)) {
			samples[i] = append(samples[i], trials[i]())
		}
	}
	middle := make([]time.Duration, len(trials))
	for i, all := range samples {
		middle[i] = slices.Sorted(slices.Values(all[1:]))[len(all[1:])/2]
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
		if failure != nil || !strings.Contains(string(said), p.want) || p.want == "" && len(said) > 0 {
			e.T.Fatalf("%v: %v, want the output %q:\n%.2000s", p.argv, failure, p.want, said)
		}
		return took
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

func row(measure, value, verdict string) {
	fmt.Println(strings.TrimRight(fmt.Sprintf("  %-52s %-24s %s", measure, value, verdict), " "))
}

func target(b *testing.B, measure, value, goal string, met bool) {
	verdict := "ok     "
	if !met {
		verdict = "MISSED "
		b.Fail()
	}
	row(measure, value, verdict+goal)
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func ratio(d, unit time.Duration) float64 { return float64(d) / float64(unit) }

func against(d, unit time.Duration) string { return fmt.Sprintf("%-10s %.2f×", ms(d), ratio(d, unit)) }

func targetRatio(b *testing.B, measure string, d, unit time.Duration, most float64) {
	target(b, measure, against(d, unit), fmt.Sprintf("≤ %g×", most), ratio(d, unit) <= most)
}
