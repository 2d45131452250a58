package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"

	"github.com/tollrun/tollrun/internal/proc"
)

// move puts one process in a cgroup.
func (h *cgroupHost) move(to dir, p Process) error {
	if !p.Alive() {
		return gone(p.PID)
	}
	err := to.addProcess(p.PID)
	if errors.Is(err, fs.ErrPermission) && h.scope != nil {
		if path, ok := h.scope.holds(to); ok {
			err = h.scope.attach(path, p.PID)
		}
	}
	if err != nil && !p.Alive() {
		return gone(p.PID)
	}
	return err
}

// sweep moves running processes and their descendants, in each hierarchy where
// route gives them a destination. A move races with forks and stopping them
// would show in their shell, so it goes on until a pass finds nothing to move.
// It adds to tally the most memory that those it moved can have.
// Only a family that keeps ahead is stopped: systemd moves more slowly than a chain forks.
func (h *cgroupHost) sweep(members []Process, spare func(Process) bool, tally *atomic.Int64, route func(hierarchy int, at dir) dir) error {
	const patientRounds, burst = 3, 8
	root, slowMoves := members[0], h.scope != nil && os.Geteuid() != 0
	list := func() (_ []Process, err error) {
		// Starting from all that were seen keeps those whose parent has ended.
		members, err = h.common.family(spare, members...)
		return members, err
	}
	var runaway stopper
	defer runaway.resume(list) //nolint:errcheck // it fails only for those that cannot be signalled
	for round := range maxRounds {
		listed := len(members)
		if _, err := list(); err != nil {
			return err
		}
		if slowMoves && (round >= patientRounds || round > 0 && len(members) >= listed+burst) {
			_ = runaway.stop(list) // the moves tell whether that was enough
		}
		moved := false
		for _, p := range members {
			at, err := h.mounts.find(p)
			if errors.Is(err, ErrGone) {
				continue
			} else if err != nil {
				return err
			}
			movedThis := false
			for hierarchy, from := range at.each() {
				if to := route(hierarchy, *from); to != "" {
					moved, movedThis = true, true
					if err := h.move(to, p); err != nil && !errors.Is(err, ErrGone) {
						return err
					}
				}
			}
			if movedThis {
				tally.Add(proc.Process(p).Memory())
			}
		}
		if !moved {
			return nil
		}
	}
	return fmt.Errorf("the descendants of process %d fork faster than they can be moved", root.PID)
}

// sweepIn brings in those of some processes and their descendants that are in
// the cgroups from. One in a cgroup of its own stays: that may have tighter limits.
func (t *cgroupTree) sweepIn(from dirs, roots ...Process) error {
	source, job := from.each(), t.state.Dirs.each()
	return t.host.sweep(roots, t.spare, &t.carried, func(hierarchy int, at dir) dir {
		if at.unsplit() != source[hierarchy].unsplit() || at == *job[hierarchy] {
			return ""
		}
		return *job[hierarchy]
	})
}

// sessionOf returns a process and, if it leads a session, the others in that.
func (h *cgroupHost) sessionOf(leader Process) []Process {
	found := []Process{leader}
	_, _ = h.common.table.Refresh() // the sweep reports a table that cannot be read
	if s, err := proc.Process(leader).Status(); err != nil || s.Session != leader.PID {
		return found
	}
	rows, _ := h.common.table.Since(0)
	for _, s := range rows {
		if s.Session == leader.PID && s.Start >= leader.Start {
			found = append(found, Process(s.Process))
		}
	}
	return found
}

func (t *cgroupTree) Add(p Process) error {
	from, err := t.host.mounts.find(p)
	if err != nil {
		return err
	}
	origin, job := t.state.Origin.each(), t.state.Dirs.each()
	for hierarchy, at := range from.each() {
		own := *job[hierarchy]
		sameLimits := at.unsplit() == *origin[hierarchy] || t.host.owns(*at) && at.home() == own.home()
		if own != "" && !own.holds(*at) && !sameLimits {
			return fmt.Errorf("add process %d: it would leave the limits of its cgroup, %s", p.PID, *at)
		}
	}
	defer t.expireSample()
	if err := t.sweepIn(from, p); err != nil {
		return fmt.Errorf("add process %d: %w", p.PID, err)
	}
	t.configure(func() ([]Process, error) { return t.common.family(t.spare, p) })
	return nil
}

func (t *cgroupTree) HandBack(p Process) error {
	if !t.Contains(p) {
		return fmt.Errorf("hand back process %d: %w", p.PID, ErrNotMember)
	}
	var err error
	home := t.state.Origin
	if home.Unified.id() != t.state.OriginID {
		err = fmt.Errorf("the caller's cgroup: %w", ErrGone)
	} else {
		home.Unified = home.Unified.procsDir()
		err = t.sweepOut(p, home)
	}
	if err != nil && t.inPool() {
		err = t.moveToShared(p)
	}
	if err != nil {
		return fmt.Errorf("hand back process %d: %w", p.PID, err)
	}
	t.forget(p)
	t.unconfigure(p)
	if t.inPool() {
		return t.host.noteLeft(t.state.Dirs.Unified, t.left.Load())
	}
	return nil
}

func (t *cgroupTree) forget(p Process) {
	if main := t.state.Main; p == main || slices.Contains(proc.Process(main).Ancestors(), proc.Process(p)) {
		t.mainLeft.Store(true)
	}
	t.expireSample()
	t.departures.announce()
}

// moveToShared is for a server whose caller's cgroup is gone, or closed to us as a
// login session is. Beside the job, the copies of the caller's limits still hold.
func (t *cgroupTree) moveToShared(server Process) error {
	shared := t.state.Dirs.Unified.home().child(sharedPrefix + t.host.name)
	defer t.host.removeWhenEmpty(shared)
	defer t.host.pin(shared.name())()
	if err := shared.ensure(); err != nil {
		return err
	}
	return t.sweepOut(server, dirs{Unified: shared})
}

func (t *cgroupTree) sweepOut(root Process, home dirs) error {
	job, to := t.state.Dirs.each(), home.each()
	return t.host.sweep([]Process{root}, nil, &t.left, func(hierarchy int, at dir) dir {
		if !job[hierarchy].holds(at) {
			return ""
		}
		return *to[hierarchy]
	})
}
