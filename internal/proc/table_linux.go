package proc

import (
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// listProcesses reads no file of any process. The kernel makes a new inode for
// /proc/PID when the pid is used again, so the directory alone tells what is new.
func listProcesses(visit func(entry)) error {
	return kernfile.EachNumbered("/proc", func(pid int, inode uint64) { visit(entry{pid: pid, id: inode}) })
}

// LXCFS mounts an imitation over the file.
var loadIsTheKernels = sync.OnceValue(func() bool {
	var info unix.Statfs_t
	return unix.Statfs("/proc/loadavg", &info) == nil && info.Type == unix.PROC_SUPER_MAGIC
})

// readActivity returns the number of tasks and the last pid that was given out,
// or "" if they cannot be trusted: gVisor writes zeros.
func readActivity() string {
	load, err := kernfile.Read("/proc/loadavg")
	_, activity, _ := strings.Cut(load, "/")
	if err != nil || strings.HasSuffix(activity, " 0\n") || !loadIsTheKernels() {
		return ""
	}
	return activity
}
