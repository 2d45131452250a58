package cgroup

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"strings"

	"github.com/tollrun/tollrun/internal/proc"
)

// Options configure a [Host].
type Options struct {
	// Name is unique to one daemon and stays the same over its restarts. A host
	// removes only the cgroups that bear its name.
	Name string
	// Pool limits the memory of all trees together, in bytes; 0 is no limit.
	Pool int64
	// Sidecar keeps each tree beneath its caller's cgroup, and splits that
	// cgroup so that the tree can have a memory limit. The process joins the
	// cgroup namespace of pid 1.
	Sidecar bool
	// Portable uses process groups even where cgroups work.
	Portable bool
}

// Host makes trees. It is safe for concurrent use.
type Host struct {
	cgroups backend // nil without any
	missing error
	common  *common
}

// backend makes trees that have a cgroup.
type backend interface {
	kind() Kind
	enforcesPool() bool
	setPool(int64) error
	contain(spec Spec) (tree, error)
	recover(state json.RawMessage, missing error) (tree, error)
	removeOrphans(keep []Tree) error
	close() error
}

// Open finds the best containment by trying, and at worst settles for process
// groups. Under systemd it asks for a delegated scope, and moves the calling
// process there unless that is a service's main process.
func Open(options Options) *Host {
	m := &common{jobsPerCPU: make(map[int]int)}
	if options.Portable {
		return &Host{common: m, missing: errors.New("process groups were asked for in place of cgroups")}
	}
	if !plainName(options.Name) {
		hash := fnv.New64a()
		hash.Write([]byte(options.Name))
		options.Name = fmt.Sprintf("%016x", hash.Sum64())
	}
	cgroups, missing := openBackend(options, m)
	return &Host{cgroups: cgroups, missing: missing, common: m}
}

// plainName reports whether name can be part of a cgroup's or a unit's name.
func plainName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return name != "" && len(name) <= 64 && strings.Trim(name, allowed) == ""
}

// Kind is the containment that a tree gets when nothing about its caller prevents it.
func (h *Host) Kind() Kind {
	if h.cgroups == nil {
		return ProcessGroup
	}
	return h.cgroups.kind()
}

// Missing says why trees get no cgroup or no memory limit, and how to fix that.
// It is nil when they get both.
func (h *Host) Missing() error { return h.missing }

// EnforcesPool reports whether the kernel enforces a pool, if one is set. Single trees may
// still be outside it, beneath their callers.
func (h *Host) EnforcesPool() bool { return h.cgroups != nil && h.cgroups.enforcesPool() }

// SetPool changes the pool's limit, also for the trees that run now. It costs
// nothing when the limit stays the same.
func (h *Host) SetPool(bytes int64) error {
	if h.cgroups == nil {
		return nil
	}
	return h.cgroups.setPool(bytes)
}

// ContinueIfWeDie has processes that the caller stops with SIGSTOP continued if
// this process dies or is stopped for long. Call cancel once they have been continued.
func (h *Host) ContinueIfWeDie(stopped ...Process) (cancel func()) {
	u := new(undo)
	h.common.deadman.set(u, continueCommand(stopped), nil)
	return func() { h.common.deadman.drop(u) }
}

// Contain makes a tree. Where no cgroup can be had it is a process group, whose
// Missing says why. It fails only for a bad spec or if Main has ended.
//
// A held Main that gets a process group should then call setpgid(0, 0), unless
// it needs the terminal.
func (h *Host) Contain(spec Spec) (Tree, error) {
	switch {
	case !plainName(spec.ID):
		return nil, fmt.Errorf("job id %q is not 1 to 64 letters, digits, dashes and underscores", spec.ID)
	case spec.Memory < 0:
		return nil, fmt.Errorf("memory limit %d is negative", spec.Memory)
	case spec.MaxProcesses < 0:
		return nil, fmt.Errorf("process limit %d is negative", spec.MaxProcesses)
	}
	t, err := h.place(spec)
	if err != nil {
		return nil, err
	}
	if beside, ok := spec.Beside.(tree); ok {
		beside.forget(spec.Main)
	}
	if spec.Running || spec.InPlace {
		t.base().configure(t.Members)
	} else {
		t.base().settings.apply(spec.Main)
	}
	return t, nil
}

// place makes a tree of the best kind that works.
func (h *Host) place(spec Spec) (tree, error) {
	missing := h.missing
	switch {
	case spec.InPlace:
		missing = errors.New("the tree was left in the cgroup where it was found")
	case h.cgroups == nil:
	case spec.Spare != nil && spec.Spare(spec.Main):
		missing = errors.New("its main process is not to be moved")
	default:
		t, err := h.cgroups.contain(spec)
		if err == nil {
			return t, nil
		}
		missing = err
	}
	main, err := proc.Process(spec.Main).Status()
	if err != nil || main.Ended {
		return nil, gone(spec.Main.PID)
	}
	t := newGroupTree(h.common, groupState{
		Main: spec.Main, Caller: spec.Caller, Session: main.Session,
		Leads: !spec.Running && !spec.InPlace, LeadsSession: spec.Beside == nil,
	}, missing)
	t.spare, t.settings = spec.Spare, newSettings(spec)
	t.settings.limitForks(spec.Main)
	return t, nil
}

// savedTree is the text of [Tree.Save]. Later releases must go on reading it.
type savedTree struct {
	Boot     string          `json:"boot"`
	Missing  string          `json:"missing,omitempty"`
	Group    *groupState     `json:"group,omitempty"`
	Cgroup   json.RawMessage `json:"cgroup,omitempty"`
	Settings settings        `json:"settings,omitzero"`
}

func (s savedTree) encode(missing error) string {
	s.Boot = BootID()
	if missing != nil {
		s.Missing = missing.Error()
	}
	text, _ := json.Marshal(s) // plain data cannot fail
	return string(text)
}

// Recover finds a saved tree again, which may have become empty meanwhile. The
// error is [ErrGone] after a reboot.
func (h *Host) Recover(saved string) (Tree, error) {
	var s savedTree
	if err := json.Unmarshal([]byte(saved), &s); err != nil {
		return nil, fmt.Errorf("read a saved tree: %w", err)
	}
	var missing error
	if s.Missing != "" {
		missing = errors.New(s.Missing)
	}
	var t tree
	var err error
	switch {
	case s.Group == nil && s.Cgroup == nil:
		return nil, errors.New("read a saved tree: it names no group and no cgroup")
	case s.Boot != BootID():
		return nil, fmt.Errorf("the tree is from before a reboot: %w", ErrGone)
	case s.Group != nil:
		t = newGroupTree(h.common, *s.Group, missing)
	case h.cgroups == nil:
		return nil, fmt.Errorf("recover a tree that has a cgroup: %w", h.missing)
	default:
		if t, err = h.cgroups.recover(s.Cgroup, missing); err != nil {
			return nil, err
		}
	}
	t.base().settings, t.base().stopper.stopped = s.Settings, true
	return t, nil
}

// RemoveOrphans removes the cgroups that bear this host's name, except those of
// keep and of the trees that this host made or recovered. It kills nothing: a
// cgroup that still has processes is removed when they have ended. It walks all
// cgroups of the machine, and may run beside other calls.
func (h *Host) RemoveOrphans(keep []Tree) error {
	if h.cgroups == nil {
		return nil
	}
	return h.cgroups.removeOrphans(keep)
}

// Close removes what is empty. Trees that still run are thawed, and left for [Host.Recover].
func (h *Host) Close() error {
	defer h.common.deadman.close()
	if h.cgroups == nil {
		return nil
	}
	return h.cgroups.close()
}
