package cgroup

import (
	"errors"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

func eachKind(t *testing.T, test func(*testing.T, *Host)) {
	t.Run("group", func(t *testing.T) { test(t, openHost(t, Options{Portable: true})) })
	t.Run("cgroup", func(t *testing.T) { test(t, openKernel(t, Options{})) })
}

func TestKernelJobTakesTheOrphansOfItsSession(t *testing.T) {
	eachKind(t, func(t *testing.T, h *Host) {
		s := hold(t, `setsid sh -c 'echo $$; (sleep 900 & echo $!); echo orphaned; exec sleep 900' & wait`).release()
		call, orphan := s.process(), s.process()
		s.line()
		wantMembers(t, contain(t, h, Spec{Main: call, Running: true}), call, orphan)
	})
}

func cpusOf(t *testing.T, p Process) (set unix.CPUSet) {
	check(t, unix.SchedGetaffinity(p.PID, &set))
	return set
}

func TestKernelSettingsAreMadeAndUndone(t *testing.T) {
	type state struct {
		score, cpus int
		io          uintptr
	}
	eachKind(t, func(t *testing.T, h *Host) {
		read := func(p Process) state {
			io, _, _ := unix.Syscall(unix.SYS_IOPRIO_GET, ioprioWhoThread, uintptr(p.PID), 0)
			cpus := cpusOf(t, p)
			return state{proc.Process(p).OOMScoreAdj(), cpus.Count(), io}
		}
		s := hold(t, "sleep 900 & echo $!; wait").release()
		child := s.process()
		before := read(child)
		job := contain(t, h, Spec{Main: s.Process, Running: true, OOMScoreAdj: 900})
		check(t, errors.Join(job.SetCores(1), job.SetCores(64)))
		if got, want := read(child), (state{max(900, before.score), 1, max(ioprioLowest, before.io)}); got != want {
			t.Errorf("in the job: %+v, want %+v", got, want)
		}
		check(t, job.SetCores(0))
		if got := read(child).cpus; got != before.cpus {
			t.Errorf("with no limit it has %d CPUs, want %d", got, before.cpus)
		}
		check(t, errors.Join(job.SetCores(1), job.HandBack(child)))
		if got := read(child); got != before {
			t.Errorf("handed back: %+v, want %+v", got, before)
		}
	})
}

func TestJobsGetDifferentCores(t *testing.T) {
	h, first, second := openHost(t, Options{Portable: true}), hold(t, ""), hold(t, "")
	if all := cpusOf(t, first.Process); all.Count() < 2 {
		t.Skip("there is only one CPU")
	}
	for _, s := range []*shell{first, second} {
		check(t, contain(t, h, Spec{Main: s.Process}).SetCores(1))
	}
	if cpusOf(t, first.Process) == cpusOf(t, second.Process) {
		t.Error("both jobs have the same CPU")
	}
}

func TestDefaultMaxProcessesFollowsTheCallersLimit(t *testing.T) {
	s := hold(t, "")
	check(t, unix.Prlimit(s.PID, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: 100, Max: 100}, nil))
	if got := DefaultMaxProcesses(s.Process); got != 50 {
		t.Errorf("got %d, want 50", got)
	}
}

func ownCPU(b *testing.B) time.Duration {
	var now unix.Timespec
	check(b, unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
	return time.Duration(now.Nano())
}

// BenchmarkIdleTick is one tick of the daemon over sleeping jobs, among 600 other
// processes of which one has just come and gone.
func BenchmarkIdleTick(b *testing.B) {
	hold(b, "i=0; while [ $i -lt 600 ]; do sleep 900 & i=$((i+1)); done; echo up; wait").release().line()
	run := func(b *testing.B, h *Host, count int) {
		var jobs []Tree
		for range count {
			s := hold(b, "sleep 900 & echo up; wait").release()
			s.line()
			jobs = append(jobs, contain(b, h, Spec{Main: s.Process, Running: true, MaxProcesses: 1000}))
		}
		var used time.Duration
		for b.Loop() {
			b.StopTimer()
			check(b, exec.Command("true").Run())
			b.StartTimer()
			used -= ownCPU(b)
			for _, job := range jobs {
				usage(b, job)
			}
			used += ownCPU(b)
		}
		b.ReportMetric(float64(used.Microseconds())/float64(b.N), "cpu-µs/op")
	}
	b.Run("8 groups", func(b *testing.B) { run(b, openHost(b, Options{Portable: true}), 8) })
	b.Run("16 cgroups", func(b *testing.B) { run(b, openKernel(b, Options{}), 16) })
}
