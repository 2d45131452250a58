// Package proc tells what the kernel knows of processes, and keeps a [Table] of
// them that is cheap to bring up to date.
package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// ErrGone means that a process has ended.
var ErrGone = errors.New("it no longer exists")

// Process names one process of this boot, even after its pid is used again.
type Process struct {
	PID int
	// Start is when it started. On Linux that is in clock ticks since boot, as
	// in /proc/PID/stat; elsewhere, in microseconds since the epoch.
	Start uint64
}

// Status is one row of the process table.
type Status struct {
	Process
	Parent, Group, Session int
	Name                   string
	Threads                int  // 1 where the system does not list them
	Ended                  bool // a zombie
	Stopped                bool // by a signal or a debugger; a frozen cgroup does not show here
}

// Description is what the kernel says about a process.
type Description struct {
	Argv      []string
	Name      string
	UID       int    // the real user
	Group     int    // the process group
	Cgroup    string // its v2 path, or its v1 memory path where there is no v2
	InnerPID  int    // its pid in its own namespace
	Container string // empty on the host, in our own container and in a mere sandbox
}

// maxDepth bounds a climb through parents, which are not read at one instant.
const maxDepth = 1 << 12

func gone(pid int) error { return fmt.Errorf("process %d: %w", pid, ErrGone) }

// Find returns the process that has the pid now, which may be a zombie.
func Find(pid int) (Process, error) {
	s, err := readStatus(pid)
	return s.Process, err
}

// FindStatus is [Find] and [Process.Status] in one read.
func FindStatus(pid int) (Status, error) { return readStatus(pid) }

// Status reads the process's row afresh. The error is [ErrGone] once it is reaped.
func (p Process) Status() (Status, error) {
	s, err := readStatus(p.PID)
	if err == nil && s.Process != p {
		return Status{}, gone(p.PID)
	}
	return s, err
}

// Alive reports whether the process still runs. A zombie does not.
func (p Process) Alive() bool {
	s, err := p.Status()
	return err == nil && !s.Ended
}

// Signal signals the process, and never a later one with its pid. The error is
// [ErrGone] if it has ended.
func (p Process) Signal(sig syscall.Signal) error {
	if p.PID <= 0 {
		return gone(p.PID)
	}
	// On Linux the handle is a pidfd, so a check made after taking it holds.
	handle, err := os.FindProcess(p.PID)
	if err != nil {
		return fmt.Errorf("find process %d: %w", p.PID, err)
	}
	defer handle.Release() //nolint:errcheck // only closes the pidfd
	if !p.Alive() {
		return gone(p.PID)
	}
	switch err := handle.Signal(sig); {
	case errors.Is(err, os.ErrProcessDone):
		return gone(p.PID)
	case err != nil:
		return fmt.Errorf("signal process %d: %w", p.PID, err)
	}
	return nil
}

// Parent returns the process's parent. The error is [ErrGone] if either has
// ended, or if the parent is not visible from here.
func (p Process) Parent() (Process, error) {
	for {
		s, err := p.Status()
		if err != nil {
			return Process{}, err
		}
		parent, err := Find(s.Parent)
		// If the parent ended meanwhile, p has a new one.
		if again, _ := p.Status(); again.Parent == s.Parent {
			return parent, err
		}
	}
}

// Ancestors lists the parent, its parent and so on, without pid 1.
func (p Process) Ancestors() []Process {
	var found []Process
	for s, err := p.Status(); err == nil && s.Parent > 1 && len(found) < maxDepth; {
		child := s
		if s, err = readStatus(child.Parent); err == nil && s.Start <= child.Start {
			found = append(found, s.Process)
		} else if s, err = child.Status(); s.Parent == child.Parent {
			break // the parent is hidden from us; had it ended, there would be a new one
		}
	}
	return found
}

// Children lists the living children, oldest first.
func (p Process) Children() ([]Process, error) {
	rows, err := readChildren(p.PID)
	if _, changed := p.Status(); cmp.Or(changed, err) != nil {
		return nil, cmp.Or(changed, err)
	}
	var children []Process
	for _, s := range rows {
		if s.Parent == p.PID && !s.Ended {
			children = append(children, s.Process)
		}
	}
	slices.SortFunc(children, ByAge)
	return slices.Compact(children), nil
}

// Describe reads what the kernel knows of the process.
func (p Process) Describe() (Description, error) {
	d, err := describe(p.PID)
	s, changed := p.Status()
	if err := cmp.Or(changed, err); err != nil {
		return Description{}, err
	}
	d.Name, d.Group = s.Name, s.Group
	return d, nil
}

// Argv returns the command line, or nil if the process is gone or hides it.
func (p Process) Argv() []string {
	if argv := readArgv(p.PID); p.Alive() {
		return argv
	}
	return nil
}

// Dir returns the working directory, or "" if the process is gone or hides it.
func (p Process) Dir() string {
	if dir := readDir(p.PID); p.Alive() {
		return dir
	}
	return ""
}

// HasVariable returns the index of the first of the NAME=VALUE entries that the
// process was started with, or -1. Nothing else of its environment is kept.
func (p Process) HasVariable(entries []string) int {
	if len(entries) == 0 {
		return -1
	}
	environ := readEnviron(p.PID)
	index := slices.IndexFunc(entries, func(entry string) bool { return entry != "" && slices.Contains(environ, entry) })
	if index < 0 || !p.Alive() {
		return -1
	}
	return index
}

// OverwroteEnvironment is true for a process that has put its title in the place of its
// variables, as Redis and nginx do. It is false for one that was started with none.
func (p Process) OverwroteEnvironment() bool {
	environ := readEnviron(p.PID)
	return len(environ) > 0 && !strings.Contains(strings.Join(environ, ""), "=") && p.Alive()
}

// IgnoresHangup reports whether the process ignores SIGHUP, as under nohup.
func (p Process) IgnoresHangup() bool {
	const hangup = 1 // the first bit
	return readIgnoredSignals(p.PID)&hangup != 0 && p.Alive()
}

// Memory returns the process's own anonymous and shared-memory pages in bytes,
// or 0 if it is gone. On macOS it is the footprint, on a BSD the resident size.
func (p Process) Memory() int64 {
	if memory := readMemory(p.PID); p.Alive() {
		return memory
	}
	return 0
}

// BootID differs after every reboot. It is empty if the system does not tell.
func BootID() string { return bootID() }

var bootID = sync.OnceValue(readBootID)

// ByAge orders processes oldest first.
func ByAge(a, b Process) int {
	return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.PID, b.PID))
}
