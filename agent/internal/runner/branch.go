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
	// writingTime is for how long branches are watched, to see which one writes.
	writingTime = 50 * time.Millisecond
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
	all := t.branches(server)
	event := scheduler.BranchStopped{StopBranch: order}
	if len(all) > 0 {
		if worst := t.worstBranch(all, order.Took); !worst.has(server.Process) {
			largest := slices.MaxFunc(worst[:min(len(worst), mostLookedAt)], func(a, b proc.Status) int { return cmp.Compare(a.Memory(), b.Memory()) })
			event.Branch = cmp.Or(describeAmong(largest.Process, largest.Memory(), len(worst)), "a process")
			t.killBranch(worst, server)
		}
	}
	t.post(event)
}

// branches has one for the server itself only if it is a build daemon, which does its work itself.
func (t *tree) branches(server proc.Status) (all []branch) {
	ofGroup, ofProcess := map[int]int{}, map[int]int{} // places in all
	for _, member := range t.members() {
		row, err := member.Status()
		if err != nil || member == server.Process && t.record.Run.Server != job.BuildDaemon {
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

// worstBranch goes by what each branch has taken lately, and then by what it has taken in all.
func (t *tree) worstBranch(all []branch, took scheduler.Excess) branch {
	measure := func(row proc.Status) int64 { return row.Memory() }
	before := map[proc.Process]int64{}
	switch took {
	case scheduler.TookMemory:
		before = *cmp.Or(t.sizes.Load(), &before)
	case scheduler.TookProcesses:
		measure = func(row proc.Status) int64 { return int64(row.Threads) }
	case scheduler.TookDisk:
		measure = func(row proc.Status) int64 { return row.Writes().Bytes }
		for _, row := range slices.Concat(all...) {
			before[row.Process] = measure(row)
		}
		time.Sleep(writingTime)
	}
	type taken struct {
		branch
		lately, inAll int64
	}
	var scores []taken
	var total int64
	for _, b := range all {
		inAll := b.sum(measure)
		scores = append(scores, taken{b, inAll - b.sum(func(row proc.Status) int64 { return before[row.Process] }), inAll})
		total += inAll
	}
	// Beside a runaway that is held at its lease, any pane that stirs has grown more.
	var noise int64
	if took == scheduler.TookMemory {
		noise = total / 32
	}
	return slices.MaxFunc(scores, func(a, b taken) int {
		return cmp.Or(cmp.Compare(max(a.lately, noise), max(b.lately, noise)), cmp.Compare(a.inAll, b.inAll))
	}).branch
}

func (t *tree) killBranch(b branch, server proc.Status) {
	group := b[0].Group
	for range killRounds {
		for _, row := range b {
			t.runner.warn("kill a process of job "+t.id, row.Signal(syscall.SIGKILL))
		}
		all := t.branches(server)
		i := slices.IndexFunc(all, func(left branch) bool { return left[0].Group == group })
		if i < 0 || group == server.Group {
			return
		}
		b = all[i]
	}
}
