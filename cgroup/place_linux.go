package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tollrun/tollrun/internal/proc"
)

func (h *cgroupHost) contain(spec Spec) (tree, error) {
	from, err := h.originOf(spec)
	if err != nil {
		return nil, err
	}
	t := h.newTree(cgroupState{Name: h.jobName(spec.ID), Main: spec.Main, Limit: spec.Memory, Origin: from, OriginID: from.Unified.id()})
	t.spare, t.settings = spec.Spare, newSettings(spec)
	parents := from
	beside, _ := spec.Beside.(*cgroupTree)
	if beside != nil && beside.isAt(from) {
		t.state.Origin, t.state.OriginID = beside.state.Origin, beside.state.OriginID
		for hierarchy, d := range beside.state.Dirs.each() {
			if *d != "" {
				*parents.each()[hierarchy] = d.home()
			}
		}
	}
	switch {
	case h.kind() == Hybrid:
		err = t.placeHybrid(parents)
	case parents != from && beside.state.Dirs.Unified.leaseDir() != "":
		err = t.placeUnified(parents.Unified, withLease(makeBeneath))
	case parents != from:
		err = t.placeUnified(parents.Unified, makeBeneath)
		if t.memoryDir() == "" {
			t.missing = beside.missing
		}
	default:
		err = t.placeV2()
	}
	if err != nil {
		t.release()
		return nil, err
	}
	// A pid is all that the kernel takes, so see that it was still Main's.
	if _, err := proc.Process(spec.Main).Status(); err != nil && !spec.Running {
		h.abandon(t)
		return nil, err
	}
	t.spareContainer()
	if t.pidsDir() == "" {
		t.settings.limitForks(spec.Main)
	}
	if spec.Running {
		t.carried.Add(proc.Process(spec.Main).Memory()) // it has been moved already, so the sweep passes it by
		roots := []Process{spec.Main}
		if spec.Beside == nil {
			roots = h.sessionOf(spec.Main)
		}
		t.missing = errors.Join(t.missing, t.sweepIn(from, roots...))
		if beside != nil {
			beside.left.Add(t.carried.Load())
		}
	}
	return t, nil
}

// isAt reports whether at is the job's own cgroup in each hierarchy that it has.
// A process further down may be under tighter limits.
func (t *cgroupTree) isAt(at dirs) bool {
	for hierarchy, d := range t.state.Dirs.each() {
		if *d != "" && *d != *at.each()[hierarchy] {
			return false
		}
	}
	return true
}

// originOf returns the cgroups whose limits a job must stay under.
func (h *cgroupHost) originOf(spec Spec) (dirs, error) {
	origin, err := h.mounts.find(spec.Main)
	if err != nil {
		return dirs{}, err
	}
	// A daemon that was killed may have placed this held process already.
	if placed := cmp.Or(origin.Unified, origin.Memory); strings.HasPrefix(placed.name(), h.jobName("")) && spec.Caller.PID != 0 {
		if origin, err = h.mounts.find(spec.Caller); err != nil {
			return dirs{}, err
		}
	}
	if origin.Unified == "" && origin.Memory == "" {
		return dirs{}, fmt.Errorf("the cgroup of process %d is outside those that the daemon can see", spec.Main.PID)
	}
	origin.Unified = origin.Unified.unsplit()
	return origin, nil
}

// placeV2 tries the pool, or for a sidecar a split, and then a plain child of
// the caller's cgroup, which can be killed and counted but not limited.
func (t *cgroupTree) placeV2() error {
	h, origin := t.host, t.state.Origin.Unified
	var better error
	switch {
	case insideJob(origin):
		better = errors.New("the caller is inside another job, whose limits apply")
	case h.sidecar:
		better = t.placeUnified(origin, withLease(h.makeBySplit))
	case h.noPool != nil:
		better = h.noPool
	default:
		better = h.confinement(t.state.Main, origin)
		if better == nil {
			better = t.placeUnified(origin, withLease(h.makeInPool))
		}
	}
	if better != nil {
		if err := t.placeUnified(origin, makeBeneath); err != nil {
			return fmt.Errorf("%w (and beneath the caller: %w)", better, err)
		}
	}
	if t.memoryDir() == "" {
		t.missing = cmp.Or(better, errNoController)
	}
	return nil
}

