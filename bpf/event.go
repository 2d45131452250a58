package bpf

import "time"

// MarkerName is the file name under which any program is reported as a
// [Marker]. Running one shows that a tracer is not blind.
const MarkerName = "tollrun-marker"

// Program is the reason why a process is reported.
type Program uint8

const (
	// Unknown is a process that was gone before the proc connector could read
	// its name. The eBPF tracer never reports one.
	Unknown Program = iota
	// Git is named git or git-NAME, or is a link to such a file.
	Git
	// Hook is `tollrun hook`.
	Hook
	// Marker is named MarkerName.
	Marker
	// Kill is named pkill or killall.
	Kill
)

// Process tells a process from later ones with the same pid.
type Process struct {
	PID int
	// Start is in clock ticks since boot, as in /proc/PID/stat.
	Start uint64
}

// An Event is the exec of a reported program, or the exit of its process.
type Event struct {
	// Time has a monotonic reading, so events keep their order when the clock is set.
	Time    time.Time
	Exit    bool
	Program Program
	Tree    Tree
	UID     int
	// Cgroup is the inode of the process's cgroup v2 directory. It is zero
	// with the proc connector.
	Cgroup uint64

	Process, Parent Process
	// Under is the nearest ancestor that ran git, or the process itself if it
	// did so before this exec. It is zero if there is none.
	Under Process
	// Branched is when a process that [Tracer.Mark] was called on forked this one,
	// or the ancestor of this one. For a harness that is when it started the shell
	// of a call. It is zero for a process that was marked itself.
	Branched time.Time

	// Path is the file name given to exec. It and the fields below are empty
	// for an exit.
	Path string
	// Argv is as the program sees it: a script's starts with the script, not
	// with its interpreter.
	Argv []string
	// ArgvCut says that arguments beyond 16 KiB were left out of Argv.
	ArgvCut bool
	// Dir is the working directory as the process sees it. It is empty if it
	// lies outside the process's root or more than 64 levels deep.
	Dir string
}
