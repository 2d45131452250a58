package cgroup

import (
	"slices"
	"sync"
	"time"
)

// Machine is the state of the machine, or of the container that this process is in.
// Sizes are in bytes. What a system does not tell is 0.
type Machine struct {
	Total int64
	// Available can be had without swapping. Page cache counts as available.
	Available int64
	// Shmem is in tmpfs and other shared memory, and outlasts the processes that wrote it.
	Shmem int64
	// TotalSwap and FreeSwap count zram at half, since what goes there still takes memory.
	TotalSwap, FreeSwap int64
	// SwappedIn is how much has been read back from swap since the boot.
	SwappedIn int64
	// Pressure is the percentage of the last ten seconds in which some task
	// stalled on memory. macOS tells only a level, which is shown as 0, 20 or 60.
	Pressure float64
	// Stalled is for how long in all every task that had work was stalled on memory.
	Stalled time.Duration
	// Cores is the number of CPUs, or the container's quota, and CPUBusy the time that they have worked in all.
	Cores   float64
	CPUBusy time.Duration
	// NearEarlyoom is true if earlyoom runs, and a reading of the last ten seconds was
	// near its threshold. It leaves no other trace of a kill that a user may read.
	NearEarlyoom bool
	// EarlyoomAt is the available memory at which earlyoom kills, or 0. It is known only once memory has been short.
	EarlyoomAt int64
}

// A MachineReader is safe for concurrent use. The zero value is ready.
type MachineReader struct {
	// Whole ignores the limits on this process. It suits a daemon whose jobs
	// do not run under them: a system service or a sidecar.
	Whole bool

	mu       sync.Mutex
	limits   ownLimits
	foundAt  time.Time
	earlyoom earlyoom
	lows     []low // of the last while, oldest first, each lower than those after it
}

// low is a reading of the whole machine's available memory.
type low struct {
	at        time.Time
	available int64
}

// Read notices a new limit within a few seconds.
func (r *MachineReader) Read() (Machine, error) {
	m, err := readMachine()
	if err != nil {
		return m, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	m.NearEarlyoom = r.earlyoom.near(r.noteLow(m.Available), m.Total)
	m.EarlyoomAt = r.earlyoom.threshold
	if r.Whole {
		return m, nil
	}
	if time.Since(r.foundAt) > 5*time.Second {
		r.limits, r.foundAt = findOwnLimits(m), time.Now()
	}
	return r.limits.cut(m), nil
}

// noteLow records a reading, and returns the lowest of the last ten seconds.
func (r *MachineReader) noteLow(available int64) int64 {
	r.lows = slices.DeleteFunc(r.lows, func(l low) bool { return l.available >= available || time.Since(l.at) > 10*time.Second })
	r.lows = append(r.lows, low{time.Now(), available})
	return r.lows[0].available
}
