package cgroup

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

var ownMounts = sync.OnceValues(readMounts)

func readMachine() (Machine, error) {
	info, err := kernfile.Read("/proc/meminfo")
	if err != nil {
		return Machine{}, err
	}
	m := Machine{
		Total: kernfile.Size(info, "MemTotal:"), Available: kernfile.Size(info, "MemAvailable:"), Shmem: kernfile.Size(info, "Shmem:"),
		TotalSwap: kernfile.Size(info, "SwapTotal:"), FreeSwap: kernfile.Size(info, "SwapFree:"),
	}
	// A sandbox's kernel may lack any of the other files.
	pressure, _ := kernfile.Read("/proc/pressure/memory")
	m.Pressure, m.Stalled = parsePressure(pressure)
	stat, _ := kernfile.Read("/proc/stat")
	m.Cores, m.CPUBusy = parseCPUs(stat)
	if m.TotalSwap > 0 {
		swaps, _ := kernfile.Read("/proc/swaps")
		size, free := parseZram(swaps)
		m.TotalSwap, m.FreeSwap = m.TotalSwap-size/2, max(m.FreeSwap-free/2, 0)
		counters, _ := kernfile.Read("/proc/vmstat")
		m.SwappedIn = kernfile.Number(kernfile.Field(counters, "pswpin")) * int64(os.Getpagesize())
	}
	return m, nil
}

func parsePressure(text string) (percent float64, stalled time.Duration) {
	recent, _, _ := strings.Cut(kernfile.Field(text, "some"), " ")
	percent, _ = strconv.ParseFloat(strings.TrimPrefix(recent, "avg10="), 64)
	_, total, _ := strings.Cut(kernfile.Field(text, "full"), "total=")
	return percent, time.Duration(kernfile.Number(total)) * time.Microsecond
}

// parseCPUs reads /proc/stat. Time that the hypervisor took is busy: no job can have it.
func parseCPUs(stat string) (cores float64, busy time.Duration) {
	const idle, iowait, guest = 3, 4, 8 // a guest's time is in the user's too
	for i, ticks := range strings.Fields(kernfile.Field(stat, "cpu")) {
		if i != idle && i != iowait && i < guest {
			busy += time.Duration(kernfile.Number(ticks)) * 10 * time.Millisecond
		}
	}
	return float64(strings.Count(stat, "\ncpu")), busy
}

// parseZram sums the compressed devices in /proc/swaps.
func parseZram(swaps string) (size, free int64) {
	for line := range strings.Lines(swaps) {
		if fields := strings.Fields(line); len(fields) >= 4 && strings.HasPrefix(strings.TrimPrefix(fields[0], "/dev"), "/zram") {
			size += kernfile.Number(fields[2]) << 10
			free += (kernfile.Number(fields[2]) - kernfile.Number(fields[3])) << 10
		}
	}
	return size, free
}

// ownLimits are the cgroups above this process that have less than the machine.
type ownLimits struct {
	memory, swap []dir
	names        memoryNames
	// cpu has the smallest quota, of that many cores. Only v2 is asked.
	cpu   dir
	cores float64
}

func findOwnLimits(m Machine) (limits ownLimits) {
	mounts, mountsErr := ownMounts()
	in, err := proc.CgroupsOf(os.Getpid())
	if mountsErr != nil || err != nil {
		return limits
	}
	own := mounts.locate(in).Unified
	limits.names, limits.cores = v2Memory, m.Cores
	for d := range own.upwards() {
		quota, period, _ := strings.Cut(d.text("cpu.max"), " ")
		// Of equal limits the outer one counts, since ours beneath a container repeat its own.
		if cores := float64(kernfile.Number(quota)) / float64(kernfile.Number(period)); 0 < cores && cores <= limits.cores {
			limits.cpu, limits.cores = d, cores
		}
	}
	if mounts.memory.point != "" {
		own, limits.names = mounts.locate(in).Memory, v1Memory
	}
	for d := range own.upwards() {
		if limit := d.number(limits.names.limit); 0 < limit && limit < m.Total {
			limits.memory = append(limits.memory, d)
		}
		if text := d.text(limits.names.swapLimit); !d.isDaemonLeaf() && text != "" && text != "max" && kernfile.Number(text) < m.Total+m.TotalSwap {
			limits.swap = append(limits.swap, d)
		}
	}
	return limits
}

func (l ownLimits) cut(m Machine) Machine {
	for _, d := range l.memory {
		if limit := d.number(l.names.limit); limit > 0 {
			m.Total = min(m.Total, limit)
			m.Available = max(0, min(m.Available, limit-d.heldMemory(l.names)))
			pressure, stalled := parsePressure(d.text("memory.pressure"))
			m.Pressure, m.Stalled = max(m.Pressure, pressure), max(m.Stalled, stalled)
		}
	}
	for _, d := range l.swap {
		limit, used := d.number(l.names.swapLimit), d.number(l.names.swapCurrent)
		if l.names.swapIncludesMemory {
			limit, used = limit-d.number(l.names.limit), used-d.number(l.names.current)
		}
		m.TotalSwap, m.FreeSwap = max(0, min(m.TotalSwap, limit)), max(0, min(m.FreeSwap, limit-used))
	}
	if l.cpu != "" {
		m.Cores = l.cores
		m.CPUBusy = time.Duration(kernfile.Number(kernfile.Field(l.cpu.text("cpu.stat"), "usage_usec"))) * time.Microsecond
	}
	return m
}
