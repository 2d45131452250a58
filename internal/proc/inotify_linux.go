package proc

import (
	"errors"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// Inotify counts what a process has of the two things that the kernel rations to each user.
func (p Process) Inotify() (instances, watches int) {
	// There are none if the process is gone or not ours.
	_ = kernfile.EachNumbered(procPath(p.PID, "fd"), func(fd int, _ uint64) {
		if target, _ := os.Readlink(procPath(p.PID, "fd/"+strconv.Itoa(fd))); target == "anon_inode:inotify" {
			info, _ := os.ReadFile(procPath(p.PID, "fdinfo/"+strconv.Itoa(fd)))
			instances, watches = instances+1, watches+strings.Count(string(info), "inotify wd:")
		}
	})
	return instances, watches
}

// InotifyShortage tries what a file watcher does. It returns "instances" or "watches" if this user has none left.
func InotifyShortage() string {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC)
	if errors.Is(err, unix.EMFILE) {
		return "instances"
	} else if err != nil {
		return ""
	}
	defer unix.Close(fd)
	if _, err := unix.InotifyAddWatch(fd, "/", unix.IN_DELETE_SELF); errors.Is(err, unix.ENOSPC) {
		return "watches"
	}
	return ""
}
