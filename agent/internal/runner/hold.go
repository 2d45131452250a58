//go:build unix

package runner

import (
	"slices"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
)

// Making a tree takes a while on a busy machine, and calls that start together can
// take all its memory in that time. So those that grow fast, or must wait for their
// trial, are stopped by signal until their trees exist. The scheduler then takes that over as a pause, or ends it.

// leastHeld is more than a shell and its small tools take.
const leastHeld = 4 << 20

// A placing is a found process that has no tree yet.
type placing struct {
	found   scheduler.Found
	since   time.Time
	repeats int            // of its report
	isCall  bool           // the harness's own child, which the next daemon would find
	held    []proc.Process // those of its family that were stopped
	waits   bool           // for its trial
	grew    bool           // it had taken leastHeld by then
}

// holdGrowing stops the unplaced families once they and the growing jobs have taken an eighth of what is free.
func (d *discovery) holdGrowing(list scheduler.Watchlist) {
	taken, count := list.Growth, list.Growing
	for root, p := range d.placing {
		if p.waits {
			d.hold(root, p) // it may have forked just before it was stopped
			continue
		}
		var memory int64
		for _, member := range d.table.Family(root) {
			memory += member.Memory()
		}
		// A small one is held too, since it may be about to grow. It goes on once it has a tree.
		p.grew = memory >= leastHeld
		if p.grew {
			taken, count = taken+memory, count+1
		}
	}
	if count < 2 || taken < list.Headroom/8 {
		return
	}
	for root, p := range d.placing {
		d.hold(root, p)
	}
}

// hold stops those of a call's family that still run.
func (d *discovery) hold(root proc.Process, p *placing) {
	// Git may hold its index lock, and a harness is never signalled.
	spared := func(member proc.Status) bool {
		return member.Name == "git" || member.Name == "tollrun" || d.isHarness(member.Process)
	}
	family := d.table.Family(root)
	if !p.isCall || slices.ContainsFunc(family, spared) {
		return
	}
	for _, member := range family {
		if !slices.Contains(p.held, member.Process) && member.Signal(syscall.SIGSTOP) == nil {
			p.held = append(p.held, member.Process)
		}
	}
}

// endPlacing passes what was held on to the tree that has it now, if there is one.
func (d *discovery) endPlacing(root proc.Process, job string) {
	p := d.placing[root]
	delete(d.placing, root)
	if t := d.tree(job); t != nil && p.held != nil && (p.grew || p.waits) && t.held.CompareAndSwap(nil, &p.held) {
		d.Loop.Post(scheduler.HeldEarly{ID: job})
		return
	}
	release(p.held)
}

// release takes parents last: while the first is stopped, the next daemon knows to go on with it.
func release(held []proc.Process) {
	for _, p := range slices.Backward(held) {
		_ = p.Signal(syscall.SIGCONT) // it may have been killed
	}
}

// releaseHeld ends the hold from before the tree existed.
func (t *tree) releaseHeld() {
	if held := t.held.Swap(nil); held != nil {
		release(*held)
	}
}

// releaseAfterCrash continues a family that the last daemon may have held when it died.
func (d *discovery) releaseAfterCrash(row proc.Status) {
	if row.Stopped && row.Age() > time.Since(d.started) {
		var family []proc.Process
		for _, member := range d.table.Family(row.Process) {
			family = append(family, member.Process)
		}
		release(family)
	}
}
