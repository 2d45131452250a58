package proc

import "strings"

// The cgroups that tollrun makes beneath a process's own. They are named here
// because a process in one of them is still in the same container.
const (
	JobCgroupPrefix    = "tollrun-job."
	LeaseCgroupPrefix  = "tollrun-lease."
	SharedCgroupPrefix = "tollrun-shared."
	InitCgroup         = "tollrun-init"
)

// Cgroups is where a process is in each hierarchy that tollrun uses, as paths
// in our cgroup namespace. All but Unified are v1 controllers.
type Cgroups struct{ Unified, Memory, CPU, Pids string }

// CgroupsOf reads /proc/PID/cgroup.
func CgroupsOf(pid int) (Cgroups, error) {
	text, err := readProc(pid, "cgroup")
	var in Cgroups
	for line := range strings.Lines(text) {
		_, line, _ = strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		controllers, path, _ := strings.Cut(line, ":")
		for controller := range strings.SplitSeq(controllers, ",") {
			switch controller {
			case "":
				in.Unified = path
			case "memory":
				in.Memory = path
			case "cpu":
				in.CPU = path
			case "pids":
				in.Pids = path
			}
		}
	}
	return in, err
}
