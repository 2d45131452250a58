//go:build unix

package runner

import (
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/agent/internal/diskguard"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
)

// A call has no lease until its tree is made. Trees are made one at a time, and
// on a busy machine calls that start together can take all its memory meanwhile.
// So they share an eighth of what is available, and past that are stopped by signal until they have theirs.
// So is one that would fill a disk meanwhile.

// unleased are the calls that were found, and have no lease yet.
type unleased struct {
	mu    sync.Mutex
	calls map[proc.Process]*unleasedCall
}

type unleasedCall struct {
	since   time.Time
	memory  int64
	stopped []proc.Process // parents first
	cancels []func()
}

func (u *unleased) add(root proc.Process) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.calls == nil {
		u.calls = map[proc.Process]*unleasedCall{}
	}
	u.calls[root] = &unleasedCall{since: time.Now()}
}

// release lets a call go on, and never stops it again.
func (u *unleased) release(root proc.Process) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.remove(root)
}

func (u *unleased) remove(root proc.Process) {
	if call := u.calls[root]; call != nil {
		for _, p := range slices.Backward(call.stopped) {
			_ = p.Signal(syscall.SIGCONT) // it may have been killed
		}
		for _, cancel := range call.cancels {
			cancel()
		}
		delete(u.calls, root)
	}
}

// holdUnleased is the sampling that stands in for their leases.
func (r *Runner) holdUnleased() {
	u := &r.unleased
	u.mu.Lock()
	defer u.mu.Unlock()
	var taken int64
	for root, call := range u.calls {
		if !root.Alive() || time.Since(call.since) > placingTime {
			u.remove(root)
			continue
		}
		if call.stopped == nil {
			call.memory = r.familyMemory(root)
		}
		taken += call.memory
	}
	// Each call past the first delays the others' trees by about a sample, in which they may grow.
	if taken += int64(len(u.calls)-1) * int64(fastestGrowth*fastestSample/time.Second); taken < worthNaming || taken < r.available.Load()/8 {
		return
	}
	for root, call := range u.calls {
		if call.stopped == nil {
			r.stopFamily(root, call)
		}
	}
}

// unleasedWriters are the calls that run with no lease, for the disk guard to watch.
func (r *Runner) unleasedWriters() (jobs []diskguard.Job) {
	r.unleased.mu.Lock()
	defer r.unleased.mu.Unlock()
	for root := range r.unleased.calls {
		jobs = append(jobs, diskguard.Job{ID: writerID(root), Busy: true, Early: true, Members: func() (members []proc.Process) {
			for _, row := range r.table.Family(root) {
				members = append(members, row.Process)
			}
			return members
		}})
	}
	return jobs
}

func writerID(root proc.Process) string { return "pid " + strconv.Itoa(root.PID) }

// holdWriter stops one of those. Whether it must end is judged once it has a tree.
func (r *Runner) holdWriter(id string) {
	r.unleased.mu.Lock()
	defer r.unleased.mu.Unlock()
	for root, call := range r.unleased.calls {
		if writerID(root) == id && call.stopped == nil {
			r.stopFamily(root, call)
		}
	}
}

// stopFamily asks for a process's children once it is stopped: the table lacks those that were forked in this tick.
func (r *Runner) stopFamily(p proc.Process, call *unleasedCall) {
	// A harness is never signalled, and a wrapper would take it for a Ctrl-Z.
	row, err := p.Status()
	if err != nil || r.isHarness(p) || row.Name == "tollrun" {
		return
	}
	if !row.Stopped {
		call.cancels = append(call.cancels, r.Host.ContinueIfWeDie(cgroup.Process(p)))
		call.stopped = append(call.stopped, p)
		_ = p.Signal(syscall.SIGSTOP) // it may just have ended
	}
	children, _ := p.Children()
	for _, child := range children {
		r.stopFamily(child, call)
	}
}

func (r *Runner) familyMemory(root proc.Process) (memory int64) {
	for _, member := range r.table.Family(root) {
		memory += member.Memory()
	}
	return memory
}

// isLarge is true for a call that becomes a job before its time.
func (r *Runner) isLarge(root proc.Process) bool {
	return r.familyMemory(root) > max(r.available.Load()/32, 2*worthNaming)
}

// firstLook is how soon a new call could have taken a sixteenth of what is available.
func (r *Runner) firstLook() time.Duration {
	seconds := min(float64(r.available.Load()/16)/fastestGrowth, jobAge.Seconds())
	return max(time.Duration(seconds*float64(time.Second)), urgentSample)
}
