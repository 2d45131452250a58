//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package cgroup

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Swap is not asked for: these systems count what they can compress or swap as available.
func readMachine() (Machine, error) {
	// Each system has one of these names.
	for _, name := range []string{"hw.memsize", "hw.physmem64", "hw.physmem"} {
		if total, err := unix.SysctlUint64(name); err == nil {
			return Machine{Total: int64(total), Available: available(int64(total)), Pressure: pressure(), Cores: float64(runtime.NumCPU())}, nil
		}
	}
	return Machine{}, errors.New("no sysctl tells the size of memory")
}

// available asks as macOS and then as FreeBSD tell it. Where neither does, all
// memory counts as available and the pool alone bounds admission.
func available(total int64) int64 {
	if percent, err := unix.SysctlUint32("kern.memorystatus_level"); err == nil {
		// That level counts the pages of running programs as available.
		if pages, ok := sumSysctls("vm.page_free_count", "vm.page_pageable_external_count", "vm.page_purgeable_count"); ok {
			return min(total, pages*int64(os.Getpagesize()))
		}
		return total / 100 * int64(percent)
	}
	pages, ok := sumSysctls("vm.stats.vm.v_free_count", "vm.stats.vm.v_inactive_count")
	if !ok {
		return total
	}
	// ZFS keeps its cache in wired memory, and gives it up on demand.
	cache, _ := unix.SysctlUint64("kstat.zfs.misc.arcstats.size")
	return pages*int64(os.Getpagesize()) + int64(cache)
}

func sumSysctls(names ...string) (sum int64, ok bool) {
	for _, name := range names {
		n, err := unix.SysctlUint32(name)
		if err != nil {
			return 0, false
		}
		sum += int64(n)
	}
	return sum, true
}

// pressure turns the levels of macOS into the stall percentages at which Linux feels the same.
func pressure() float64 {
	const warning, critical = 2, 4
	switch level, _ := unix.SysctlUint32("kern.memorystatus_vm_pressure_level"); level {
	case warning:
		return 20
	case critical:
		return 60
	}
	return 0
}
