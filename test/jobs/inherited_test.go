//go:build linux

package jobs

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/testutil"
)

func procText(t *testing.T, pid int, name string) string {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	testutil.Must(t, err)
	return strings.TrimSpace(string(text))
}

func threadsOf(t *testing.T, pid int) (ids []int) {
	t.Helper()
	entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	testutil.Must(t, err)
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		testutil.Must(t, err)
		ids = append(ids, id)
	}
	return ids
}

func TestTheDaemonShedsItsCallersAffinityAndSoftLimits(t *testing.T) {
	testutil.NeedProgram(t, "taskset")
	e := newEnv(t)
	var ours unix.CPUSet
	testutil.Must(t, unix.SchedGetaffinity(0, &ours))
	cpu := 0
	for !ours.IsSet(cpu) {
		cpu++
	}
	expect(t, e.Bash(fmt.Sprintf("ulimit -S -f 8 -t 5 -n 64; taskset -c %d tollrun own -- true", cpu)), 0)
	daemon := e.Agent()
	for _, thread := range threadsOf(t, daemon.PID) {
		var cpus unix.CPUSet
		if unix.SchedGetaffinity(thread, &cpus) == nil && cpus.Count() < runtime.NumCPU() {
			t.Errorf("thread %d has %d of %d CPUs", thread, cpus.Count(), runtime.NumCPU())
		}
	}
	for _, resource := range []int{unix.RLIMIT_FSIZE, unix.RLIMIT_CPU, unix.RLIMIT_NOFILE} {
		var limit unix.Rlimit
		testutil.Must(t, unix.Prlimit(daemon.PID, resource, nil, &limit))
		if limit.Cur != limit.Max {
			t.Errorf("limit %d is %+v", resource, limit)
		}
	}
	if jobs := e.Jobs(); len(jobs) != 1 {
		t.Errorf("recorded %+v", jobs)
	}
}

// withoutRaisingLimits is a prefix that takes away root's privilege to raise a hard limit.
func withoutRaisingLimits(t *testing.T) string {
	if os.Geteuid() != 0 {
		return ""
	}
	testutil.NeedProgram(t, "setpriv")
	return "setpriv --bounding-set -sys_resource "
}

func TestADaemonUnderAHardLimitSaysSoAndMakesWay(t *testing.T) {
	e := newEnv(t)
	result := e.Bash("ulimit -f 10000; " + withoutRaisingLimits(t) + "tollrun daemon start")
	expectText(t, result.Stdout, "hard limit on the size of files")
	testutil.Eventually(t, "the limited daemon to exit", func() bool { return e.Run("daemon", "status").Code == 1 })
	if problems := strings.Join(e.Agent().Problems, "\n"); strings.Contains(problems, "hard limit") {
		t.Error(problems)
	}
}
