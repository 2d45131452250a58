package cgroup

import (
	"context"
	"fmt"
	"syscall"

	"github.com/tollrun/tollrun/internal/proc"
)

// Process names one process of this boot, even after its pid is used again.
type Process struct {
	PID int
	// Start is when it started. On Linux that is in clock ticks since boot, as
	// in /proc/PID/stat; elsewhere, in microseconds since the epoch.
	Start uint64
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

func gone(pid int) error { return fmt.Errorf("process %d: %w", pid, ErrGone) }

func byAge(a, b Process) int { return proc.ByAge(proc.Process(a), proc.Process(b)) }

// FindProcess returns the process that has the pid now, which may be a zombie.
func FindProcess(pid int) (Process, error) {
	p, err := proc.Find(pid)
	return Process(p), err
}

// Alive reports whether the process still runs. A zombie does not.
func (p Process) Alive() bool { return proc.Process(p).Alive() }

// Signal signals the process, and never a later one with its pid. The error is
// [ErrGone] if it has ended.
func (p Process) Signal(sig syscall.Signal) error { return proc.Process(p).Signal(sig) }

// Wait returns nil once the process has ended. It needs no thread of its own.
func (p Process) Wait(ctx context.Context) error { return proc.Process(p).Wait(ctx) }

// Parent returns the process's parent. The error is [ErrGone] if either has
// ended, or if the parent is not visible from here.
func (p Process) Parent() (Process, error) {
	parent, err := proc.Process(p).Parent()
	return Process(parent), err
}

// Children lists the living children, oldest first.
func (p Process) Children() ([]Process, error) {
	found, err := proc.Process(p).Children()
	var children []Process
	for _, child := range found {
		children = append(children, Process(child))
	}
	return children, err
}

// Describe reads what the kernel knows of the process.
func (p Process) Describe() (Description, error) {
	d, err := proc.Process(p).Describe()
	return Description(d), err
}

// BootID differs after every reboot. It is empty if the system does not tell.
func BootID() string { return proc.BootID() }
