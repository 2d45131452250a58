package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// eachOpen visits a process's descriptors, with what each links to. There are none if it is gone or not ours.
func (p Process) eachOpen(visit func(fd int, target string)) {
	_ = kernfile.EachNumbered(procPath(p.PID, "fd"), func(fd int, _ uint64) {
		if target, err := os.Readlink(procPath(p.PID, "fd/"+strconv.Itoa(fd))); err == nil {
			visit(fd, target)
		}
	})
}

// lock is a line such as "1: -> FLOCK ADVISORY WRITE 4242 08:01:131 0 EOF".
type lock struct {
	waits      bool
	flock      bool // those and record locks do not see each other
	pid        int
	file       string
	start, end int64
}

func parseLock(line string) (l lock, ok bool) {
	fields := strings.Fields(line)
	const tail = 7 // from the type on
	if len(fields) <= tail {
		return l, false
	}
	l.waits, fields = fields[1] == "->", fields[len(fields)-tail:]
	l.flock, l.pid, l.file = fields[0] == "FLOCK", int(kernfile.Number(fields[3])), fields[4]
	l.start, l.end = kernfile.Number(fields[5]), kernfile.Number(fields[6])
	if fields[6] == "EOF" {
		l.end = 1<<63 - 1
	}
	return l, true
}

func (l lock) blocks(waiter lock) bool {
	return l.file == waiter.file && l.flock == waiter.flock && l.start <= waiter.end && waiter.start <= l.end
}

// locks asks the descriptors, since /proc/locks names only who took a lock: after `flock 9` that has exited.
func (p Process) locks() (held []lock) {
	p.eachOpen(func(fd int, target string) {
		if !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "/dev/pts/") || target == "/dev/null" {
			return
		}
		info, _ := readProc(p.PID, "fdinfo/"+strconv.Itoa(fd))
		for line := range strings.Lines(info) {
			if rest, found := strings.CutPrefix(line, "lock:"); found {
				if l, ok := parseLock(rest); ok {
					held = append(held, l)
				}
			}
		}
	})
	return held
}

// HoldsLock reports whether the process has a lock from flock or fcntl, also an inherited one.
func (p Process) HoldsLock() bool { return len(p.locks()) > 0 && p.Alive() }

// LockWaits lists who waits for a lock that one of the given processes holds.
// While nobody on the machine waits, it reads one small file.
func LockWaits(holders []Process) (waits []LockWait) {
	text, _ := kernfile.Read("/proc/locks") // a sandbox's kernel may lack it
	var waiting []lock
	for line := range strings.Lines(text) {
		if l, ok := parseLock(line); ok && l.waits {
			waiting = append(waiting, l)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	for _, holder := range holders {
		held := holder.locks()
		for _, w := range waiting {
			if w.pid != holder.PID && slices.ContainsFunc(held, func(l lock) bool { return l.blocks(w) }) && holder.Alive() {
				waiter, _ := Find(w.pid)
				waits = append(waits, LockWait{Waiter: waiter, Holder: holder})
			}
		}
	}
	return waits
}

// HoldsIndexLock reports whether the process has git's index.lock open. git
// closes the file, and still holds the lock, while it runs a hook or an editor.
func (p Process) HoldsIndexLock() (holds bool) {
	p.eachOpen(func(_ int, target string) { holds = holds || strings.HasSuffix(target, "/index.lock") })
	return holds && p.Alive()
}
