package cgroup

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// Go, Node and others size themselves by the limits of their own cgroup, and do
// not look above it. So a cgroup that we put a process in shows the tightest
// limits above it too. A cpuset needs no copy: it shows in the CPU affinity.

// tightest returns the lowest value of a limit above d, or 0. The pool is left
// out, because it changes while jobs run.
func (d dir) tightest(file string) (limit int64) {
	// v1 shows no limit as a number near the largest.
	const unlimited = 1 << 60
	for above := range d.parent().upwards() {
		if n := above.number(file); n < unlimited && !strings.HasPrefix(above.name(), poolPrefix) {
			limit = tighter(limit, n)
		}
	}
	return limit
}

// inheritLimit sets a limit to the tighter of own and those above, if d has it.
func (d dir) inheritLimit(file string, own int64) error {
	if !d.has(file) {
		return nil
	}
	if limit := tighter(own, d.tightest(file)); limit > 0 {
		return d.write(file, strconv.FormatInt(limit, 10))
	}
	return nil
}

// inheritCPU copies the smallest CPU quota above d, in either version.
func (d dir) inheritCPU() error {
	v2 := d.has("cpu.max")
	if !v2 && !d.has("cpu.cfs_quota_us") {
		return nil
	}
	var quota, period string
	least := math.Inf(1)
	for above := range d.parent().upwards() {
		var q, p string
		if v2 {
			q, p, _ = strings.Cut(above.text("cpu.max"), " ")
		} else {
			q, p = above.text("cpu.cfs_quota_us"), above.text("cpu.cfs_period_us")
		}
		if share := float64(kernfile.Number(q)) / float64(kernfile.Number(p)); 0 < share && share < least {
			quota, period, least = q, p, share
		}
	}
	switch {
	case quota == "":
		return nil
	case v2:
		return d.write("cpu.max", quota+" "+period)
	}
	return errors.Join(d.write("cpu.cfs_period_us", period), d.write("cpu.cfs_quota_us", quota))
}

// inheritAll makes the cgroup that holds a split container's processes look
// like the container's own. That one still enforces, so a failure costs no limit.
func (d dir) inheritAll() {
	_ = d.write("memory.oom.group", d.parent().text("memory.oom.group"))
	for _, file := range []string{v2Memory.limit, "pids.max", "cpu.max"} {
		// The container may have been resized since the last job.
		if !strings.HasPrefix(d.text(file), "max") {
			_ = d.write(file, "max")
		}
	}
	_ = errors.Join(d.inheritLimit(v2Memory.limit, 0), d.inheritLimit("pids.max", 0), d.inheritCPU())
}
