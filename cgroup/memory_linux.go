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

func readMachineMemory() (MemoryDetails, error) {
	info, err := kernfile.Read("/proc/meminfo")
	if err != nil {
		return MemoryDetails{}, err
	}
	pressure, _ := kernfile.Read("/proc/pressure/memory")
	return MemoryDetails{
		Memory: Memory{Total: kernfile.Size(info, "MemTotal:"), Available: kernfile.Size(info, "MemAvailable:"), Pressure: stalled(pressure)},
		Shmem:  kernfile.Size(info, "Shmem:"), FreeSwap: kernfile.Size(info, "SwapFree:"),
	}, nil
}

func stalled(pressure string) float64 {
	recent, _, _ := strings.Cut(kernfile.Field(pressure, "some"), " ")
	percent, _ := strconv.ParseFloat(strings.TrimPrefix(recent, "avg10="), 64)
	return percent
}

// ownLimits are the cgroups above this process that have less memory than the machine.
type ownLimits struct {
	dirs  []dir
	names memoryNames
}

func findOwnLimits(machine int64) (limits ownLimits) {
	mounts, mountsErr := ownMounts()
	in, err := proc.CgroupsOf(os.Getpid())
	if mountsErr != nil || err != nil {
		return limits
	}
	own := mounts.locate(in).Unified
	limits.names = v2Memory
	if mounts.memory.point != "" {
		own, limits.names = mounts.locate(in).Memory, v1Memory
	}
	for d := range own.upwards() {
		if limit := d.number(limits.names.limit); 0 < limit && limit < machine {
			limits.dirs = append(limits.dirs, d)
		}
	}
	return limits
}

func (l ownLimits) cut(m MemoryDetails) MemoryDetails {
	for _, d := range l.dirs {
		if limit := d.number(l.names.limit); limit > 0 {
			m.Total, m.FreeSwap = min(m.Total, limit), 0
			m.Available = max(0, min(m.Available, limit-d.heldMemory(l.names)))
			m.Pressure = max(m.Pressure, stalled(d.text("memory.pressure")))
		}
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
