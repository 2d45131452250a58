//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/hack/bench/bound"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/testutil"
)

// A daemon is the processes that tollrun keeps for one Env: the daemon, and any watchdog.
type daemon struct {
	env  *testutil.Env
	pids []int
}

func findDaemon(e *testutil.Env) daemon {
	main := e.Agent().PID
	d := daemon{e, []int{main}}
	all, err := procfs.AllProcs()
	testutil.Must(e.T, err)
	for _, p := range all {
		if words, _ := p.CmdLine(); p.PID == main || !strings.Contains(strings.Join(words, " "), e.Tollrun+"d") {
			continue
		}
		if variables, _ := p.Environ(); slices.Contains(variables, home.Variable+"="+e.Home.State) {
			d.pids = append(d.pids, p.PID)
		}
	}
	return d
}

// usage is a daemon's so far, or from one reading to another.
type usage struct {
	at           time.Time
	window, cpu  time.Duration
	wakeUps      uint64
	memory, peak float64 // resident MiB. The program's pages count once
}

func (d daemon) usage() usage {
	b, u := d.env.T, usage{at: time.Now()}
	for i, pid := range d.pids {
		var cpu unix.Timespec
		testutil.Must(b, unix.ClockGettime(int32(^pid<<3|2), &cpu)) // what clock_getcpuclockid(3) returns
		u.cpu += time.Duration(cpu.Nano())
		threads, err := procfs.AllThreads(pid)
		testutil.Must(b, err)
		var status procfs.ProcStatus
		for _, thread := range threads {
			status, err = thread.NewStatus()
			testutil.Must(b, err)
			u.wakeUps += status.VoluntaryCtxtSwitches
		}
		if i > 0 {
			status.VmRSS, status.VmHWM = status.RssAnon, status.RssAnon
		}
		u.memory, u.peak = u.memory+float64(status.VmRSS)/(1<<20), u.peak+float64(status.VmHWM)/(1<<20)
	}
	return u
}

func (d daemon) since(before usage) usage {
	u := d.usage()
	u.window, u.cpu, u.wakeUps = u.at.Sub(before.at), u.cpu-before.cpu, u.wakeUps-before.wakeUps
	return u
}

func (u usage) percent() float64 { return 100 * bound.Ratio(u.cpu, u.window) }

func (u usage) String() string {
	return fmt.Sprintf("%s in %s", bound.Time(u.cpu), bound.Time(u.window))
}
