package containers

import (
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// Where engines expect the hierarchies.
const (
	cgroupRoot = "/sys/fs/cgroup"
	v1Memory   = cgroupRoot + "/memory"
	v1CPU      = cgroupRoot + "/cpuacct"
)

// locate finds a container's main process and memory cgroup. The pid may be one
// of another machine, so it counts only if its cgroup bears the container's id.
func locate(pid int, id string) (main proc.Process, dir string) {
	main, err := proc.Find(pid)
	if err != nil {
		return proc.Process{}, ""
	}
	in, _ := proc.CgroupsOf(pid) // empty if it has just ended
	dir = cgroupRoot + in.Unified
	if in.Memory != "" {
		dir = v1Memory + in.Memory
	}
	above, rest, found := strings.Cut(dir, id)
	if !found {
		return proc.Process{}, ""
	}
	suffix, _, _ := strings.Cut(rest, "/")
	return main, above + id + suffix
}

// readCgroup counts a file that is gone as zero.
func readCgroup(dir string) Usage {
	read := func(path string) string {
		text, _ := kernfile.Read(path)
		return text
	}
	stat := read(dir + "/memory.stat")
	usage := memoryUsage(func(key string) int64 { return kernfile.Number(kernfile.Field(stat, key)) })
	if path, v1 := strings.CutPrefix(dir, v1Memory+"/"); v1 {
		usage.CPU = time.Duration(kernfile.Number(read(v1CPU + "/" + path + "/cpuacct.usage")))
		return usage
	}
	usage.Swapped = kernfile.Number(read(dir + "/memory.swap.current"))
	usage.CPU = time.Duration(kernfile.Number(kernfile.Field(read(dir+"/cpu.stat"), "usage_usec"))) * time.Microsecond
	return usage
}
