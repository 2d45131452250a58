package cgroup

import "time"

// Memory is the state of a machine's or a container's memory.
type Memory struct {
	Total int64
	// Available can be had without swapping. Page cache counts as available.
	Available int64
	// Pressure is the percentage of the last ten seconds in which some task
	// stalled on memory. macOS tells only a level, which is shown as 0, 20 or 60.
	// It is 0 where the kernel does not tell.
	Pressure float64
}

// MemoryDetails is Memory with what only Linux tells, in bytes.
type MemoryDetails struct {
	Memory
	// Shmem is in tmpfs and other shared memory, and outlasts the processes that wrote it.
	Shmem int64
	// FreeSwap is 0 under a limit that is less than the machine, whose share of the swap is not known.
	FreeSwap int64
}

// ReadMemory reads the machine's memory, cut down to the limits that this
// process is under, such as its container's.
func ReadMemory() (Memory, error) {
	machine, err := readMachineMemory()
	if err != nil {
		return Memory{}, err
	}
	return findOwnLimits(machine.Total).cut(machine).Memory, nil
}

// ReadMachineMemory ignores the limits on this process. It suits a daemon
// whose jobs do not run under them: a system service or a sidecar.
func ReadMachineMemory() (Memory, error) {
	machine, err := readMachineMemory()
	return machine.Memory, err
}

// A MemoryReader is for frequent readings. The zero value is ready, and is not safe for concurrent use.
type MemoryReader struct {
	// WholeMachine ignores the limits on this process, as [ReadMachineMemory] does.
	WholeMachine bool

	limits  ownLimits
	foundAt time.Time
}

// Read notices a new limit within a few seconds.
func (r *MemoryReader) Read() (MemoryDetails, error) {
	machine, err := readMachineMemory()
	if err != nil || r.WholeMachine {
		return machine, err
	}
	if time.Since(r.foundAt) > 5*time.Second {
		r.limits, r.foundAt = findOwnLimits(machine.Total), time.Now()
	}
	return r.limits.cut(machine), nil
}
