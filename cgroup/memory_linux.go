package cgroup

import "github.com/tollrun/tollrun/internal/proc/kernfile"

// heldMemory leaves out what the kernel can drop.
func (d dir) heldMemory(names memoryNames) int64 {
	stat, held := d.text("memory.stat"), d.number(names.current)
	for _, key := range names.cache {
		held -= kernfile.Number(kernfile.Field(stat, key))
	}
	return max(held, 0)
}

// resident is what Usage.Memory counts, as the kernel has charged it.
func (d dir) resident(names memoryNames) int64 {
	private, shmem := names.resident(d.text("memory.stat"))
	return private + shmem
}

func (n memoryNames) resident(stat string) (private, shmem int64) {
	return kernfile.Number(kernfile.Field(stat, n.anon)), kernfile.Number(kernfile.Field(stat, n.shmem))
}

// swapped leaves out the pages that were read back, and only have a copy in swap.
func (d dir) swapped(names memoryNames, stat string) int64 {
	if names.swapIncludesMemory {
		return kernfile.Number(kernfile.Field(stat, "total_swap"))
	}
	return max(d.number(names.swapCurrent)-kernfile.Number(kernfile.Field(stat, "swapcached")), 0)
}

// memoryNames are the files and memory.stat keys of one version of the controller.
type memoryNames struct {
	limit, current, peak string
	events               string // has oom_kill
	anon, shmem          string
	cache                []string

	swapLimit, swapCurrent string
	swapIncludesMemory     bool
}

var (
	v2Memory = memoryNames{
		limit: "memory.max", current: "memory.current", peak: "memory.peak", events: "memory.events.local",
		anon: "anon", shmem: "shmem", cache: []string{"active_file", "inactive_file", "slab_reclaimable"},
		swapLimit: "memory.swap.max", swapCurrent: "memory.swap.current",
	}
	v1Memory = memoryNames{
		limit: "memory.limit_in_bytes", current: "memory.usage_in_bytes", peak: "memory.max_usage_in_bytes", events: "memory.oom_control",
		anon: "total_rss", shmem: "total_shmem", cache: []string{"total_active_file", "total_inactive_file"},
		swapLimit: "memory.memsw.limit_in_bytes", swapCurrent: "memory.memsw.usage_in_bytes", swapIncludesMemory: true,
	}
)
