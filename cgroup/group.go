package cgroup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"

	"github.com/tollrun/tollrun/internal/proc"
)

// groupState is what is saved of a groupTree.
type groupState struct {
	Main   Process `json:"main"`
	Caller Process `json:"caller,omitzero"`
	// Leads is set while a group with Main's pid can only be this tree's. An
	// adopted process may lead a shell's whole pipeline, so it is not set then.
	Leads bool `json:"leads,omitempty"`
	// LeadsSession is the same for a session. A harness gives each call its own.
	LeadsSession bool      `json:"leads_session,omitempty"`
	Session      int       `json:"session,omitempty"`
	Known        []Process `json:"known,omitempty"`
	Released     []Process `json:"released,omitempty"`
}

// groupTree is a tree without a cgroup: Main's process group or session, the
// orphans that its caller reaps, every process once seen in it, and their descendants.
type groupTree struct {
	jobBase
	missing error

	mu       sync.Mutex
	state    groupState // without Known and Released, which are kept below
	known    map[Process]bool
	released map[Process]bool
	earliest uint64    // no member started before this
	tracked  proc.Mark // the rows up to here have been judged
	empty    bool
	meter    proc.Meter
	living   []proc.Status // at the last sample
	usage    Usage
	waits    proc.WaitMeter
}

func newGroupTree(m *common, state groupState, missing error) *groupTree {
	t := &groupTree{missing: missing, known: make(map[Process]bool), released: make(map[Process]bool), earliest: state.Main.Start}
	t.join(m)
	for _, p := range state.Released {
		t.released[p] = true
	}
	for _, p := range append(state.Known, state.Main) {
		t.claim(p)
	}
	state.Known, state.Released = nil, nil
	t.state = state
	return t
}

func (*groupTree) Kind() Kind                 { return ProcessGroup }
func (*groupTree) Limited() bool              { return false }
func (*groupTree) OOM() <-chan struct{}       { return nil }
func (*groupTree) HoldsLease() bool           { return false }
func (*groupTree) SetLease(int64, bool) error { return nil }
func (*groupTree) AtLease() <-chan struct{}   { return nil }
func (*groupTree) PageOut(bool)               {}
func (t *groupTree) SetCores(n int) error     { return setCores(t, n) }
func (t *groupTree) Missing() error           { return t.missing }

func (t *groupTree) Save() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	state := t.state
	state.Known, state.Released = oldestFirst(t.known), oldestFirst(t.released)
	return savedTree{Group: &state, Settings: t.settings}.encode(t.missing)
}

func oldestFirst(set map[Process]bool) []Process { return slices.SortedFunc(maps.Keys(set), byAge) }

func (t *groupTree) Members() ([]Process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A process can fork and exit while the table is read. So only a second
	// empty reading counts.
	for range 2 {
		if t.empty {
			break
		}
		if err := t.trackAll(); err != nil || len(t.known) > 0 {
			return oldestFirst(t.known), err
		}
	}
	t.empty, t.state.Leads, t.state.LeadsSession, t.state.Caller = true, false, false, Process{}
	return nil, nil
}

func (t *groupTree) Contains(p Process) bool {
	s, err := proc.Process(p).Status()
	if err != nil || s.Ended {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.judge(s, readRow) == member && !t.spares(p)
}

func (t *groupTree) Usage() (Usage, error) {
	err := t.common.refreshTable()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.trackNew()
	var members []proc.Process
	for _, p := range oldestFirst(t.known) {
		members = append(members, proc.Process(p))
	}
	r := t.meter.Read(members)
	t.living = r.Living
	if len(r.Living) < len(members) {
		t.dropEnded()
	}
	pids := make([]int, len(r.Living))
	for i, s := range r.Living {
		pids[i] = s.PID
	}
	t.usage = Usage{
		Memory: r.Anon, Shmem: r.Shmem, Swapped: r.Swapped, Peak: max(t.usage.Peak, r.Anon),
		CPU: r.CPU, CPUWait: t.waits.Read(pids, r.CPU),
		Tasks: r.Tasks, HitProcessLimit: t.usage.HitProcessLimit || t.settings.reached(r.Tasks),
	}
	return t.usage, err
}

func (t *groupTree) Signal(sig syscall.Signal) error { return signalJob(t, sig) }
func (t *groupTree) Freeze() error                   { return t.stopper.stop(t.Members) }
func (t *groupTree) Thaw() error                     { return t.stopper.resume(t.Members) }

func (t *groupTree) Kill() error {
	for _, group := range t.crowdedGroups() {
		stopGroup(group)
	}
	return stopAndKill(t.state.Main, t.Members)
}

// crowdedGroups returns the process groups of a fork bomb, which leaves us too
// little CPU to go through its processes while it runs. They hold only members.
func (t *groupTree) crowdedGroups() []int {
	const crowd = 64
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.living) < crowd {
		return nil
	}
	decided := make(map[int]bool)
	for p := range t.released {
		s, _ := proc.Process(p).Status()
		decided[s.Group] = true
	}
	var groups []int
	for _, s := range t.living {
		if decided[s.Group] {
			continue
		}
		// A living member keeps the group's number from being used again.
		if now, err := s.Status(); err == nil && now.Group == s.Group {
			decided[s.Group] = true
			if t.ownsGroup(now, readRow) {
				groups = append(groups, s.Group)
			}
		}
	}
	return groups
}

func (t *groupTree) look() (members []Process, empty bool, err error) {
	members, err = t.Members()
	return members, len(members) == 0, err
}

func (t *groupTree) Wait(ctx context.Context) error {
	return t.departures.waitEmpty(ctx, never, t.look)
}

func (t *groupTree) Add(p Process) error {
	if !p.Alive() {
		return gone(p.PID)
	}
	joining, err := t.common.family(t.spare, p)
	t.mu.Lock()
	for _, each := range joining {
		delete(t.released, each)
		t.claim(each)
	}
	t.empty = false
	t.mu.Unlock()
	t.configure(func() ([]Process, error) { return t.common.family(t.spare, p) })
	return err
}

func (t *groupTree) HandBack(p Process) error {
	// One that Spare names may still carry the job's settings.
	s, err := proc.Process(p).Status()
	t.mu.Lock()
	stranger := err != nil || s.Ended || t.judge(s, readRow) == outsider
	t.mu.Unlock()
	if stranger {
		return fmt.Errorf("hand back process %d: %w", p.PID, ErrNotMember)
	}
	t.forget(p)
	t.unconfigure(p)
	return nil
}

func (t *groupTree) forget(p Process) {
	// With an old table, the descendants that it lacks are still told by their ancestry.
	_, _ = t.common.table.Refresh()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.release(p)
}

func (t *groupTree) Remove() error {
	members, err := t.Members()
	if len(members) > 0 {
		return fmt.Errorf("remove the group of process %d: %w", t.state.Main.PID, ErrNotEmpty)
	}
	t.cores.release(t.common)
	t.stopper.dismiss()
	return err
}
