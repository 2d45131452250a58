//go:build unix

package runner

import (
	"sync"
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/cgroup"
)

// A machineReader reuses a reading for a moment, so that a burst of requests reads /proc once.
type machineReader struct {
	mu     sync.Mutex
	reader cgroup.MemoryReader
	last   scheduler.Machine
	at     time.Time
}

// ReadMachine reads the memory that jobs can have. A shared daemon looks past its own limits, since jobs do not run under them.
func ReadMachine(shared bool) scheduler.Machine { return new(machineReader).read(shared) }

// Machine is ReadMachine for frequent use.
func (r *Runner) Machine() scheduler.Machine { return r.machine.read(r.Shared) }

func (m *machineReader) read(shared bool) scheduler.Machine {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.at) >= fastestSample/2 {
		m.reader.WholeMachine = shared
		memory, _ := m.reader.Read() // zero holds nobody back
		m.last = scheduler.Machine{Total: memory.Total, Available: memory.Available, FreeSwap: memory.FreeSwap, Shmem: memory.Shmem, Pressure: memory.Pressure}
		m.at = time.Now()
	}
	return m.last
}

// slowPool has the kernel slow the jobs down before they take a short machine's
// reserve. Past that the daemon's own pages are evicted, and it could not act in time.
// They are always slowed just past the pool, or the kernel's limit could kill a peer first.
func (s *sampler) slowPool(machine scheduler.Machine, freed bool) {
	if !freed && s.last.Sub(s.slowedAt) < idleSample || !machine.Short() && !s.slowed && !s.slowedAt.IsZero() || s.slowing.Swap(true) {
		return
	}
	s.slowedAt, s.slowed = s.last, machine.Short()
	room := int64(1 << 50) // more than any pool
	if s.slowed {
		room = max(machine.Headroom(), machine.Reserve()/2)
	}
	// The kernel reclaims the pool's page cache within that call.
	s.spawn(func() {
		defer s.slowing.Store(false)
		s.warn("slow the pool", s.Host.SlowPoolAfter(room))
	})
}
