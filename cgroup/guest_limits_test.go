//go:build guest && linux

package cgroup

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/tollrun/tollrun/internal/proc"
)

func TestKernelJobShowsTheLimitsAboveIt(t *testing.T) {
	caller := callerCgroup(t, "", 48<<20)
	s := holdIn(t, caller, "exec $HOG 128")
	want := map[string]string{"memory.max": "50331648", "cpu.max": "90000 100000", "pids.max": "40"}
	if isHybrid(t) {
		want = map[string]string{"memory.limit_in_bytes": "50331648", "cpu.cfs_quota_us": "90000", "pids.max": "40"}
		m := must[mounts](t)(readMounts())
		cpu, pids := callerCgroup(t, m.cpu.point, 0), callerCgroup(t, m.pids.point, 0)
		t.Cleanup(func() { end(t, s.Process) })
		check(t, errors.Join(cpu.write("cpu.cfs_quota_us", "90000"), cpu.addProcess(s.PID), pids.write("pids.max", "40"), pids.addProcess(s.PID)))
	} else {
		check(t, errors.Join(caller.write("cpu.max", want["cpu.max"]), caller.write("pids.max", "40")))
	}
	if got := DefaultMaxProcesses(s.Process); got != 20 {
		t.Errorf("the default process limit is %d, want 20", got)
	}
	job := contain(t, openKernel(t, Options{Pool: 512 << 20}), Spec{Main: s.Process, Memory: 256 << 20, MaxProcesses: 100})
	for file, value := range want {
		if !slices.ContainsFunc(dirsOf(job).all(), func(d dir) bool { return d.text(file) == value }) {
			t.Errorf("the job's %s is not %s", file, value)
		}
	}
	s.release()
	wantKilled(t, job, CallerLimit)
}

func TestGuestSplitContainerShowsItsLimits(t *testing.T) {
	container := callerCgroup(t, "", 64<<20)
	check(t, container.write("cpu.max", "90000 100000"))
	other, s := holdIn(t, container, ""), holdIn(t, container, "")
	contain(t, openKernel(t, Options{Sidecar: true}), Spec{Main: s.Process})
	for _, p := range []Process{other.Process, s.Process} {
		if at := where(t, p).Unified; at == container || at.text("memory.max") != "67108864" || at.text("cpu.max") != "90000 100000" {
			t.Errorf("%s has memory.max %s and cpu.max %s", at, at.text("memory.max"), at.text("cpu.max"))
		}
	}
}

func TestKernelFilesInMemoryAreCounted(t *testing.T) {
	file := "/dev/shm/" + rand.Text()
	defer os.Remove(file)
	shmem := func() int64 { return must[Machine](t)(new(MachineReader).Read()).Shmem }
	h, s, before := openKernel(t, Options{}), hold(t, "head -c 8388608 /dev/zero >"+file+"; echo written; read go"), shmem()
	job := contain(t, h, Spec{Main: s.Process})
	s.release().line()
	eventually(t, "the file is counted", func() bool {
		got := usage(t, job)
		return got.Shmem >= 7<<20 && got.Memory >= got.Shmem && shmem()-before >= 7<<20
	})
}

func TestGuestForkBombEnds(t *testing.T) {
	const asUser = "prlimit --nproc=200 setpriv --reuid=4321 --regid=4321 --clear-groups "
	eachKind(t, func(t *testing.T, h *Host) {
		s := hold(t, "exec "+asUser+`perl -e '$| = 1; print "ready\n"; <STDIN>; while (1) { defined fork or select undef, undef, undef, 0.5 }'`).release()
		s.line()
		job := contain(t, h, Spec{Main: s.Process, MaxProcesses: 80})
		s.release()
		eventually(t, "the limit is hit", func() bool { return usage(t, job).HitProcessLimit })
		if out, err := exec.Command("sh", "-c", asUser+"sh -c '/bin/true; /bin/true'").CombinedOutput(); err != nil {
			t.Errorf("the user's other shell cannot fork: %v: %s", err, out)
		}
		if tasks := usage(t, job).Tasks; tasks > 130 {
			t.Errorf("the bomb grew to %d tasks", tasks)
		}
		finish(t, job)
		rows, err := new(proc.Table).Refresh()
		if i := slices.IndexFunc(rows, func(row proc.Status) bool { return row.Group == s.PID && !row.Ended }); err != nil || i >= 0 {
			t.Errorf("row %d survived: %v", i, err)
		}
	})
}
