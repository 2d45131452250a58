//go:build unix

package runner

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/cgroup"
)

// ReadMachine reads the memory that jobs can have. A shared daemon looks past its own limits, since jobs do not run under them.
func ReadMachine(shared bool) scheduler.Machine {
	read := cgroup.ReadMemory
	if shared {
		read = cgroup.ReadMachineMemory
	}
	memory, _ := read() // zero holds nobody back
	machine := scheduler.Machine{Total: memory.Total, Available: memory.Available, Pressure: memory.Pressure, Shmem: cgroup.ReadShmem()}
	if machine.Available < machine.Total/2 {
		machine.FreeSwap = freeSwap(memory.Total)
	}
	return machine
}

// Machine reuses a reading for a moment, so that a burst of requests reads /proc once.
func (r *Runner) Machine() scheduler.Machine {
	r.mu.Lock()
	machine, fresh := r.machine, time.Since(r.machineAt) < fastestSample/2
	r.mu.Unlock()
	if fresh {
		return machine
	}
	machine = ReadMachine(r.Shared)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.machine, r.machineAt = machine, time.Now()
	return machine
}

// slowPool has the kernel slow the jobs down before they take a short machine's
// reserve. Past that the daemon's own pages are evicted, and it could not act in time.
func (s *sampler) slowPool(machine scheduler.Machine, freed bool) {
	if !freed && s.last.Sub(s.slowedAt) < idleSample {
		return
	}
	var room int64
	if s.slowedAt = s.last; machine.Short() {
		room = max(machine.Headroom(), machine.Reserve()/2)
	}
	s.warn("slow the pool", s.Host.SlowPoolAfter(room))
}
