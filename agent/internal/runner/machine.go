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
	reader cgroup.MachineReader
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
		m.reader.Whole = shared
		memory, _ := m.reader.Read() // zero holds nobody back
		m.last = scheduler.Machine{Total: memory.Total, Available: memory.Available, FreeSwap: memory.FreeSwap, Shmem: memory.Shmem, Pressure: memory.Pressure}
		m.at = time.Now()
	}
	return m.last
}
