package proc

import (
	"os"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

const (
	// smallShare is how much of one process may be counted twice.
	smallShare = 1 << 20
	// execWithin is how long a forked child is taken to be on its way to exec.
	// Until then all its pages are its parent's, and after vfork even Pss says otherwise.
	execWithin = 100 * time.Millisecond
	// fewFaults is more than a child causes between vfork and exec.
	fewFaults = 256
)

func readCounters(pid int) (counters, error) {
	s, err := readStat(pid)
	return counters{
		Status:    s.Status,
		cpu:       time.Duration(s.number(statTimes)+s.number(statTimes+1)) * tick,
		reapedCPU: time.Duration(s.number(statTimes+2)+s.number(statTimes+3)) * tick,
		resident:  s.number(statResident) * int64(os.Getpagesize()),
		virtual:   s.number(statVirtual),
		faults:    s.number(statFaults),
		forked:    s.number(statFlags)&flagForkNoExec != 0,
	}, err
}

// memoryMeter counts shared pages once. Proportional sizes (Pss) cost a walk of
// the page tables, some milliseconds for each GiB. So they are read only for
// processes that can share, and only when enough has changed among those.
type memoryMeter struct {
	sharers []*member
	mounts  Mounts
}

type memberMemory struct {
	anon, shmem int64 // resident
	swapped     int64
	// What others also map, and the member's faults and size, when Pss was last read.
	sharedAnon, sharedShmem, sharedSwap, faults, size int64
	files                                             []OpenFile // in memory, and open for writing
}

func (m *memoryMeter) read(members []*member) (anon, shmem, swapped int64) {
	for _, each := range members {
		if each.changed {
			each.memory.anon, each.memory.shmem, each.memory.swapped = readResident(each.PID)
			each.memory.files = slices.DeleteFunc(each.WritableFiles(&m.mounts), func(f OpenFile) bool { return !f.Mount.InMemory })
		}
	}
	members = withOwnPages(members)
	m.divideShared(members)
	files := make(map[FileID]int64)
	var largest int64
	for _, each := range members {
		largest = max(largest, each.memory.anon)
		swapped += max(0, each.memory.swapped-each.memory.sharedSwap)
		anon += max(0, each.memory.anon-each.memory.sharedAnon)
		shmem += max(0, each.memory.shmem-each.memory.sharedShmem)
		for _, f := range each.memory.files {
			files[f.ID] = max(files[f.ID], f.Allocated)
		}
	}
	var written int64
	for _, size := range files {
		written += size
	}
	// A file that is open is often mapped too.
	shmem = max(shmem, written)
	// The shares of children that were left out are missing from the sum.
	return max(anon, largest) + shmem, shmem, swapped
}

// withOwnPages leaves out the children that only borrow their parent's memory.
func withOwnPages(members []*member) []*member {
	byPID := make(map[int]*member, len(members))
	for _, each := range members {
		byPID[each.PID] = each
	}
	return slices.DeleteFunc(members, func(each *member) bool {
		parent := byPID[each.Parent]
		if !each.forked || parent == nil {
			return false
		}
		return each.Age() < execWithin || each.faults < fewFaults && each.virtual == parent.virtual && each.resident == parent.resident
	})
}

func (m *memoryMeter) divideShared(members []*member) {
	related := make(map[int]bool)
	for _, each := range members {
		if each.forked && each.memory.anon+each.memory.swapped > smallShare {
			related[each.PID], related[each.Parent] = true, true
		}
	}
	var sharers []*member
	var size, drift int64
	for _, each := range members {
		own := &each.memory
		if len(members) == 1 || !related[each.PID] && own.shmem <= smallShare {
			own.sharedAnon, own.sharedShmem, own.sharedSwap = 0, 0, 0
			continue
		}
		sharers = append(sharers, each)
		size += own.anon + own.shmem - own.sharedAnon - own.sharedShmem
		// A write to a shared page copies it, which shows only as a fault.
		grown := own.anon + own.shmem - own.size
		drift += max((each.faults-own.faults)*int64(os.Getpagesize()), grown, -grown)
	}
	if slices.Equal(sharers, m.sharers) && drift < max(smallShare, size/32) {
		return
	}
	m.sharers = sharers
	for _, each := range sharers {
		each.readShares()
	}
	// The shares are not read at one instant. One that has let go of its pages
	// meanwhile has raised those of the others, so its own must not count as well.
	for _, each := range sharers {
		if now, err := readCounters(each.PID); err != nil || now.Process != each.Process || now.forked != each.forked || now.resident < each.resident/2 {
			own := &each.memory
			own.sharedAnon, own.sharedShmem, own.sharedSwap = own.anon, own.shmem, own.swapped
			m.sharers = nil
		}
	}
}

func (m *member) readShares() {
	own := &m.memory
	own.faults, own.size = m.faults, own.anon+own.shmem
	rollup, _ := readProc(m.PID, "smaps_rollup")
	if kernfile.Field(rollup, "Pss_Anon:") != "" {
		own.sharedAnon = max(0, own.anon-kernfile.Size(rollup, "Pss_Anon:"))
		own.sharedShmem = max(0, own.shmem-kernfile.Size(rollup, "Pss_Shmem:"))
		own.sharedSwap = max(0, own.swapped-kernfile.Size(rollup, "SwapPss:"))
		return
	}
	// Where that is hidden, a forked child counts for what it has beyond its parent.
	own.sharedAnon, own.sharedShmem, own.sharedSwap = 0, 0, 0
	if m.forked {
		own.sharedAnon, own.sharedShmem, own.sharedSwap = readResident(m.Parent)
	}
}
