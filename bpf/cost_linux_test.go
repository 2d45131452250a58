package bpf

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/hack/bench/bound"
)

// BenchmarkExecCost starts the same program outside and inside a marked tree,
// in turn. The difference between two medians of half a millisecond is mostly
// noise, so the cost itself is the kernel's own account of the time spent in
// the three programs: fork, exec and exit together, the reader's wake-up included.
func BenchmarkExecCost(b *testing.B) {
	tracer := attach(b, Open, Options{})
	accounting, err := ebpf.EnableStats(unix.BPF_STATS_RUN_TIME)
	must(b, err)
	defer accounting.Close()
	go func() {
		for {
			if _, err := tracer.Read(); errors.Is(err, os.ErrClosed) {
				return
			}
		}
	}()

	objects := tracer.(*kernelTracer).objects
	spent := func() (inExec, inAll time.Duration) {
		for _, program := range []*ebpf.Program{objects.OnFork, objects.OnExit, objects.OnExec} {
			stats, err := program.Stats()
			must(b, err)
			inExec, inAll = stats.Runtime, inAll+stats.Runtime
		}
		return inExec, inAll
	}

	dir := programs(b, "git", "other")
	cases := []struct {
		program          string
		tree             Tree
		wall, exec, life []time.Duration
	}{
		{program: "other"},
		{program: "other", tree: testTree},
		{program: "git", tree: testTree},
	}
	for b.Loop() {
		for i := range cases {
			c := &cases[i]
			must(b, tracer.Mark(os.Getpid(), c.tree))
			execBefore, allBefore := spent()
			start := time.Now()
			must(b, exec.Command(filepath.Join(dir, c.program), "log", "--oneline", "-n", "5").Run())
			c.wall = append(c.wall, time.Since(start))
			execAfter, allAfter := spent()
			c.exec, c.life = append(c.exec, execAfter-execBefore), append(c.life, allAfter-allBefore)
		}
	}

	b.ReportMetric(0, "ns/op")
	whole := bound.Median(cases[0].wall)
	bound.Heading("The tracer", "Time", "Of an untraced process", "Bound")
	bound.Print("An untraced process, from fork to wait", bound.Time(whole), "", "")
	for i, row := range []bound.Row{bound.TraceOutside, bound.TraceFiltered, bound.TraceReported} {
		exec, life := bound.Median(cases[i].exec), bound.Median(cases[i].life)
		if life == 0 {
			b.Fatal("the kernel counted no time in the programs")
		}
		row.Check(b, 100*bound.Ratio(life, whole), bound.Time(life)+", "+bound.Time(exec)+" of it in the exec")
	}
	reported := bound.Median(cases[2].wall)
	bound.TraceWholeProcess.Check(b, bound.Ratio(reported, whole), bound.Time(reported))
}
