//go:build unix

package runner

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
)

const (
	// Branches are watched until one has written enoughWritten, or for longestWatch, to see which one fills a disk.
	enoughWritten, longestWatch = 1 << 20, time.Second
	// killRounds bounds the chase of a branch that forks while it is killed.
	killRounds = 8
)

// A branch is what ends together inside a shared server: one process group, as a
// pane's pipeline is, or in the server's own group one child and its descendants.
type branch []proc.Status

func (b branch) sum(of func(proc.Status) int64) (total int64) {
	for _, row := range b {
		total += of(row)
	}
	return total
}

func (b branch) has(p proc.Process) bool {
	return slices.ContainsFunc(b, func(row proc.Status) bool { return row.Process == p })
}

// stopBranch kills the branch that has run away. Nothing is frozen for that: a shell in another pane would see its job stop.
func (t *tree) stopBranch(order scheduler.StopBranch) {
	server, _ := t.record.Run.Main.Status()
	event := scheduler.BranchStopped{StopBranch: order}
	// A multiplexer copies all that its panes print, so its writes say nothing.
	all := t.branches(server, t.record.Run.Server != job.Multiplexer || order.Took == scheduler.TookMemory)
	if worst := t.worstBranch(all, order.Took); worst != nil && !worst.has(server.Process) {
		largest := slices.MaxFunc(worst[:min(len(worst), mostLookedAt)], func(a, b proc.Status) int { return cmp.Compare(a.Memory(), b.Memory()) })
		event.Branch = cmp.Or(describeAmong(largest.Process, largest.Memory(), len(worst)), "a process")
		t.killBranch(worst, server)
	}
	t.post(event)
}

// branches has one for the server itself if it may be the runaway: then no pane is to die in its place.
func (t *tree) branches(server proc.Status, withServer bool) (all []branch) {
	ofGroup, ofProcess := map[int]int{}, map[int]int{} // places in all
	for _, member := range t.members() {
		row, err := member.Status()
		if err != nil || member == server.Process && !withServer {
			continue
		}
		i, known := ofGroup[row.Group]
		if row.Group == server.Group {
			i, known = ofProcess[row.Parent]
			known = known && row.Parent != server.PID
		}
		if !known {
			i, all = len(all), append(all, nil)
		}
		ofGroup[row.Group], ofProcess[row.PID] = i, i
		all[i] = append(all[i], row)
	}
	return all
}

func (t *tree) worstBranch(all []branch, took scheduler.Excess) branch {
	switch took {
	case scheduler.TookProcesses:
		return most(all, func(b branch) int64 { return b.sum(func(row proc.Status) int64 { return int64(row.Threads) }) })
	case scheduler.TookDisk:
		return writer(all)
	}
	sizes := *cmp.Or(t.sizes.Load(), &map[proc.Process]int64{})
	size := func(b branch) int64 { return b.sum(proc.Status.Memory) }
	growth := func(b branch) int64 {
		return size(b) - b.sum(func(row proc.Status) int64 { return sizes[row.Process] })
	}
	// Beside a runaway that is held at its lease, any pane that stirs has grown more.
	if grown := most(all, growth); growth(grown) > size(slices.Concat(all...))/32 {
		return grown
	}
	return most(all, size)
}

// most measures each branch once. It is nil if none has more than nothing.
func most(all []branch, measure func(branch) int64) (best branch) {
	var top int64
	for _, b := range all {
		if amount := measure(b); amount > top {
			best, top = b, amount
		}
	}
	return best
}

// writer is the branch that writes most now. A loop that makes empty files writes nothing, and is told by its CPU time.
func writer(all []branch) branch {
	written, computed := map[proc.Process]int64{}, map[proc.Process]int64{}
	cpu := func(row proc.Status) int64 { return int64(new(proc.Meter).ReadCPU([]proc.Process{row.Process}).CPU) }
	for _, row := range slices.Concat(all...) {
		written[row.Process], computed[row.Process] = row.Writes().Bytes, cpu(row)
	}
	writes := func(b branch) int64 {
		return b.sum(func(row proc.Status) int64 { return max(row.Writes().Bytes-written[row.Process], 0) })
	}
	var found branch
	for began := time.Now(); writes(found) < enoughWritten && time.Since(began) < longestWatch; {
		time.Sleep(urgentSample)
		found = most(all, writes)
	}
	if found != nil {
		return found
	}
	return most(all, func(b branch) int64 {
		return b.sum(func(row proc.Status) int64 { return max(cpu(row)-computed[row.Process], 0) })
	})
}

func (t *tree) killBranch(b branch, server proc.Status) {
	group := b[0].Group
	for range killRounds {
		for _, row := range b {
			t.runner.warn("kill a process of job "+t.id, row.Signal(syscall.SIGKILL))
		}
		all := t.branches(server, false)
		i := slices.IndexFunc(all, func(left branch) bool { return left[0].Group == group })
		if i < 0 || group == server.Group {
			return
		}
		b = all[i]
	}
}
