package cgroup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// recheckEvery is how soon a cgroup that awaits removal is seen to have lost a member that moved out.
const recheckEvery = 5 * time.Second

// cgroupState is what is saved of a cgroupTree. It is fixed once the tree is
// placed: the fields that change are kept in the tree.
type cgroupState struct {
	Name       string        `json:"name"`
	Main       Process       `json:"main"`
	Limit      int64         `json:"limit,omitempty"`
	Dirs       dirs          `json:"dirs"`
	Controlled bool          `json:"controlled,omitempty"` // Dirs.Unified has the memory controller
	Origin     dirs          `json:"origin"`
	OriginID   uint64        `json:"origin_id,omitempty"`
	Baseline   map[dir]int64 `json:"baseline,omitempty"`
	Inherited  bool          `json:"inherited,omitempty"` // the cgroup's memory limit is a copy of one above it
	Counted    bool          `json:"counted,omitempty"`   // Dirs.Unified has the pids controller
	Carried    int64         `json:"carried,omitempty"`
	Left       int64         `json:"left,omitempty"`
	MainLeft   bool          `json:"main_left,omitempty"`
}

// cgroupTree is a tree with a cgroup in one or more hierarchies. Main counts as
// a member even if it has moved itself elsewhere.
type cgroupTree struct {
	jobBase
	host     *cgroupHost
	state    cgroupState
	missing  error
	mainLeft atomic.Bool // it was handed back
	// A page stays charged to the cgroup in which it was first touched. So the kernel's
	// count lacks what members carried in, and has what former members left.
	carried, left atomic.Int64

	lease   lease
	freezer freezer

	causes   oomCauses // nil without a memory controller
	killed   chan struct{}
	watch    sync.Once
	watching sync.WaitGroup
	released context.Context
	cancel   context.CancelFunc
	release  func()

	mu sync.Mutex
	sampler
}

func (h *cgroupHost) newTree(state cgroupState) *cgroupTree {
	t := &cgroupTree{host: h, state: state, killed: make(chan struct{})}
	t.join(h.common)
	t.lease.bell = make(chan struct{}, 1)
	t.mainLeft.Store(state.MainLeft)
	t.carried.Store(state.Carried)
	t.left.Store(state.Left)
	t.released, t.cancel = context.WithCancel(h.closing)
	unpin := h.pin(state.Name)
	t.release = sync.OnceFunc(func() {
		t.watch.Do(func() {})
		t.cancel()
		t.endLease()
		t.stopper.dismiss()
		t.common.deadman.drop(&t.freezer.undo)
		t.watching.Wait()
		t.mu.Lock()
		if t.causes != nil {
			t.causes.close()
			t.causes = nil
		}
		t.mu.Unlock()
		t.cores.release(t.common)
		unpin()
	})
	return t
}

func (h *cgroupHost) recover(saved json.RawMessage, missing error) (tree, error) {
	var state cgroupState
	if err := json.Unmarshal(saved, &state); err != nil {
		return nil, fmt.Errorf("read a saved tree: %w", err)
	}
	// A damaged record must not get some other cgroup killed.
	foreign := func(d dir) bool {
		return !dir(mountRoot).holds(d) || d.name() != state.Name || !strings.HasPrefix(state.Name, jobPrefix)
	}
	if all := state.Dirs.all(); len(all) == 0 || slices.ContainsFunc(all, foreign) {
		return nil, fmt.Errorf("read a saved tree: %q are not the cgroups of a job", all)
	}
	t := h.newTree(state)
	t.missing = missing
	state.Dirs.Unified.liftLease()
	if state.Controlled {
		t.causes = newV2Causes(state.Dirs.Unified, state.Baseline)
	} else if state.Dirs.Memory.has(v1Memory.events) {
		causes, err := newV1Causes(state.Dirs.Memory, state.Limit)
		if err != nil {
			t.release()
			return nil, err
		}
		t.causes = causes
	}
	return t, nil
}

func (t *cgroupTree) Kind() Kind     { return t.host.kind() }
func (t *cgroupTree) Missing() error { return t.missing }
func (t *cgroupTree) Limited() bool  { return t.state.Limit > 0 && t.memoryDir() != "" }

func (t *cgroupTree) inPool() bool {
	return strings.Contains(string(t.state.Dirs.Unified), "/"+poolPrefix+t.host.name+"/")
}

// memoryDir is the job's cgroup that has the memory controller, if any.
func (t *cgroupTree) memoryDir() dir {
	if t.state.Controlled {
		return t.state.Dirs.Unified
	}
	return t.state.Dirs.Memory
}

// pidsDir is the same for the pids controller.
func (t *cgroupTree) pidsDir() dir {
	if t.state.Counted {
		return t.state.Dirs.Unified
	}
	return t.state.Dirs.Pids
}

