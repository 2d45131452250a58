package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

func (h *cgroupHost) contain(spec Spec) (Tree, error) {
	origin, err := h.originOf(spec)
	if err != nil {
		return nil, err
	}
	t := h.newTree(cgroupState{Name: h.jobName(spec.ID), Main: spec.Main, Limit: spec.Memory, Origin: origin})
	t.state.OriginID = origin.Unified.id()
	if h.kind() == Hybrid {
		err = t.placeHybrid()
	} else {
		err = t.placeV2()
	}
	if err != nil {
		t.release()
		return nil, err
	}
	// A pid is all that the kernel takes, so see that it was still Main's.
	if _, err := spec.Main.status(); err != nil && !spec.Running {
		h.abandon(t)
		return nil, err
	}
	if spec.Running {
		t.missing = errors.Join(t.missing, t.sweepIn())
	}
	return t, nil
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
	origin.Unified = origin.Unified.whole()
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
		better = t.placeUnified(h.makeBeside)
	case h.noPool != nil:
		better = h.noPool
	default:
		if better = h.confinement(t.state.Main, origin); better == nil {
			better = t.placeUnified(h.makeInPool)
		}
	}
	if better != nil {
		if err := t.placeUnified(makeBeneath); err != nil {
			return fmt.Errorf("%w (and beneath the caller: %w)", better, err)
		}
	}
	if t.memoryDir() == "" {
		t.missing = cmp.Or(better, errNoController)
	}
	return nil
}

func insideJob(d dir) bool { return strings.Contains(string(d), "/"+jobPrefix) }

func makeBeneath(origin dir, name string) (dir, error) {
	return origin.child(name), origin.child(name).ensure()
}

// placeUnified has create make the job's v2 cgroup, limits it and moves Main in.
func (t *cgroupTree) placeUnified(create func(origin dir, name string) (dir, error)) error {
	h := t.host
	h.mu.Lock()
	job, err := create(t.state.Origin.Unified, t.state.Name)
	h.mu.Unlock()
	controlled := job.has(v2Memory.limit)
	if err == nil {
		err = limitV2(job, t.state.Limit, true)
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
	t.state.Dirs.Unified, t.state.Controlled = job, controlled
	if controlled {
		t.causes = newV2Causes(job, t.state.Baseline)
	}
	return nil
}

// placeHybrid puts the job beneath its caller in each hierarchy: v2 to kill and
// count it, v1 to limit it. Either is enough to contain it.
func (t *cgroupTree) placeHybrid() error {
	h, origin := t.host, t.state.Origin
	unifiedErr := errors.New("no cgroup v2 is mounted")
	if origin.Unified != "" {
		unifiedErr = t.placeUnified(makeBeneath)
	}
	memoryErr := t.placeV1(origin.Memory, &t.state.Dirs.Memory, func(job dir) (err error) {
		if err := limitV1(job, t.state.Limit); err != nil {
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
	// A job runs well enough without the lower weight.
	_ = t.placeV1(origin.CPU, &t.state.Dirs.CPU, weighV1)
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
