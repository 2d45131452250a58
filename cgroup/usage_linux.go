package cgroup

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// maxIdleSamples bounds how long a sleeping job's last sample is reused. Others
// can still change its memory, by swapping it out or deleting its tmpfs files.
const maxIdleSamples = 15

// uncounted is how much memory may come or go with moved processes before they are measured one by one.
const uncounted = 4 << 20

// sampler is what a cgroupTree remembers between samples. t.mu guards it.
type sampler struct {
	sample  Usage
	waits   proc.WaitMeter
	cpuStat string // the cgroup's cpu.stat at that sample, or "" to force the next
	reused  int
	// stalling is true if it waited for memory before that sample. Such a wait takes no CPU.
	stalling bool
	pids     []int
	living   map[int]proc.Process
	meter    proc.Meter
}

func (t *cgroupTree) names() memoryNames {
	if t.state.Controlled {
		return v2Memory
	}
	return v1Memory
}

// expireSample is for a change that took none of the job's CPU time.
func (t *cgroupTree) expireSample() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cpuStat = ""
}

func (t *cgroupTree) Usage() (Usage, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.spareContainer()
	cpuStat := t.state.Dirs.Unified.text("cpu.stat")
	// What has not run has not forked, grown or ended.
	if cpuStat != "" && cpuStat == t.cpuStat && !t.stalling && t.reused < maxIdleSamples {
		t.reused++
		return t.sample, nil
	}
	t.cpuStat, t.reused = "", 0
	if err := t.measure(cpuStat); err != nil {
		return t.sample, err
	}
	t.cpuStat = cpuStat
	return t.sample, nil
}

func (t *cgroupTree) measure(cpuStat string) error {
	pids, err := listPids(t.state.Dirs.all()[:1])
	if err != nil {
		return err
	}
	if !slices.Equal(pids, t.pids) {
		t.pids = pids
		t.departures.announce() // one may have moved itself out
	}
	memory, tasks := t.memoryDir(), t.pidsDir()
	var r proc.Reading
	carried, left := t.carried.Load(), t.left.Load()
	metered := memory == "" || carried+left > uncounted
	if metered {
		r = t.readProcesses(t.meter.Read)
	} else if tasks == "" || t.state.Dirs.Unified == "" {
		r = t.readProcesses(t.meter.ReadCPU)
	}
	s := &t.sample
	s.Memory, s.Shmem, s.Swapped = r.Anon, r.Shmem, r.Swapped
	if memory != "" {
		stat, err := memory.read("memory.stat")
		if err != nil && !removed(err) {
			return err
		}
		private, shmem := t.names().resident(stat)
		counted, swapped := private+shmem, memory.swapped(t.names(), stat)
		if metered {
			// The processes are asked only about what the kernel's count cannot tell.
			private = min(max(r.Anon-r.Shmem, private-left), private+carried)
			shmem = min(max(r.Shmem, shmem), shmem+carried)
			swapped = min(max(r.Swapped, swapped-left), swapped+carried)
		}
		s.Memory, s.Shmem, s.Swapped = private+shmem, shmem, swapped
		s.Peak = max(s.Peak, memory.number(t.names().peak))
		t.followUsage(counted, s.Memory)
	}
	t.noticeKill()
	s.Peak = max(s.Peak, s.Memory)
	if t.state.Dirs.Unified != "" {
		r.CPU = time.Duration(kernfile.Number(kernfile.Field(cpuStat, "usage_usec"))) * time.Microsecond
	}
	s.CPU = max(s.CPU, r.CPU)
	s.CPUWait = t.waits.Read(pids, s.CPU)
	_, stalled := parsePressure(t.state.Dirs.Unified.text("memory.pressure"))
	t.stalling, s.Stalled = stalled > s.Stalled, max(s.Stalled, stalled)
	s.Tasks = max(r.Tasks, int(tasks.number("pids.current")))
	s.HitProcessLimit = s.HitProcessLimit || t.settings.reached(s.Tasks) || t.forkWasRefused()
	return nil
}

func (t *cgroupTree) readProcesses(read func([]proc.Process) proc.Reading) proc.Reading {
	var members []proc.Process
	for _, pid := range t.pids {
		p, known := t.living[pid]
		if !known {
			p, _ = proc.Find(pid) // the meter skips one that has ended
		}
		members = append(members, p)
	}
	if main := proc.Process(t.state.Main); !t.mainLeft.Load() && !slices.Contains(members, main) {
		members = append(members, main)
	}
	r := read(members)
	t.living = make(map[int]proc.Process, len(r.Living))
	for _, s := range r.Living {
		t.living[s.PID] = s.Process
	}
	return r
}

// forkWasRefused reports whether the job's own pids.max has failed a fork.
func (t *cgroupTree) forkWasRefused() bool {
	tasks := t.pidsDir()
	if t.settings.MaxProcesses == 0 || kernfile.Number(kernfile.Field(tasks.text("pids.events"), "max")) == 0 {
		return false
	}
	// Before Linux 6.11 that also counts refusals by a limit above, which a peer
	// may have filled. pids.peak came with 6.1.
	return !tasks.has("pids.peak") || tasks.number("pids.peak") >= tasks.number("pids.max")
}

// noticeKill counts the kills for memory, and records the cause of the first. The caller holds t.mu.
func (t *cgroupTree) noticeKill() bool {
	t.sample.Kills = max(t.sample.Kills, int(kernfile.Number(kernfile.Field(t.memoryDir().text(t.names().events), "oom_kill"))))
	if t.sample.OOM == NoOOM && t.state.Dirs.Unified.killedByOOMD() {
		t.sample.OOM = SystemdOOMD
		t.sample.Kills++
		close(t.killed)
	}
	if t.sample.OOM == NoOOM && t.causes != nil {
		// The kernel counts a kill before it sends it, and its cause before that.
		if cause := t.causes.latest(); t.sample.Kills > 0 {
			if cause == OwnLimit && t.state.Inherited {
				cause = CallerLimit
			}
			t.sample.OOM = cause
			close(t.killed)
		}
	}
	return t.sample.OOM != NoOOM
}

func (t *cgroupTree) OOM() <-chan struct{} {
	t.watch.Do(func() {
		if causes := t.causes; causes != nil {
			t.watching.Go(func() {
				causes.await(t.released, func() bool {
					t.mu.Lock()
					defer t.mu.Unlock()
					return t.noticeKill()
				})
			})
		}
	})
	return t.killed
}
