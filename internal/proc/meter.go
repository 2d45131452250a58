package proc

import "time"

// Meter measures one set of processes again and again. The zero value is ready.
// It is not safe for concurrent use.
type Meter struct {
	members map[Process]*member
	cpu     time.Duration
	sum     time.Duration // of the last reading's members and all that they reaped
	memory  memoryMeter
}

// Reading is what a set of processes uses.
type Reading struct {
	Living  []Status
	Tasks   int   // threads
	Anon    int64 // anonymous and shared memory, each page counted once
	Shmem   int64 // the part of Anon that is in tmpfs or System V segments
	Swapped int64
	CPU     time.Duration // in total, also of those that have ended
}

// counters is what one cheap read tells of a process.
type counters struct {
	Status
	cpu, reapedCPU    time.Duration
	resident, virtual int64
	faults            int64
	forked            bool // it has not called exec, so it may share pages with its parent
}

type member struct {
	counters
	changed bool // since the reading before
	memory  memberMemory
}

// Read measures the processes that are still alive. For one that has not run
// since the last Read, that takes one small file.
func (m *Meter) Read(processes []Process) Reading {
	r, members := m.count(processes)
	r.Anon, r.Shmem, r.Swapped = m.memory.read(members)
	return r
}

// ReadCPU is Read without the memory, for a caller who has that from the kernel.
func (m *Meter) ReadCPU(processes []Process) Reading {
	r, _ := m.count(processes)
	return r
}

func (m *Meter) count(processes []Process) (r Reading, members []*member) {
	known := make(map[Process]*member, len(processes))
	var sum, ran time.Duration
	for _, p := range processes {
		now, err := readCounters(p.PID)
		each := m.members[p]
		if err != nil && !hidden(err) && each != nil {
			now = each.counters // a failed read is no proof that it has ended
		} else if err != nil || now.Process != p || now.Ended {
			continue
		}
		if each == nil {
			each = new(member)
		}
		ran += now.cpu - each.cpu
		sum += now.cpu + now.reapedCPU
		each.counters, each.changed = now, now != each.counters
		known[p], members = each, append(members, each)
		r.Living, r.Tasks = append(r.Living, now.Status), r.Tasks+now.Threads
	}
	// The sum includes children too short-lived to be seen, but it falls when
	// a member is reaped by an outsider.
	m.cpu += max(sum-m.sum, ran)
	m.members, m.sum, r.CPU = known, sum, m.cpu
	return r, members
}
