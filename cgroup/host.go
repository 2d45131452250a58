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
	machine *machine
}

// backend makes trees that have a cgroup.
type backend interface {
	kind() Kind
	enforcesPool() bool
	setPool(int64) error
	slowPoolAfter(int64) error
	contain(spec Spec, o JobOptions, wholeSession bool) (tree, error)
	recover(state json.RawMessage, missing error) (tree, error)
	removeOrphans(keep []Tree) error
	close() error
}

// Open finds the best containment by trying, and at worst settles for process
// groups. Under systemd it asks for a delegated scope, and moves the calling
// process there unless that is a service's main process.
func Open(options Options) *Host {
	m := &machine{jobsPerCPU: make(map[int]int)}
	if options.Portable {
		return &Host{machine: m, missing: errors.New("process groups were asked for in place of cgroups")}
	}
	if !plainName(options.Name) {
		hash := fnv.New64a()
		hash.Write([]byte(options.Name))
		options.Name = fmt.Sprintf("%016x", hash.Sum64())
	}
	cgroups, missing := openBackend(options, m)
	return &Host{cgroups: cgroups, missing: missing, machine: m}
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

// EnforcesPool reports whether the kernel enforces the pool. Single trees may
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

// SlowPoolAfter has the kernel throttle the pool's trees once they have taken that many
// bytes more than they hold now, and in any case a twelfth below the pool's limit.
// It kills nothing. Zero ends it. Only cgroup v2 can do this.
func (h *Host) SlowPoolAfter(bytes int64) error {
	if h.cgroups == nil {
		return nil
	}
	return h.cgroups.slowPoolAfter(bytes)
}

// Table is the process table that the host and its trees share.
func (h *Host) Table() *proc.Table { return &h.machine.table }

// Snapshot refreshes the table. It returns the processes that have started since
// the last Snapshot and are still there, whoever refreshed the table meanwhile.
func (h *Host) Snapshot() (started []proc.Status, err error) {
	m := h.machine
	_, err = m.table.Refresh()
	m.mu.Lock()
	defer m.mu.Unlock()
	started, m.snapshot = m.table.Since(m.snapshot)
	return started, err
}

// Contain makes a tree. Where no cgroup can be had it is a process group, whose
// Missing says why. It fails only for a bad spec or if Main has ended.
//
// A held Main that gets a process group should then call setpgid(0, 0), unless
// it needs the terminal.
func (h *Host) Contain(spec Spec) (Tree, error) { return h.contain(spec, JobOptions{}, false) }

// ContainJob is [Host.Contain] with options. If Main leads a session, the job
// also takes the orphans in that session.
func (h *Host) ContainJob(spec Spec, o JobOptions) (Job, error) {
	return h.contain(spec, o, o.Beside == nil)
}

func (h *Host) contain(spec Spec, o JobOptions, wholeSession bool) (Job, error) {
	switch {
	case !plainName(spec.ID):
		return nil, fmt.Errorf("job id %q is not 1 to 64 letters, digits, dashes and underscores", spec.ID)
	case spec.Memory < 0:
		return nil, fmt.Errorf("memory limit %d is negative", spec.Memory)
	case o.MaxProcesses < 0:
		return nil, fmt.Errorf("process limit %d is negative", o.MaxProcesses)
	}
	t, err := h.place(spec, o, wholeSession)
	if err != nil {
		return nil, err
	}
	if beside, ok := o.Beside.(tree); ok {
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
func (h *Host) place(spec Spec, o JobOptions, wholeSession bool) (tree, error) {
	missing := h.missing
	switch {
	case spec.InPlace:
		missing = errors.New("the tree was left in the cgroup where it was found")
	case h.cgroups == nil:
	case o.Spare != nil && o.Spare(spec.Main):
		missing = errors.New("its main process is not to be moved")
	default:
		t, err := h.cgroups.contain(spec, o, wholeSession)
		if err == nil {
			return t, nil
		}
		missing = err
	}
	main, err := proc.Process(spec.Main).Status()
	if err != nil || main.Ended {
		return nil, gone(spec.Main.PID)
	}
	t := newGroupTree(h.machine, groupState{
		Main: spec.Main, Caller: spec.Caller, Session: main.Session,
		Leads: !spec.Running && !spec.InPlace, LeadsSession: wholeSession,
	}, missing)
	t.spare, t.settings = o.Spare, newSettings(spec, o)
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
func (h *Host) Recover(saved string) (Tree, error) { return h.RecoverJob(saved) }

// RecoverJob is [Host.Recover] for a [Job]. One that was frozen still is.
func (h *Host) RecoverJob(saved string) (Job, error) {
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
		t = newGroupTree(h.machine, *s.Group, missing)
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

// Close removes what is empty. Trees that still run are left for [Host.Recover].
func (h *Host) Close() error {
	if h.cgroups == nil {
		return nil
	}
	return h.cgroups.close()
}
