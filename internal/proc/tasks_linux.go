package proc

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// Owner returns the user that the process runs as. A process that may not be
// traced, such as one that is setuid, shows as root's.
func (p Process) Owner() (uid int, ok bool) {
	var stat unix.Stat_t
	err := unix.Stat(procPath(p.PID, "stat"), &stat)
	return int(stat.Uid), err == nil
}

// CountTasks counts the threads of the whole machine, and the most that can be
// one user's: those that we cannot see, outside our container, may be theirs.
func CountTasks(uid int) (all, users int, ok bool) {
	total, _, _ := strings.Cut(readActivity(), " ")
	all = int(kernfile.Number(total))
	users = all
	err := listProcesses(func(e entry) {
		// The directory has a link for each thread, beside its own two.
		var stat unix.Stat_t
		if unix.Stat(procPath(e.pid, "task"), &stat) == nil && int(stat.Uid) != uid {
			users -= max(0, int(stat.Nlink)-2)
		}
	})
	return all, max(0, users), err == nil && all > 0
}
