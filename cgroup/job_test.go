//go:build unix

package cgroup

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/proc"
)

func usage(t testing.TB, tree Tree) Usage {
	t.Helper()
	return must[Usage](t)(tree.Usage())
}

func cgroupOf(t *testing.T, p Process) string {
	t.Helper()
	d, err := p.Describe()
	check(t, err)
	return d.Cgroup
}

func lateJobIsCounted(t *testing.T, open func() *Host) {
	h, s := open(), hold(t, "$HOG 24 & read go; $HOG 24 & wait").release()
	s.line()
	job := contain(t, h, Spec{Main: s.Process, Running: true})
	if got := usage(t, job); got.Memory < 23<<20 || got.Tasks < 2 || got.HitProcessLimit {
		t.Errorf("with what it had before: %+v", got)
	}
	s.release().line()
	eventually(t, "a later child is counted", func() bool { return usage(t, job).Memory >= 46<<20 })
}

func sparedStayOutside(t *testing.T, open func() *Host) {
	s := hold(t, `sh -c 'echo $$; sleep 900 & echo $!; wait' & read go; sleep 900 & echo $!; wait`).release()
	harness, beneath := s.process(), s.process()
	other := s.release().process()
	job := contain(t, open(), Spec{Main: s.Process, Running: true, Spare: func(p Process) bool { return p == harness }})
	wantMembers(t, job, s.Process, other)
	finish(t, job)
	for _, p := range []Process{harness, beneath} {
		if status, err := proc.Process(p).Status(); err != nil || status.Ended || status.Stopped {
			t.Errorf("a spared process: %+v, %v", status, err)
		}
	}
}

func orphanIsAdded(t *testing.T, open func() *Host) {
	h := open() // first, so that it outlasts what is handed back
	earlier := hold(t, `sh -c 'echo $$; sleep 900 & echo $!; wait' &`).release()
	orphan, child := earlier.process(), earlier.process()
	s := hold(t, "")
	job := contain(t, h, Spec{Main: s.Process, Running: true})
	check(t, job.Add(orphan))
	wantMembers(t, job, s.Process, orphan, child)

	done := make(chan error)
	go func() { done <- job.Wait(patiently(t)) }()
	check(t, errors.Join(job.HandBack(s.Process), job.HandBack(orphan), <-done))
}

func jobBesideAnother(t *testing.T, open func() *Host) {
	h, s := open(), hold(t, `sh -c 'echo $$; sleep 900 & echo $!; wait' & wait`)
	before := cgroupOf(t, s.Process)
	call := contain(t, h, Spec{Main: s.Process, Running: true})
	main, child := s.release().process(), s.process()
	inner := contain(t, h, Spec{Main: main, Running: true, Memory: 64 << 20, Beside: call})
	wantMembers(t, call, s.Process)
	wantMembers(t, inner, main, child)
	if inner.Limited() != (h.Missing() == nil) {
		t.Errorf("the inner job: %s", inner.Save())
	}
	check(t, inner.HandBack(child))
	// Under systemd the origin may be closed to us.
	if after := cgroupOf(t, child); call.Contains(child) || after != before && !strings.Contains(after, "tollrun-shared") {
		t.Errorf("handed back to %s, want %s", after, before)
	}
}

func isPaused(t *testing.T, p Process) bool {
	in := cgroupOf(t, p)
	for _, mount := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		if events, _ := os.ReadFile(mount + in + "/cgroup.events"); strings.Contains(string(events), "frozen 1") {
			return true
		}
	}
	return must[proc.Status](t)(proc.Process(p).Status()).Stopped
}

func freezeAndThaw(t *testing.T, open func() *Host) {
	s := hold(t, `trap 'echo handled; exit' TERM; sleep 900 & echo $!; read go; echo running; wait`)
	job := contain(t, open(), Spec{Main: s.Process})
	saved := job.Save()
	child := s.release().process()
	freeze := func() {
		check(t, job.Freeze())
		eventually(t, "both are paused", func() bool { return isPaused(t, s.Process) && isPaused(t, child) })
	}
	freeze()
	recovered := must[Tree](t)(open().Recover(saved))
	t.Cleanup(func() { finish(t, recovered) })
	check(t, errors.Join(recovered.Thaw(), recovered.Thaw()))
	if got := s.release().line(); got != "running" || isPaused(t, child) {
		t.Errorf("after the thaw: %q, and the child is paused: %v", got, isPaused(t, child))
	}
	freeze()
	check(t, job.Signal(syscall.SIGTERM))
	if got := s.line(); got != "handled" {
		t.Errorf("after SIGTERM: %q", got)
	}
}

func killEndsFrozen(t *testing.T, open func() *Host) {
	s := hold(t, `trap '' TERM; sleep 900 & echo $!; wait`)
	job := contain(t, open(), Spec{Main: s.Process})
	child := s.release().process()
	check(t, errors.Join(job.Freeze(), job.Kill(), job.Wait(patiently(t))))
	if s.Alive() || child.Alive() {
		t.Error("a frozen process outlived Kill")
	}
}

func processLimitIsReported(t *testing.T, open func() *Host) {
	h, s := open(), hold(t, `for i in 1 2 3 4 5 6 7 8; do sleep 900 & done; wait`)
	job := contain(t, h, Spec{Main: s.Process, MaxProcesses: 5})
	if usage(t, job).HitProcessLimit {
		t.Error("one process is at a limit of five")
	}
	s.release()
	eventually(t, "the limit is hit", func() bool { return usage(t, job).HitProcessLimit })
}

func TestProcessGroupKeepsAskingSpare(t *testing.T) {
	h, s := openHost(t, Options{Portable: true}), hold(t, "sleep 900 & echo $!; wait").release()
	child := s.process()
	var isHarness atomic.Bool
	job := contain(t, h, Spec{Main: s.Process, Running: true, Spare: func(p Process) bool { return p == child && isHarness.Load() }})
	wantMembers(t, job, s.Process, child)
	isHarness.Store(true)
	finish(t, job)
	if !child.Alive() {
		t.Error("a process was killed after it became one to spare")
	}
}