func (t *cgroupTree) Save() string {
	state := t.state
	state.MainLeft, state.Carried, state.Left = t.mainLeft.Load(), t.carried.Load(), t.left.Load()
	text, _ := json.Marshal(state) // plain data cannot fail
	return savedTree{Cgroup: text, Settings: t.settings}.encode(t.missing)
}

// listPids lists, in order, the pids in the given cgroups and beneath them.
func listPids(all []dir) ([]int, error) {
	var listed []int
	for _, top := range all {
		for _, d := range top.subtree() {
			pids, err := d.pids()
			if err != nil {
				return nil, err
			}
			listed = append(listed, pids...)
		}
	}
	slices.Sort(listed)
	return slices.Compact(listed), nil
}

// listProcesses lists the living processes in the given cgroups and beneath them.
func listProcesses(all []dir) ([]Process, error) {
	before, err := listPids(all)
	if len(before) == 0 {
		return nil, err
	}
	var found []Process
	for _, pid := range before {
		if s, err := proc.FindStatus(pid); err == nil && !s.Ended {
			found = append(found, Process(s.Process))
		} else if err != nil && !errors.Is(err, ErrGone) {
			return nil, err
		}
	}
	// A pid that is still listed was a member's when its start time was read.
	after, err := listPids(all)
	found = slices.DeleteFunc(found, func(p Process) bool {
		_, listed := slices.BinarySearch(after, p.PID)
		return !listed
	})
	slices.SortFunc(found, byAge)
	return found, err
}

// populated reports whether any process, seen or not, is in the given cgroups.
func populated(all []dir) (bool, error) {
	for _, top := range all {
		events, err := top.read("cgroup.events")
		if err == nil {
			if kernfile.Field(events, "populated") == "1" {
				return true, nil
			}
			continue
		} else if !removed(err) {
			return false, err
		}
		for _, d := range top.subtree() {
			if pids, err := d.pids(); err != nil || len(pids) > 0 {
				return len(pids) > 0, err
			}
		}
	}
	return false, nil
}

func (t *cgroupTree) hasMain() bool { return !t.mainLeft.Load() && t.state.Main.Alive() }

func (t *cgroupTree) Members() ([]Process, error) {
	members, err := listProcesses(t.state.Dirs.all())
	if !slices.Contains(members, t.state.Main) && t.hasMain() {
		members = slices.Insert(members, 0, t.state.Main)
	}
	return members, err
}

func (t *cgroupTree) Contains(p Process) bool {
	at, err := t.host.mounts.find(p)
	return err == nil && (t.state.Dirs.holds(at) || p == t.state.Main && !t.mainLeft.Load())
}

func (t *cgroupTree) Signal(sig syscall.Signal) error { return signalJob(t, sig) }

func (t *cgroupTree) SetCores(n int) error { return setCores(t, n) }

func (t *cgroupTree) Kill() error {
	unified := t.state.Dirs.Unified
	if !unified.has("cgroup.procs") {
		return stopAndKill(t.state.Main, t.Members)
	}
	manager, err := unified.v2()
	if err == nil {
		err = manager.Kill()
	}
	if err != nil && !removed(err) {
		return errors.Join(fmt.Errorf("kill %s: %w", unified, err), killAll(t.Members))
	}
	// That leaves a Main that moved out, and any process that is only in a v1 cgroup.
	return killAll(func() ([]Process, error) {
		members, err := t.Members()
		return slices.DeleteFunc(members, func(p Process) bool {
			at, err := t.host.mounts.find(p)
			return err != nil || unified.holds(at.Unified)
		}), err
	})
}

func (t *cgroupTree) look() (members []Process, empty bool, err error) {
	if busy, err := populated(t.state.Dirs.all()); err != nil || !busy && !t.hasMain() {
		return nil, err == nil, err
	}
	members, err = t.Members()
	return members, false, err
}

func (t *cgroupTree) Wait(ctx context.Context) error {
	return t.departures.waitEmpty(ctx, never, t.look)
}

func (t *cgroupTree) Remove() error {
	// The final counters go with the cgroup. Failing to read them is no reason to keep it.
	_, _ = t.Usage()
	for _, d := range t.state.Dirs.all() {
		for round := 0; ; round++ {
			err := d.remove()
			if err == nil {
				break
			} else if !errors.Is(err, unix.EBUSY) {
				return err
			}
			if members, _ := t.Members(); len(members) > 0 || round == maxRounds {
				return fmt.Errorf("remove %s: %w", d, ErrNotEmpty)
			}
			time.Sleep(exitPause)
		}
	}
	t.release()
	t.host.mu.Lock()
	defer t.host.mu.Unlock()
	t.host.discard(t.state.Dirs.Unified)
	delete(t.host.leftBehind, t.state.Dirs.Unified)
	return t.host.limitPool()
}
