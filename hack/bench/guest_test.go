//go:build linux && guest

package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
)

func BenchmarkSystemdRun(b *testing.B) {
	e := oneSlot(b)
	scope := []string{need(b, "systemd-run", "systemd"), "--scope", "--quiet", "--property", "MemoryMax=1G"}
	m := medians(*rounds/10, after(quiet, runsTrue(e, scope)), after(quiet, runsTrue(e, wrapper(e, "build"))),
		after(quiet, runsTrue(e, flock(b, e))), after(quiet, runsTrue(e, taskSpooler(b, e))),
		after(quiet, process{argv: []string{e.Tollrun, "version"}, want: "tollrun"}.in(e)), after(quiet, runsTrue(e, nil)))
	heading("In the guest")
	beside("`systemd-run --scope true`", m[0], m[0])
	check(b, bound.StartAgainstSystemd, m[1], m[0])
	for i, name := range []string{"`flock FILE true`", "`tsp -f -n true`", "`tollrun version`", "`true`"} {
		beside(name, m[2+i], m[0])
	}
}

// mixedBatch needs three times the machine's memory. Emulated cores share one
// real one, so sleep stands in for the time that a job computes on its own core.
func mixedBatch(total int64) (scripts []string) {
	for _, kind := range []struct{ count, percent, seconds int }{{4, 40, 6}, {4, 20, 4}, {6, 8, 5}, {6, 2, 3}} {
		script := ballast.Script(int(total>>20)*kind.percent/100, fmt.Sprint("sleep ", kind.seconds))
		scripts = append(scripts, slices.Repeat([]string{script}, kind.count)...)
	}
	// One order for every run, so that runs can be compared.
	rand.New(rand.NewPCG(1, 0)).Shuffle(len(scripts), func(i, j int) { scripts[i], scripts[j] = scripts[j], scripts[i] })
	return scripts
}

type batchResult struct {
	took  time.Duration
	kills int
}

func (r batchResult) String() string {
	return fmt.Sprintf("%.1f s, %d kills", r.took.Seconds(), r.kills)
}

// runBatch starts the scripts in order, that many at a time.
func runBatch(e *testutil.Env, scripts []string, slots int, prefix ...string) batchResult {
	before, start := oomKills(e), time.Now()
	taken := make(chan struct{}, slots)
	var running sync.WaitGroup
	var killed atomic.Int64 // by tollrun too, which the kernel does not count
	for _, script := range scripts {
		taken <- struct{}{}
		argv := append(slices.Clip(prefix), "sh", "-c", script)
		cmd := e.Command(argv[0], argv[1:]...)
		testutil.Must(e.T, cmd.Start())
		running.Go(func() {
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() == 128+int(syscall.SIGKILL) {
				killed.Add(1)
			} else if err != nil && oomKills(e) == before {
				e.T.Errorf("%v: %v", argv, err)
			}
			<-taken
		})
	}
	running.Wait()
	return batchResult{time.Since(start), max(oomKills(e)-before, int(killed.Load()))}
}

func oomKills(e *testutil.Env) (n int) {
	counters, err := os.ReadFile("/proc/vmstat")
	if err == nil {
		_, rest, _ := strings.Cut(string(counters), "\noom_kill ")
		_, err = fmt.Sscan(rest, &n)
	}
	if err != nil {
		e.T.Errorf("oom_kill in /proc/vmstat: %v", err)
	}
	return n
}

func BenchmarkMixedBatch(b *testing.B) {
	if !testutil.InGuest() {
		b.Fatal("this runs the machine out of memory: use make bench-guest")
	}
	e := testutil.New(b)
	memory, err := (&cgroup.MachineReader{Whole: true}).Read()
	testutil.Must(b, err)
	scripts := mixedBatch(memory.Total)

	unguarded := runBatch(e, scripts, len(scripts))
	heading("A mixed batch")
	bound.Print("All at once", unguarded.String(), "", "")
	if unguarded.kills == 0 {
		b.Error("the batch needs no guard, so it shows nothing")
	}
	// Counts beyond the cores would gain only because sleep stands in for work.
	var best batchResult
	for slots := 1; slots <= runtime.NumCPU(); slots++ {
		fixed := runBatch(e, scripts, slots)
		bound.Print(fmt.Sprint(slots, " at a time"), fixed.String(), "", "")
		if fixed.kills > 0 {
			break
		}
		if best.took == 0 || fixed.took < best.took {
			best = fixed
		}
	}
	e.NeedCgroup()
	kills := 0
	for _, row := range []bound.Row{bound.BatchUnseen, bound.BatchSeen} {
		got := runBatch(e, scripts, len(scripts), wrapper(e, "build")...)
		row.Check(b, bound.Ratio(got.took, best.took), got.String())
		kills += got.kills
	}
	bound.BatchKills.Check(b, float64(kills), "")
}
