package cgroup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"github.com/tollrun/tollrun/internal/proc"
)

// mount is one hierarchy. In a container it may show only a part: root.
type mount struct {
	point dir
	root  string
}

// locate returns the directory of a cgroup, or none if the mount does not show it.
func (m mount) locate(path string) dir {
	rest, ok := strings.CutPrefix(path+"/", strings.TrimSuffix(m.root, "/")+"/")
	if m.point == "" || path == "" || !ok || slices.Contains(strings.Split(rest, "/"), "..") {
		return ""
	}
	return dir(filepath.Join(string(m.point), rest))
}

// mounts are the hierarchies that we use. The v1 ones are absent on a v2 host.
type mounts struct{ unified, memory, cpu, pids mount }

// dirs holds a cgroup in each of those hierarchies.
type dirs struct {
	Unified dir `json:"unified,omitempty"`
	Memory  dir `json:"memory,omitempty"`
	CPU     dir `json:"cpu,omitempty"`
	Pids    dir `json:"pids,omitempty"`
}

func (d dirs) all() []dir {
	return slices.DeleteFunc([]dir{d.Unified, d.Memory, d.CPU, d.Pids}, func(d dir) bool { return d == "" })
}

func (d *dirs) each() [4]*dir { return [4]*dir{&d.Unified, &d.Memory, &d.CPU, &d.Pids} }

// holds reports whether other lies in d in any hierarchy.
func (d dirs) holds(other dirs) bool {
	return d.Unified.holds(other.Unified) || d.Memory.holds(other.Memory) || d.CPU.holds(other.CPU) || d.Pids.holds(other.Pids)
}

func (m mounts) locate(in proc.Cgroups) dirs {
	return dirs{
		Unified: m.unified.locate(in.Unified), Memory: m.memory.locate(in.Memory),
		CPU: m.cpu.locate(in.CPU), Pids: m.pids.locate(in.Pids),
	}
}

// find returns the cgroups that a process is in.
func (m mounts) find(p Process) (dirs, error) {
	in, err := proc.CgroupsOf(p.PID)
	if err != nil {
		return dirs{}, err
	}
	if !p.Alive() {
		return dirs{}, gone(p.PID)
	}
	return m.locate(in), nil
}

func readMounts() (mounts, error) {
	all, err := procfs.GetMounts()
	if err != nil {
		return mounts{}, fmt.Errorf("list mounts: %w", err)
	}
	var m mounts
	for _, info := range all {
		here := mount{point: dir(info.MountPoint), root: info.Root}
		_, memory := info.SuperOptions["memory"]
		_, cpu := info.SuperOptions["cpu"]
		_, pids := info.SuperOptions["pids"]
		if here.point == mountRoot {
			m = mounts{} // it hides what was mounted before
		}
		switch {
		case here.point != mountRoot && here.point.parent() != mountRoot:
		case info.FSType == "cgroup2":
			m.unified = here
		case info.FSType == "cgroup" && memory:
			m.memory = here
		case info.FSType == "cgroup" && cpu:
			m.cpu = here
		case info.FSType == "cgroup" && pids:
			m.pids = here
		}
	}
	if m.unified.point == "" && m.memory.point == "" {
		return m, fmt.Errorf("no cgroups are mounted at %s", mountRoot)
	}
	return m, nil
}
