package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// trackEvery is how often a waiting group looks for new descendants. One that
// leaves both its group and its parent between two looks can escape.
const trackEvery = time.Second

// groupState is what is saved of a groupTree.
type groupState struct {
	Main   Process `json:"main"`
	Caller Process `json:"caller,omitzero"`
	// Leads is set while a group with Main's pid can only be this tree's. An
	// adopted process may lead a shell's whole pipeline, so it is not set then.
	Leads    bool      `json:"leads,omitempty"`
	Session  int       `json:"session,omitempty"`
	Known    []Process `json:"known,omitempty"`
	Released []Process `json:"released,omitempty"`
}

// groupTree is a tree without a cgroup: Main's process group, the orphans that
// its caller reaps, every process once seen in it, and their descendants.
type groupTree struct {
	missing    error
	departures departures

	mu    sync.Mutex
	state groupState
	empty bool
	usage Usage
}

func newGroupTree(spec Spec, missing error) *groupTree {
	return &groupTree{missing: missing, state: groupState{
		Main:    spec.Main,
		Caller:  spec.Caller,
		Leads:   !spec.Running && !spec.InPlace,
		Session: sessionOf(spec.Main.PID),
	}}
}

func (*groupTree) Kind() Kind           { return ProcessGroup }
func (*groupTree) Limited() bool        { return false }
func (*groupTree) OOM() <-chan struct{} { return nil }
func (t *groupTree) Missing() error     { return t.missing }

func (t *groupTree) Save() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return savedTree{Group: &t.state}.encode(t.missing)
}

// claims climbs from s through its ancestors, as far as they are younger than Main.
func (g *groupState) claims(s status, lookup func(pid int) status) bool {
	claimed := false
	for seen := 0; s.PID > 1 && s.Start >= g.Main.Start && seen < 1<<12; seen++ {
		switch {
		case slices.Contains(g.Released, s.Process):
			return false
		case s.Process == g.Main:
			return true
		case s.PID == os.Getpid():
			return claimed // a job's wrapper may have started this very daemon
		}
		parent := lookup(s.parent)
		_, known := slices.BinarySearchFunc(g.Known, s.Process, byAge)
		orphan := g.Caller.PID != 0 && parent.Process == g.Caller && byAge(s.Process, g.Main) > 0
		claimed = claimed || known || orphan || g.inGroup(s, lookup)
		s = parent
	}
	return claimed
}

func (g *groupState) inGroup(s status, lookup func(pid int) status) bool {
	if !g.Leads || s.group != g.Main.PID {
		return false
	}
	if leader := lookup(s.group); leader.PID != 0 {
		return leader.Process == g.Main
	}
	// Main may have started a session of its own.
	session := sessionOf(s.PID)
	return session == g.Session || session == g.Main.PID
}

func (t *groupTree) Members() ([]Process, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The table is no snapshot: a process can fork and exit while it is read.
	// So only a second empty reading counts.
	for range 2 {
		if t.empty {
			break
		}
		if err := t.track(); err != nil || len(t.state.Known) > 0 {
			return slices.Clone(t.state.Known), err
		}
	}
	t.empty, t.state.Leads, t.state.Caller = true, false, Process{}
	return nil, nil
}

func (t *groupTree) track() error {
	table, err := readTable()
	if err != nil {
		return fmt.Errorf("list processes: %w", err)
	}
	var members []Process
	grouped := false
	for _, s := range table {
		grouped = grouped || s.group == t.state.Main.PID
		if !s.ended && t.state.claims(s, func(pid int) status { return table[pid] }) {
			members = append(members, s.Process)
		}
	}
	if len(members) > 0 && !grouped && table[t.state.Main.PID].Process != t.state.Main {
		t.state.Leads = false // the number is free to be used again
	}
	slices.SortFunc(members, byAge)
	t.state.Known = members
	return nil
}

func (t *groupTree) Contains(p Process) bool {
	s, err := p.status()
	t.mu.Lock()
	defer t.mu.Unlock()
	return err == nil && !s.ended && t.state.claims(s, func(pid int) status {
		s, _ := readStatus(pid)
		return s
	})
}

func (t *groupTree) Signal(sig syscall.Signal) error {
	members, err := t.Members()
	return errors.Join(err, signalAll(members, sig))
}

func (t *groupTree) Kill() error { return killAll(t.Members) }

func (t *groupTree) Usage() (Usage, error) {
	members, err := t.Members()
	anon, cpu := measure(members)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.usage = Usage{Anon: anon, Peak: max(t.usage.Peak, anon), CPU: max(t.usage.CPU, cpu)}
	return t.usage, err
}

func (t *groupTree) Wait(ctx context.Context) error {
	return t.departures.waitEmpty(ctx, trackEvery, func() ([]Process, bool, error) {
		members, err := t.Members()
		return members, len(members) == 0, err
	})
}

func (t *groupTree) HandBack(p Process) error {
	if !t.Contains(p) {
		return fmt.Errorf("hand back process %d: %w", p.PID, ErrNotMember)
	}
	leaving, err := family(p)
	t.mu.Lock()
	t.state.Released = append(t.state.Released, leaving...)
	t.mu.Unlock()
	t.departures.announce()
	return err
}

func (t *groupTree) Remove() error {
	members, err := t.Members()
	if len(members) > 0 {
		return fmt.Errorf("remove the group of process %d: %w", t.state.Main.PID, ErrNotEmpty)
	}
	return err
}
