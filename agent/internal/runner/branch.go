//go:build unix

package runner

import (
	"cmp"
	"slices"
	"syscall"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
)

// A branch is what ends together inside a shared server: one process group, as a
// pane's pipeline is, or in the server's own group one child and its descendants.
type branch struct {
	members        []proc.Process
	growth, memory int64
	largest        proc.Process
	most           int64 // the largest one's memory
}

// stopBranch kills the branch that has grown most since the server last kept its size.
func (t *tree) stopBranch(order scheduler.StopBranch) {
	defer t.freeze(false)
	server, _ := t.record.Run.Main.Status()
	sizes := *cmp.Or(t.sizes.Load(), &map[proc.Process]int64{})
	branches := map[int]*branch{} // by the pid of each member, and of its group's leader
	var all []*branch
	for _, member := range t.members() {
		row, err := member.Status()
		if err != nil || member == server.Process && t.record.Run.Server != job.BuildDaemon {
			continue
		}
		key := row.Group
		if key == server.Group {
			key = row.Parent
		}
		b := branches[key]
		if b == nil || key == server.PID {
			b = &branch{}
			all = append(all, b)
		}
		if row.Group != server.Group {
			branches[key] = b
		}
		branches[row.PID] = b
		memory := member.Memory()
		b.members = append(b.members, member)
		b.growth += memory - sizes[member]
		b.memory += memory
		if memory >= b.most {
			b.largest, b.most = member, memory
		}
	}
	event := scheduler.BranchStopped{StopBranch: order}
	if len(all) > 0 {
		worst := slices.MaxFunc(all, func(a, b *branch) int {
			return cmp.Or(cmp.Compare(a.growth, b.growth), cmp.Compare(a.memory, b.memory))
		})
		if !slices.Contains(worst.members, server.Process) {
			event.Branch = cmp.Or(describeAmong(worst.largest, worst.most, len(worst.members)), "a process")
			for _, member := range worst.members {
				t.runner.warn("kill a process of job "+t.id, member.Signal(syscall.SIGKILL))
			}
		}
	}
	t.post(event)
}
