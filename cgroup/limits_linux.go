package cgroup

import (
	"fmt"
	"strconv"

	"github.com/containerd/cgroups/v3/cgroup1"
	"github.com/containerd/cgroups/v3/cgroup2"
	"github.com/opencontainers/runtime-spec/specs-go"
)

// Jobs get half the default CPU and I/O weights, so that a shell stays quick.
const (
	cpuWeight uint64 = 50
	cpuShares uint64 = 512
	ioWeight  uint64 = 50
)

func (d dir) v2() (*cgroup2.Manager, error) {
	return cgroup2.Load("/"+d.name(), cgroup2.WithMountpoint(string(d.parent())))
}

// v1Path is d's path within its hierarchy, which is how the library names it.
func (d dir) v1Path() string {
	var hierarchy dir
	for above := range d.upwards() {
		if above != mountRoot {
			hierarchy = above
		}
	}
	return "/" + string(d[len(hierarchy):])
}

func (d dir) v1Memory() (cgroup1.Cgroup, error) {
	return cgroup1.Load(cgroup1.StaticPath(d.v1Path()), cgroup1.WithHierarchy(func() ([]cgroup1.Subsystem, error) {
		return []cgroup1.Subsystem{cgroup1.NewMemory(mountRoot)}, nil
	}))
}

// limitV2 sets whichever of our limits d has the controllers for.
//
// A hard limit is one that the job was given. It is to end the job, so there is no swap, and
// a kill takes all of its processes. Without one, the kernel kills as it would without us.
func limitV2(d dir, limit int64, hard bool) error {
	// Which of these exists, and works, depends on the I/O scheduler.
	for _, file := range []string{"io.weight", "io.bfq.weight"} {
		_ = d.write(file, strconv.FormatUint(ioWeight, 10))
	}
	var resources cgroup2.Resources
	if d.has("cpu.weight") {
		resources.CPU = &cgroup2.CPU{Weight: new(cpuWeight)}
	}
	if d.has(v2Memory.limit) {
		resources.Memory = &cgroup2.Memory{OOMGroup: &hard}
		if limit > 0 {
			resources.Memory.Max = &limit
			if hard && d.has("memory.swap.max") {
				resources.Memory.Swap = new(int64(0))
			}
		}
	}
	manager, err := d.v2()
	if err == nil {
		err = manager.Update(&resources)
	}
	if err != nil {
		return fmt.Errorf("set limits: %w", err)
	}
	return nil
}

func limitV1(d dir, limit int64, noSwap bool) error {
	// A parent that has the OOM killer off passes that on, and the job would hang.
	memory := specs.LinuxMemory{DisableOOMKiller: new(false)}
	if limit > 0 {
		memory.Limit = &limit
	}
	if noSwap {
		if d.has("memory.memsw.limit_in_bytes") {
			memory.Swap = &limit // memory and swap together
		} else {
			memory.Swappiness = new(uint64(0))
		}
	}
	if err := cgroup1.NewMemory(mountRoot).Create(d.v1Path(), &specs.LinuxResources{Memory: &memory}); err != nil {
		return fmt.Errorf("set limits: %w", err)
	}
	return nil
}

func weighV1(d dir) error {
	return cgroup1.NewCpu(mountRoot).Create(d.v1Path(), &specs.LinuxResources{CPU: &specs.LinuxCPU{Shares: new(cpuShares)}})
}
