//go:build linux

// Package storm starts six checks at once, one in each of six sessions, under
// tollrun and under what else a user could do. Run it with make bench-storm.
package storm

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/testutil"
)

var (
	chosen = flag.String("contenders", "none earlyoom scope fixed unseen seen", "which to run; unseen and seen are tollrun's")
	runs   = flag.Int("runs", 3, "of each contender")
	slots  = flag.Int("slots", 0, "the fixed count; 0 searches for the best")
	excess = flag.Float64("excess", 3, "how many times the available memory the memory storm needs")
	passes = flag.Int("passes", usualPasses, "how often each check of the memory storm reads its memory")
	peers  = flag.String("peers", "", "the `directory` with earlyoom's package and node_modules")
)

const (
	sessions    = 6
	usualPasses = 24
)

// A storm is a repository, and the command that each session runs in its own worktree.
type storm struct {
	*testing.B
	files      map[string]string
	commands   []string
	vars       []string
	contenders []string                    // those that apply
	score      func(outcome) time.Duration // by which a fixed count is the best
}

func BenchmarkMemoryStorm(b *testing.B) {
	if !testutil.InGuest() {
		b.Fatal("this runs the machine out of memory: use make bench-storm")
	}
	// Once its own code is evicted, this program could not end a run that only thrashes.
	testutil.Must(b, syscall.Mlockall(syscall.MCL_CURRENT))
	s := storm{
		B: b, commands: slices.Repeat([]string{"./analyse"}, sessions),
		contenders: []string{"none", "earlyoom", "scope", "fixed", "unseen", "seen"},
		score:      func(o outcome) time.Duration { return o.total },
	}
	p := startProbe(b)
	memory, err := (&cgroup.MachineReader{Whole: true}).Read()
	testutil.Must(b, err)
	p.stop()
	each := int(*excess*float64(memory.Available)/sessions) >> 20
	s.files = map[string]string{"analyse": fmt.Sprintf("#!/bin/sh\nload check %d %d\n", each, *passes)}

	r := s.compare(fmt.Sprintf("Six scripts of %d MiB, with %d MiB available", each, memory.Available>>20))
	r.check("unseen", bound.MemoryStormUnseen, "fixed", s.score)
	r.check("seen", bound.MemoryStormSeen, "fixed", s.score)
}

// earlyoom and MemoryMax act only on memory, of which this storm has enough. Neither belongs on the host.
func BenchmarkCPUStorm(b *testing.B) {
	s := storm{
		B: b, files: project(), vars: toolVars(b),
		commands:   slices.Repeat([]string{"tsc --noEmit", "go test -count=1 ./...", "vitest run"}, sessions/3),
		contenders: []string{"none", "fixed", "unseen", "seen"},
		score:      func(o outcome) time.Duration { return o.mean },
	}
	warmUp := s
	warmUp.commands = s.commands[:3]
	if o := warmUp.unguarded(sessions); o.passed != len(warmUp.commands) {
		b.Fatalf("the checks fail by themselves:\n%s", o.failures)
	}
	r := s.compare("Two each of tsc, go test and vitest")
	for _, name := range []string{"unseen", "seen"} {
		mean, total := bound.CPUStormMean, bound.CPUStormTotal
		mean.Name, total.Name = titles[name]+": "+mean.Name, titles[name]+": "+total.Name
		r.check(name, mean, "none", s.score)
		r.check(name, total, "none", func(o outcome) time.Duration { return o.total })
	}
}

var titles = map[string]string{
	"none":     "No guard",
	"earlyoom": "earlyoom",
	"scope":    "A systemd scope with `MemoryMax` for each session",
	"fixed":    "The best fixed count",
	"unseen":   "tollrun, commands never seen",
	"seen":     "tollrun, seen once, in new worktrees",
}

// results has the median run of each contender.
type results struct {
	b      *testing.B
	median map[string]outcome
}

// compare runs the contenders in turn, round after round, and prints their medians.
func (s storm) compare(title string) results {
	for name := range strings.FieldsSeq(*chosen) {
		if titles[name] == "" {
			s.Fatalf("no contender is called %q", name)
		}
	}
	wanted := func(name string) bool {
		return slices.Contains(s.contenders, name) && slices.Contains(strings.Fields(*chosen), name)
	}
	all, count := map[string][]outcome{}, *slots
	var idle []time.Duration
	run := func(name string, contender func() outcome) {
		if wanted(name) {
			o := contender()
			fmt.Printf("    %s: %s\n", name, strings.Join(o.cells(), ", "))
			all[name] = append(all[name], o)
		}
	}
	for range *runs {
		idle = append(idle, idleDelay(s.B))
		run("none", func() outcome { return s.unguarded(sessions) })
		run("earlyoom", s.earlyoom)
		run("scope", s.scopes)
		run("fixed", func() (o outcome) {
			if count == 0 {
				count, o = s.searchCount()
				return o
			}
			return s.unguarded(count)
		})
		if wanted("unseen") || wanted("seen") {
			again, stop := s.tollrun()
			first := again()
			run("unseen", func() outcome { return first })
			run("seen", again)
			stop()
		}
	}

	r := results{s.B, map[string]outcome{}}
	bound.Heading(title, "Passed", "Kills", "Total", "Mean time to a result", "Worst", "Probe, 99th percentile")
	bound.Print("An idle machine", "", "", "", "", "", bound.Time(bound.Median(idle)))
	for _, name := range slices.DeleteFunc(slices.Clone(s.contenders), func(name string) bool { return !wanted(name) }) {
		r.median[name] = median(all[name])
		title := titles[name]
		if name == "fixed" {
			title += fmt.Sprint(", which is ", count)
		}
		bound.Print(append([]string{title}, r.median[name].cells()...)...)
	}
	if ours := slices.Concat(all["unseen"], all["seen"]); len(ours) > 0 {
		failed := 0
		for _, o := range ours {
			failed += sessions - o.passed
			if o.failures != "" {
				s.Log(o.failures)
			}
		}
		bound.Heading("tollrun", "Time", "Result", "Bound")
		bound.StormFailures.Check(s.B, float64(failed), "")
		delay := max(r.median["unseen"].probe, r.median["seen"].probe)
		bound.StormProbe.Check(s.B, bound.Ratio(delay, bound.Median(idle)), bound.Time(delay))
	}
	return r
}

// check holds one contender's time to a multiple of another's, if both ran.
func (r results) check(name string, row bound.Row, against string, of func(outcome) time.Duration) {
	ours, ran := r.median[name]
	if theirs, compared := r.median[against]; ran && compared {
		row.Check(r.b, bound.Ratio(of(ours), of(theirs)), bound.Time(of(ours)))
	}
}
