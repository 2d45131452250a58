//go:build linux

// Package storm starts several checks at once, each in a session of its own, under
// tollrun and under what else a user could do. Run it with make bench-storm.
package storm

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/hack/bench/bound"
)

var (
	chosen   = flag.String("contenders", "none earlyoom slice fixed empty unseen seen", "which to run; unseen and seen are tollrun's")
	runs     = flag.Int("runs", 3, "of each contender; each run has a seed of its own")
	slots    = flag.Int("slots", 0, "the fixed count; 0 searches for the best")
	length   = flag.Int("length", 1, "by which the work of each script is multiplied")
	patience = flag.Duration("patience", 2*time.Minute, "after which a run is ended")
	peers    = flag.String("peers", "", "the `directory` with node_modules")
	verbose  = flag.Bool("jobs", false, "show each of tollrun's jobs")
)

// A storm is a repository, and the command that each session runs in its own worktree.
type storm struct {
	*testing.B
	files      map[string]string
	commands   []string
	vars       []string
	available  int64                       // the machine's memory, in a memory storm
	extraTime  time.Duration               // before a run is ended
	contenders []string                    // those that apply
	score      func(outcome) time.Duration // by which a fixed count is the best
}

func total(o outcome) time.Duration { return o.total }
func mean(o outcome) time.Duration  { return o.mean }
func worst(o outcome) time.Duration { return o.worst }
func delay(o outcome) time.Duration { return o.probe }

// earlyoom and a slice act only on memory, of which this storm has enough. Neither belongs on the host.
func BenchmarkCPUStorm(b *testing.B) {
	s := storm{
		B: b, files: project(), vars: toolVars(b),
		commands:   slices.Repeat([]string{"tsc --noEmit", "go test -count=1 ./...", "vitest run"}, 2),
		contenders: []string{"none", "fixed", "unseen", "seen"},
		score:      mean,
	}
	warmUp := s
	warmUp.commands = s.commands[:3]
	if o := warmUp.unguarded(len(warmUp.commands)); o.passed != o.of {
		b.Fatalf("the checks fail by themselves:\n%s", o.failures)
	}
	r := compare("Two each of tsc, go test and vitest", func(int) storm { return s })
	for _, name := range ours {
		r.count(name, bound.StormFailures, failed)
		r.check(name, bound.CPUStormMean, "none", mean)
		r.check(name, bound.CPUStormTotal, "none", total)
		r.check(name, bound.StormProbe, "fixed", delay)
	}
}

var ours = []string{"unseen", "seen"}

var titles = map[string]string{
	"none":     "No guard",
	"earlyoom": "earlyoom",
	"slice":    "One systemd slice with a limit, and systemd-oomd",
	"fixed":    "The best fixed count",
	"empty":    "The rival, with an empty Go program as a hook",
	"unseen":   "tollrun, never seen",
	"seen":     "tollrun, seen once",
}

// results has every run of each contender.
type results struct {
	b    *testing.B
	runs map[string][]outcome
}

// compare runs the contenders in turn, one round for each seed, and prints their medians.
func compare(title string, withSeed func(seed int) storm) results {
	s := withSeed(0)
	for name := range strings.FieldsSeq(*chosen) {
		if titles[name] == "" {
			s.Fatalf("no contender is called %q", name)
		}
	}
	wanted := slices.DeleteFunc(slices.Clone(s.contenders), func(name string) bool { return !slices.Contains(strings.Fields(*chosen), name) })
	r, count := results{s.B, map[string][]outcome{}}, *slots
	run := func(name string, contender func() outcome) {
		if slices.Contains(wanted, name) {
			o := contender()
			fmt.Printf("    %s: %s\n", name, strings.Join(o.cells(), ", "))
			if slices.Contains(ours, name) {
				fmt.Print(o.failures)
			}
			r.runs[name] = append(r.runs[name], o)
		}
	}
	for seed := range *runs {
		s = withSeed(seed)
		run("fixed", func() (o outcome) {
			if count == 0 {
				count, o = s.searchCount()
				return o
			}
			return s.unguarded(count)
		})
		run("empty", func() outcome {
			if slices.Contains(s.contenders, "fixed") {
				return s.emptyHook(max(count, 1))
			}
			return s.emptyHook(len(s.commands))
		})
		if slices.Contains(wanted, "unseen") || slices.Contains(wanted, "seen") {
			again, stop := s.tollrun()
			first := again()
			run("unseen", func() outcome { return first })
			run("seen", again)
			stop()
		}
		run("none", func() outcome { return s.unguarded(len(s.commands)) })
		run("earlyoom", s.earlyoom)
		run("slice", s.slice)
	}

	bound.Heading(title, "Passed", "Kills", "Total", "Mean time to a result", "Slowest", "Probe, 99th percentile")
	for _, name := range wanted {
		title := titles[name]
		if name == "fixed" {
			title += fmt.Sprint(", which is ", count)
		}
		bound.Print(append([]string{title}, median(r.runs[name]).cells()...)...)
	}
	bound.Heading("Target", "Time", "Result", "Bound")
	return r
}

func named(row bound.Row, contender string) bound.Row {
	row.Name = titles[contender] + ": " + row.Name
	return row
}

// check holds one contender's time to a multiple of another's, if both ran.
func (r results) check(name string, row bound.Row, against string, of func(outcome) time.Duration) {
	if len(r.runs[name]) > 0 && len(r.runs[against]) > 0 {
		ours, theirs := of(median(r.runs[name])), of(median(r.runs[against]))
		named(row, name).Check(r.b, bound.Ratio(ours, theirs), bound.Time(ours))
	}
}

// count holds a sum over all runs of a contender, if it ran.
func (r results) count(name string, row bound.Row, of func(outcome) int) {
	if len(r.runs[name]) > 0 {
		named(row, name).Check(r.b, float64(r.sum(name, of)), "")
	}
}

func (r results) sum(name string, of func(outcome) int) (sum int) {
	for _, o := range r.runs[name] {
		sum += of(o)
	}
	return sum
}

func failed(o outcome) int { return o.of - o.passed }
