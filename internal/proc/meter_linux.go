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
	// What others also map, and the member's faults and size, when Pss was last read.
	sharedAnon, sharedShmem, faults, size int64
	files                                 []OpenFile // in memory, and open for writing
}

func (m *memoryMeter) read(members []*member) (anon, shmem int64) {
	for _, each := range members {
		if each.changed {
			each.memory.anon, each.memory.shmem = readResident(each.PID)
			each.memory.files = slices.DeleteFunc(each.WritableFiles(&m.mounts), func(f OpenFile) bool { return !f.Mount.InMemory })
		}
	}
	members = withOwnPages(members)
	m.divideShared(members)
	files := make(map[FileID]int64)
	for _, each := range members {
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
	return anon + shmem, shmem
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
		if each.forked && each.memory.anon > smallShare {
			related[each.PID], related[each.Parent] = true, true
		}
	}
	var sharers []*member
	var size, drift int64
	for _, each := range members {
		own := &each.memory
		if len(members) == 1 || !related[each.PID] && own.shmem <= smallShare {
			own.sharedAnon, own.sharedShmem = 0, 0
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
		own := &each.memory
		own.faults, own.size, own.sharedAnon, own.sharedShmem = each.faults, own.anon+own.shmem, 0, 0
		if rollup, _ := readProc(each.PID, "smaps_rollup"); kernfile.Field(rollup, "Pss_Anon:") != "" {
			own.sharedAnon = max(0, own.anon-kernfile.Size(rollup, "Pss_Anon:"))
			own.sharedShmem = max(0, own.shmem-kernfile.Size(rollup, "Pss_Shmem:"))
		}
	}
}
