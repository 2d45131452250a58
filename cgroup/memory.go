package cgroup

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

// ReadMemory reads the machine's memory, cut down to the limits that this
// process is under, such as its container's.
func ReadMemory() (Memory, error) {
	machine, err := readMachineMemory()
	if err != nil {
		return Memory{}, err
	}
	return withinOwnLimits(machine), nil
}

// ReadMachineMemory ignores the limits on this process. It suits a daemon
// whose jobs do not run under them: a system service or a sidecar.
func ReadMachineMemory() (Memory, error) { return readMachineMemory() }

// ReadShmem returns the bytes that the machine holds in tmpfs and other shared
// memory, which outlast the processes that wrote them. It is 0 except on Linux.
func ReadShmem() int64 { return readShmem() }
