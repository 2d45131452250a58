package cgroup

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

// A v2 cgroup has either processes or children with limits. To have both, it is
// split: its processes move to a child, and move back when the last job ends.
// Its own limits are not touched, and hold for all of them throughout.

// exitPause lets a process finish exiting: it cannot be moved then, but still counts.
const exitPause = 2 * time.Millisecond

// unsplit returns the cgroup that d stands in for, if d holds the processes of a split cgroup.
func (d dir) unsplit() dir {
	if d.name() == initName {
		return d.parent()
	}
	return d
}

// procsDir returns where the processes of d are now.
func (d dir) procsDir() dir {
	if d.has(initName) {
		return d.child(initName)
	}
	return d
}

// makeBySplit makes a job's cgroup beneath origin, which it splits.
func (h *cgroupHost) makeBySplit(origin dir, name string) (dir, error) {
	// The job comes first: its presence keeps another daemon from rejoining.
	job, err := makeBeneath(origin, name)
	if err != nil {
		return job, h.withFix(err)
	}
	if !origin.offers("memory") {
		return job, errNoController
	}
	if err := h.split(origin, "memory", "cpu", "pids"); err != nil {
		return job, err
	}
	if origin.has(initName) {
		origin.child(initName).inheritAll()
	}
	return job, nil
}

// split enables controllers beneath d, moving its processes aside if need be.
func (h *cgroupHost) split(d dir, controllers ...string) error {
	if !d.offers("memory") {
		return nil // alone, the others would turn d into a threaded cgroup
	}
	for round := range maxRounds {
		// Memory goes first, for the same reason.
		err := d.enable("memory")
		if err == nil {
			// The kernel refuses cpu while a real-time process is beneath. A limit
			// that needs a missing controller fails later, by its name.
			if d.enable(controllers...) != nil {
				for _, controller := range controllers {
					_ = d.enable(controller)
				}
			}
			return nil
		} else if !errors.Is(err, unix.EBUSY) {
			return err
		}
		if err := d.child(initName).ensure(); err != nil {
			return err
		}
		if err := h.moveAll(d, d.child(initName)); err != nil {
			return err
		}
		if round > 0 {
			time.Sleep(exitPause)
		}
	}
	return fmt.Errorf("split %s: %w", d, ErrNotEmpty)
}

// rejoin undoes a split that no job needs any more.
func (h *cgroupHost) rejoin(d dir) {
	moved := d.child(initName)
	inUse := func(child dir) bool { return child != moved && strings.HasPrefix(child.name(), "tollrun-") }
	if !d.has(initName) || slices.ContainsFunc(d.children(), inUse) {
		return
	}
	// It had processes, so it had no controllers enabled.
	if enabled := strings.Fields(d.text("cgroup.subtree_control")); len(enabled) > 0 {
		if d.write("cgroup.subtree_control", "-"+strings.Join(enabled, " -")) != nil {
			return
		}
	}
	for range maxRounds {
		if h.moveAll(moved, d) != nil || !errors.Is(unix.Rmdir(string(moved)), unix.EBUSY) {
			return
		}
		time.Sleep(exitPause)
	}
}

// moveAll moves the processes that are in one cgroup now to another.
func (h *cgroupHost) moveAll(from, to dir) error {
	pids, err := from.pids()
	if err != nil {
		return err
	}
	for _, pid := range pids {
		if pid == 0 {
			return fmt.Errorf("%s has processes that the daemon cannot see; give it the host's PID namespace", from)
		}
		// The list is as old as the moves before this one, and the pid may be another's.
		if in, err := proc.CgroupsOf(pid); err != nil || h.mounts.unified.locate(in.Unified) != from {
			continue
		}
		if err := to.addProcess(pid); err != nil && !errors.Is(err, unix.ESRCH) {
			return err
		}
	}
	return nil
}