func insideJob(d dir) bool { return strings.Contains(string(d), "/"+jobPrefix) }

// A maker makes a cgroup of that name for a caller in origin. On an error it
// still returns where that would be, for discard.
type maker func(origin dir, name string) (dir, error)

func makeBeneath(origin dir, name string) (dir, error) {
	return origin.child(name), origin.child(name).ensure()
}

// placeUnified has create make the job's v2 cgroup, limits it and moves Main in.
func (t *cgroupTree) placeUnified(origin dir, create maker) error {
	h := t.host
	h.mu.Lock()
	job, err := create(origin, t.state.Name)
	h.mu.Unlock()
	controlled := job.has(v2Memory.limit)
	if err == nil {
		err = errors.Join(limitV2(job, t.memoryLimit(job, v2Memory), t.state.Limit > 0),
			job.inheritLimit("pids.max", int64(t.settings.MaxProcesses)), job.inheritCPU())
	}
	if err == nil && controlled {
		t.state.Baseline = countOOMs(job)
	}
	if err == nil {
		err = h.move(job, t.state.Main)
	}
	if err != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.discard(job)
		return err
	}
	t.state.Dirs.Unified, t.state.Controlled, t.state.Counted = job, controlled, job.has("pids.max")
	if controlled {
		t.causes = newV2Causes(job, t.state.Baseline)
	}
	return nil
}

// memoryLimit returns the tighter of the job's own limit and those above its
// cgroup, and notes which it was.
func (t *cgroupTree) memoryLimit(job dir, names memoryNames) int64 {
	if !job.has(names.limit) {
		return 0
	}
	limit := tighter(t.state.Limit, job.tightest(names.limit))
	t.state.Inherited = limit != t.state.Limit
	return limit
}

// placeHybrid puts the job beneath its caller in each hierarchy: v2 to kill and
// count it, v1 to limit it. Either is enough to contain it.
func (t *cgroupTree) placeHybrid(origin dirs) error {
	h := t.host
	unifiedErr := errors.New("no cgroup v2 is mounted")
	if origin.Unified != "" {
		unifiedErr = t.placeUnified(origin.Unified, makeBeneath)
	}
	memoryErr := t.placeV1(origin.Memory, &t.state.Dirs.Memory, func(job dir) (err error) {
		if err := limitV1(job, t.memoryLimit(job, v1Memory), t.state.Limit > 0); err != nil {
			return err
		}
		causes, err := newV1Causes(job, 0)
		if err == nil {
			t.causes = causes
		}
		return err
	})
	if memoryErr != nil {
		t.missing = h.withFix(memoryErr)
		if unifiedErr != nil {
			return t.missing
		}
	}
	// A job runs well enough without the lower weight, and its processes can be counted.
	_ = t.placeV1(origin.CPU, &t.state.Dirs.CPU, func(job dir) error { return errors.Join(weighV1(job), job.inheritCPU()) })
	_ = t.placeV1(origin.Pids, &t.state.Dirs.Pids, func(job dir) error {
		return job.inheritLimit("pids.max", int64(t.settings.MaxProcesses))
	})
	return nil
}

func (t *cgroupTree) placeV1(origin dir, placed *dir, prepare func(job dir) error) error {
	if origin == "" {
		return errors.New("the caller's cgroup is not mounted")
	}
	job, err := makeBeneath(origin, t.state.Name)
	if err != nil {
		return err
	}
	if err = prepare(job); err == nil {
		err = t.host.move(job, t.state.Main)
	}
	if err != nil {
		return errors.Join(err, job.remove())
	}
	*placed = job
	return nil
}
