package bpf

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// maxArgv is MAX_ARGV of tracer.c.
const maxArgv = 16384

// connectorMark is what tracer.c keeps in the kernel.
type connectorMark struct {
	tree     Tree
	git      Process
	branched time.Time
	// exec is set for a process whose exit is to be reported.
	exec *Event
}

func (c *connector) apply(n notice) (event Event, reported bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pid := int(n.PID)
	mark, marked := c.marks[pid]

	switch {
	case n.What == netlink.PROC_EVENT_FORK && n.ChildThread == n.ChildPID:
		// A child that was marked by name since it was forked keeps that mark.
		if _, named := c.marks[int(n.ChildPID)]; marked && !named {
			if mark.branched.IsZero() {
				mark.branched = wallTime(unix.CLOCK_MONOTONIC, n.Timestamp)
			}
			c.marks[int(n.ChildPID)] = connectorMark{tree: mark.tree, git: mark.git, branched: mark.branched}
		}
	case n.What == netlink.PROC_EVENT_EXEC && (marked || c.hostWide):
		event, reported = inspect(pid)
		if !reported {
			break
		}
		event.Time, event.Tree, event.Under = wallTime(unix.CLOCK_MONOTONIC, n.Timestamp), mark.tree, mark.git
		event.Branched = mark.branched
		if event.Program == Git {
			mark.git = event.Process
		}
		if event.Program != Unknown {
			mark.exec = &Event{Program: event.Program, UID: event.UID, Process: event.Process, Parent: event.Parent, Under: mark.git}
			c.marks[pid] = mark
		}
	case n.What == netlink.PROC_EVENT_EXIT && marked && n.Thread == n.PID:
		// The first thread also exits when another one calls exec.
		if running(pid) {
			break
		}
		delete(c.marks, pid)
		reported = mark.exec != nil
		if reported {
			event = *mark.exec
			event.Time, event.Tree, event.Exit = wallTime(unix.CLOCK_MONOTONIC, n.Timestamp), mark.tree, true
		}
	}
	return event, reported
}

// inspect reads from /proc what tracer.c reads at the exec itself.
func inspect(pid int) (event Event, reported bool) {
	dir := fmt.Sprintf("/proc/%d/", pid)
	cmdline, _ := os.ReadFile(dir + "cmdline")
	file, _ := os.Readlink(dir + "exe")
	stat, err := readStat(pid)
	event.Process.PID = pid
	if err != nil || len(cmdline) == 0 {
		return event, true
	}

	event.ArgvCut = len(cmdline) > maxArgv
	event.Argv = terminated(string(cmdline[:min(len(cmdline), maxArgv)]))
	event.Path = file
	// The process's name is the start of the name that was given to exec. For
	// a script that file follows the interpreter and its one option.
	for i, word := range event.Argv[:min(len(event.Argv), 3)] {
		if name := filepath.Base(word); name[:min(len(name), 15)] == stat.Comm {
			event.Path, event.Argv = word, event.Argv[i:]
			break
		}
	}
	event.Program = programNamed(stat.Comm)
	if event.Program == Unknown {
		event.Program = programNamed(filepath.Base(file))
	}
	if event.Program == Unknown || event.Program == Hook && (len(event.Argv) < 2 || event.Argv[1] != "hook") {
		return event, false
	}

	var owner unix.Stat_t
	if unix.Stat(dir, &owner) != nil {
		return Event{Process: Process{PID: pid}}, true
	}
	parent, _ := readStat(stat.PPID)
	event.UID = int(owner.Uid)
	event.Process.Start = stat.Starttime
	event.Parent = Process{stat.PPID, parent.Starttime}
	event.Dir, _ = os.Readlink(dir + "cwd")
	return event, true
}

// programNamed is program_named of tracer.c.
func programNamed(name string) Program {
	switch {
	case name == "git" || strings.HasPrefix(name, "git-"):
		return Git
	case name == "tollrun":
		return Hook
	case name == MarkerName:
		return Marker
	case name == "pkill" || name == "killall":
		return Kill
	}
	return Unknown
}

func readStat(pid int) (procfs.ProcStat, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return procfs.ProcStat{}, err
	}
	return process.Stat()
}

func running(pid int) bool {
	stat, err := readStat(pid)
	return err == nil && stat.State != "Z" && stat.State != "X"
}

// overflowed counts a loss of unknown size, forks and exits among it.
func (c *connector) overflowed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.losses.Events++
	c.losses.Marks++
}

// forgetExited removes the marks whose exits an overflow swallowed.
func (c *connector) forgetExited() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.marks, func(pid int, _ connectorMark) bool { return !running(pid) })
}

func (c *connector) Mark(pid int, tree Tree) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	mark := c.marks[pid]
	mark.tree, mark.branched = tree, time.Time{}
	c.marks[pid] = mark
	if tree == 0 {
		delete(c.marks, pid)
	}
	return nil
}

func (c *connector) TreeOf(pid int) Tree {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.marks[pid].tree
}

func (c *connector) Trees() (map[Tree]bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	trees := map[Tree]bool{}
	for _, mark := range c.marks {
		trees[mark.tree] = true
	}
	delete(trees, 0)
	return trees, nil
}
