package cgroup

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// discard removes a cgroup if it is empty, then those above it that were made
// only for it, and reports whether it is gone. The caller holds h.mu.
func (h *cgroupHost) discard(d dir) bool {
	if d == "" {
		return true
	}
	// Asking first spares the empty cgroups beneath one that is in use.
	if busy, _ := populated([]dir{d}); busy || d.remove() != nil {
		return false
	}
	h.prune(d.parent())
	return true
}

func (h *cgroupHost) prune(d dir) {
	for ; strings.HasPrefix(d.name(), limitsPrefix) || h.ownsLease(d) || d.name() == poolPrefix+h.name; d = d.parent() {
		if err := unix.Rmdir(string(d)); err != nil && !removed(err) {
			return
		}
	}
	h.rejoin(d)
}

// pin keeps the cgroups of a name from being taken for orphans.
func (h *cgroupHost) pin(name string) (unpin func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.live[name]++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.live[name]--
		if h.live[name] == 0 {
			delete(h.live, name)
		}
	}
}

// abandon gives up a tree that was placed but never handed out.
func (h *cgroupHost) abandon(t *cgroupTree) {
	t.release()
	for _, d := range t.state.Dirs.all() {
		h.removeWhenEmpty(d)
	}
}

// removeWhenEmpty removes a cgroup that no tree has, now or when its processes have ended.
func (h *cgroupHost) removeWhenEmpty(d dir) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.live[d.name()] > 0 || h.awaitingRemoval[d] || h.discard(d) || h.closing.Err() != nil {
		return
	}
	h.awaitingRemoval[d] = true
	h.background.Go(func() {
		_ = new(departures).waitEmpty(h.closing, recheckEvery, func() ([]Process, bool, error) {
			h.mu.Lock()
			done := h.live[d.name()] == 0 && h.discard(d)
			if done {
				delete(h.awaitingRemoval, d)
			}
			h.mu.Unlock()
			if done {
				return nil, true, nil
			}
			members, err := listProcesses([]dir{d})
			return members, false, err
		})
	})
}

func (h *cgroupHost) removeOrphans(keep []Tree) error {
	kept := make(map[string]bool)
	for _, tree := range keep {
		if t, ok := tree.(*cgroupTree); ok {
			kept[t.state.Name] = true
		}
	}
	var errs []error
	for _, top := range (dirs{h.mounts.unified.point, h.mounts.memory.point, h.mounts.cpu.point, h.mounts.pids.point}).all() {
		for _, d := range top.subtree() {
			switch {
			case h.closing.Err() != nil:
				return errors.Join(errs...)
			case kept[d.name()]:
			case d.name() == poolPrefix+h.name || h.ownsLease(d):
				h.pruneAll(d)
			case h.owns(d):
				// A user can give a cgroup of theirs any name.
				var stat unix.Stat_t
				if err := unix.Stat(string(d), &stat); err != nil && !removed(err) {
					errs = append(errs, &os.PathError{Op: "stat", Path: string(d), Err: err})
				} else if err == nil && int(stat.Uid) == os.Geteuid() {
					h.thawOrphan(d)
					h.removeWhenEmpty(d)
				}
			}
		}
	}
	return errors.Join(errs...)
}

// thawOrphan ends the freeze and the lease of a job whose record was lost.
func (h *cgroupHost) thawOrphan(d dir) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.live[d.name()] == 0 && d.has("cgroup.freeze") {
		_ = d.write("cgroup.freeze", "0") // it may just have been removed
		d.liftLease()
	}
}

// pruneAll removes the parts of a pool or a lease that hold no job.
func (h *cgroupHost) pruneAll(top dir) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, d := range top.subtree() {
		if d == top || strings.HasPrefix(d.name(), limitsPrefix) {
			h.prune(d)
		}
	}
}
