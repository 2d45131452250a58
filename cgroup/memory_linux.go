package cgroup

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

var ownMounts = sync.OnceValues(readMounts)

func readMachineMemory() (Memory, error) {
	info, err := kernfile.Read("/proc/meminfo")
	if err != nil {
		return Memory{}, err
	}
	pressure, _ := kernfile.Read("/proc/pressure/memory")
	return Memory{Total: kernfile.Size(info, "MemTotal:"), Available: kernfile.Size(info, "MemAvailable:"), Pressure: stalled(pressure)}, nil
}

func readShmem() int64 {
	info, _ := kernfile.Read("/proc/meminfo")
	return kernfile.Size(info, "Shmem:")
}

func stalled(pressure string) float64 {
	recent, _, _ := strings.Cut(kernfile.Field(pressure, "some"), " ")
	percent, _ := strconv.ParseFloat(strings.TrimPrefix(recent, "avg10="), 64)
	return percent
}

func withinOwnLimits(m Memory) Memory {
	mounts, mountsErr := ownMounts()
	in, err := proc.CgroupsOf(os.Getpid())
	if mountsErr != nil || err != nil {
		return m
	}
	own, names := mounts.locate(in).Unified, v2Memory
	if mounts.memory.point != "" {
		own, names = mounts.locate(in).Memory, v1Memory
	}
	machine := m.Total
	for d := range own.upwards() {
		limit := kernfile.Number(d.text(names.limit))
		if limit <= 0 || limit >= machine {
			continue
		}
		m.Total = min(m.Total, limit)
		m.Available = max(0, min(m.Available, limit-d.heldMemory(names), limit))
		m.Pressure = max(m.Pressure, stalled(d.text("memory.pressure")))
	}
	return m
}

// heldMemory leaves out what the kernel can drop.
func (d dir) heldMemory(names memoryNames) int64 {
	stat, held := d.text("memory.stat"), d.number(names.current)
	for _, key := range names.cache {
		held -= kernfile.Number(kernfile.Field(stat, key))
	}
	return max(held, 0)
}

// memoryNames are the files and memory.stat keys of one version of the controller.
type memoryNames struct {
	limit, current, peak string
	events               string // has oom_kill
	anon, shmem          string
	cache                []string
}

var (
	v2Memory = memoryNames{
		limit: "memory.max", current: "memory.current", peak: "memory.peak", events: "memory.events.local",
		anon: "anon", shmem: "shmem", cache: []string{"active_file", "inactive_file", "slab_reclaimable"},
	}
	v1Memory = memoryNames{
		limit: "memory.limit_in_bytes", current: "memory.usage_in_bytes", peak: "memory.max_usage_in_bytes", events: "memory.oom_control",
		anon: "total_rss", shmem: "total_shmem", cache: []string{"total_active_file", "total_inactive_file"},
	}
)
