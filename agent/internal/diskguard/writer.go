package diskguard

import (
	"maps"
	"slices"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

const (
	// A job that writes small files has one open only part of the time, so it
	// gets several looks, for as long as lookBudget allows.
	minLooks   = 3
	maxLooks   = 16
	lookBudget = 10 * time.Millisecond
	// maxFiles bounds the files that are remembered of one job.
	maxFiles = 4096
	// clockSlack is how far a file's birth time can lag behind the clock.
	clockSlack = 20 * time.Millisecond
)

// writer is what has been seen of one job's writing. Its counters only grow.
type writer struct {
	early   bool
	writes  proc.Writes
	members proc.Writes // the sum over its processes, which falls when one is reaped by an outsider
	sizes   map[proc.FileID]int64
	growing map[proc.FileID]string // the files that were seen to grow, with their devices

	// By device.
	grown, grownBefore map[string]int64 // the growth of its open files, now and before this check
	created            map[string]int
}

func (w *writer) grownAll() (total int64) {
	for _, grown := range w.grown {
		total += grown
	}
	return total
}

// observe looks at the open files and the write counters of every job.
func (g *Guard) observe(jobs []Job, suspect []*volume) {
	// A file that is new since a volume's last audit took all its space since then.
	newSince := make(map[string]time.Time)
	for _, v := range suspect {
		newSince[v.Device] = v.auditedAt.Add(-clockSlack)
	}
	writers := make(map[string]*writer, len(jobs))
	members, calls := make(map[string][]proc.Process), make(map[string]int64)
	for _, job := range jobs {
		w, known := g.writers[job.ID]
		// Sizes from before a gap in the audits would pass old growth off as new.
		if !known || slices.ContainsFunc(suspect, func(v *volume) bool { return v.accounts == nil }) && !g.auditing() {
			w = &writer{sizes: make(map[proc.FileID]int64), growing: make(map[proc.FileID]string), grown: make(map[string]int64), created: make(map[string]int)}
		}
		w.early, w.grownBefore = job.Early, maps.Clone(w.grown)
		members[job.ID], calls[job.ID] = job.Members(), w.writes.Calls
		w.count(withChildren(members[job.ID]))
		w.look(members[job.ID], &g.mounts, newSince)
		writers[job.ID] = w
	}
	g.writers = writers

	// Further looks take time, in which a fast writer goes on. It has its file open, and needs none.
	if !slices.ContainsFunc(suspect, func(v *volume) bool { return g.grownSinceAudit(v.Device) < v.loss()/2 }) {
		return
	}
	for _, job := range jobs {
		w, start := writers[job.ID], time.Now()
		if !job.Busy && w.writes.Calls == calls[job.ID] {
			continue
		}
		for looks := 1; looks < minLooks || looks < maxLooks && time.Since(start) < lookBudget; looks++ {
			time.Sleep(lookBudget / maxLooks / 4) // on one CPU, the job moves on only if we sleep
			w.look(members[job.ID], &g.mounts, newSince)
		}
	}
}

func (g *Guard) grownSinceAudit(device string) (total int64) {
	for _, w := range g.writers {
		total += w.grown[device] - w.grownBefore[device]
	}
	return total
}

func (w *writer) look(members []proc.Process, mounts *proc.Mounts, newSince map[string]time.Time) {
	for _, p := range withChildren(members) {
		w.note(p.WritableFiles(mounts), newSince)
	}
}

// inGrowingFiles estimates what a job wrote to a device, also before the audits began.
func (w *writer) inGrowingFiles(device string) (total int64) {
	for id, on := range w.growing {
		if on == device {
			total += w.sizes[id]
		}
	}
	return min(total, w.members.Bytes) // it may only append to them
}

func (g *Guard) auditing() bool {
	for _, v := range g.volumes {
		if v.accounts != nil {
			return true
		}
	}
	return false
}

// withChildren adds the short-lived children that the job's last sample missed.
// They come first, since they are the first to go.
func withChildren(members []proc.Process) []proc.Process {
	// A job this large has enough long-lived processes to tell by.
	const many = 64
	if len(members) > many {
		return members
	}
	var young []proc.Process
	for _, p := range members {
		children, _ := p.Children() // none if it has ended
		young = append(young, slices.DeleteFunc(children, func(c proc.Process) bool { return slices.Contains(members, c) })...)
	}
	return append(young, members...)
}

func (w *writer) count(members []proc.Process) {
	var sum proc.Writes
	for _, p := range members {
		each := p.Writes()
		sum = proc.Writes{Bytes: sum.Bytes + each.Bytes, Calls: sum.Calls + each.Calls, Disk: sum.Disk + each.Disk}
	}
	w.writes.Bytes += max(0, sum.Bytes-w.members.Bytes)
	w.writes.Calls += max(0, sum.Calls-w.members.Calls)
	w.writes.Disk += max(0, sum.Disk-w.members.Disk)
	w.members = sum
}

func (w *writer) note(files []proc.OpenFile, newSince map[string]time.Time) {
	if len(w.sizes) > maxFiles {
		clear(w.sizes)
		clear(w.growing)
	}
	for _, f := range files {
		device := f.Mount.Device
		before, known := w.sizes[f.ID]
		since, suspect := newSince[device]
		if !known && suspect && f.Born.After(since) {
			w.created[device]++
		} else if !known {
			before = f.Allocated
		}
		if f.Allocated > before {
			w.grown[device] += f.Allocated - before
			w.growing[f.ID] = device
		}
		w.sizes[f.ID] = f.Allocated
	}
}
