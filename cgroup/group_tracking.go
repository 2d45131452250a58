package cgroup

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/tollrun/tollrun/internal/proc"
)

// How a tree without a cgroup knows its members. The caller of each method holds t.mu.

type membership int

const (
	outsider membership = iota
	member
	released // handed back or spared, or a descendant of such a process
)

// maxDepth bounds a climb through parents, which are not read at one instant.
const maxDepth = 1 << 12

// lookup finds the row of a pid, in the table or afresh.
type lookup func(pid int) (proc.Status, bool)

func readRow(pid int) (proc.Status, bool) {
	s, err := proc.FindStatus(pid)
	return s, err == nil
}

// judge climbs from a process to the nearest ancestor that the tree knows.
func (t *groupTree) judge(s proc.Status, find lookup) membership {
	var line []Process
	claimed := false
	for s.PID > 1 && s.Start >= t.earliest && len(line) < maxDepth {
		p := Process(s.Process)
		if t.released[p] {
			return released
		}
		// A job's wrapper may have started this very daemon.
		if t.known[p] || p.PID == os.Getpid() {
			claimed = claimed || t.known[p]
			break
		}
		line = append(line, p)
		parent, _ := find(s.Parent)
		if parent.Start > s.Start {
			parent = proc.Status{} // a later process with the parent's pid
		}
		orphan := t.state.Caller.PID != 0 && Process(parent.Process) == t.state.Caller && byAge(p, t.state.Main) > 0
		claimed = claimed || orphan || t.ownsGroup(s, find)
		s = parent
	}
	switch {
	case !claimed:
		return outsider
	case slices.ContainsFunc(line, t.spares):
		return released
	}
	return member
}

// ownsGroup reports whether all of a process's group descends from Main.
func (t *groupTree) ownsGroup(s proc.Status, find lookup) bool {
	main := t.state.Main
	inSession := t.state.LeadsSession && s.Session == main.PID
	if !inSession && (!t.state.Leads || s.Group != main.PID) {
		return false
	}
	if leader, ok := find(main.PID); ok {
		return Process(leader.Process) == main
	}
	// Main may have started a session of its own.
	return s.Session == t.state.Session || s.Session == main.PID
}

func (t *groupTree) claim(p Process) {
	if !t.released[p] {
		t.known[p], t.earliest = true, min(t.earliest, p.Start)
	}
}

// release gives up a process and its descendants for good.
func (t *groupTree) release(root Process) {
	leaving := []Process{root}
	for _, s := range t.common.table.Family(proc.Process(root)) {
		leaving = append(leaving, Process(s.Process))
	}
	for _, p := range leaving {
		delete(t.known, p)
		t.released[p] = true
	}
	if t.released[t.state.Main] {
		t.state.Leads, t.state.LeadsSession = false, false
	}
	t.departures.announce()
}

// trackNew judges the rows that the table has gained, and returns them.
func (t *groupTree) trackNew() (rows []proc.Status) {
	if t.empty {
		return nil
	}
	// A member may since have become, by exec, something to spare.
	for p := range t.known {
		if t.spares(p) {
			t.release(p)
			t.settings.restore(p)
		}
	}
	rows, t.tracked = t.common.table.Since(t.tracked)
	for _, s := range rows {
		p := Process(s.Process)
		switch t.judge(s, t.common.table.Get) {
		case member:
			t.claim(p)
		case released:
			if !t.released[p] && t.spares(p) {
				t.settings.restore(p) // it inherited them
			}
			t.released[p] = true
		case outsider:
		}
	}
	if len(rows) > 0 {
		maps.DeleteFunc(t.released, func(p Process, _ bool) bool {
			s, _ := t.common.table.Get(p.PID)
			return Process(s.Process) != p && hasEnded(p)
		})
	}
	return rows
}

// trackAll brings the table up to date, and judges all of it.
func (t *groupTree) trackAll() error {
	if _, err := t.common.table.Refresh(); err != nil {
		return err
	}
	t.tracked = 0
	rows := t.trackNew()
	t.dropEnded()
	pid := t.state.Main.PID
	inUse := func(s proc.Status) bool { return s.PID == pid || s.Group == pid || s.Session == pid }
	if len(t.known) > 0 && !slices.ContainsFunc(rows, inUse) {
		t.state.Leads, t.state.LeadsSession = false, false // the number is free to be used again
	}
	return nil
}

func (t *groupTree) dropEnded() {
	maps.DeleteFunc(t.known, func(p Process, _ bool) bool { return hasEnded(p) })
}

// hasEnded does not take a failed read for an exit.
func hasEnded(p Process) bool {
	s, err := proc.Process(p).Status()
	return s.Ended || errors.Is(err, ErrGone) || errors.Is(err, fs.ErrPermission)
}
