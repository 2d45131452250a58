package cgroup

import (
	"strconv"
	"strings"
)

// spareContainer has a job run out of memory just before its container would,
// where that would end the whole container: the kubelet sets memory.oom.group.
//
// The limit is on the lease's cgroup, because programs size themselves by their
// own. It follows what the rest of the container holds, from reading to reading.
func (t *cgroupTree) spareContainer() {
	container, job := t.state.Origin.Unified, t.state.Dirs.Unified.leaseDir()
	if !container.holds(job) || strings.TrimSpace(container.text("memory.oom.group")) != "1" {
		return
	}
	limit := container.number(v2Memory.limit)
	if limit == 0 {
		return
	}
	// The margin is for the kernel's own memory, and for what the rest takes before the next reading.
	margin := max(limit/32, 16<<20)
	room := max(limit-container.resident(v2Memory)-margin, margin/4)
	_ = job.write(v2Memory.limit, strconv.FormatInt(job.resident(v2Memory)+room, 10)) // it may just have been removed
}
