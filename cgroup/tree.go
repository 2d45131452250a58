// Package cgroup contains process trees: it puts a command and all that it
// starts under one memory limit, and can list, stop and account for them until
// they are verified gone.
//
// A [Host] picks the strongest means that works: cgroup v2, the v1 memory
// controller of a hybrid host, or a process group. Each [Tree] says which it
// got. A tree stays under limits at least as tight as the ones it started in,
// and the package changes no limit of a cgroup that it did not create.
package cgroup

import (
	"context"
	"syscall"
	"time"
)

// Kind names a means of containment.
type Kind string

// The kinds of containment, strongest first.
const (
	V2           Kind = "cgroup2"
	Hybrid       Kind = "hybrid"
	ProcessGroup Kind = "process-group"
)

// OOM tells whose limit made the kernel kill a member of a tree.
type OOM int

// The causes of a kill for memory.
const (
	NoOOM        OOM = iota
	OwnLimit         // Spec.Memory
	PoolLimit        // the limit on all jobs together
	CallerLimit      // a limit that the caller was already under, such as its container's
	MachineLimit     // the machine itself ran out
)

// Usage is what a tree has consumed.
type Usage struct {
	Anon int64 // anonymous and shared memory now, in bytes
	Peak int64 // the most memory at one time; where the kernel counts it, page cache is included
	CPU  time.Duration
	OOM  OOM
}

// Spec describes a tree to contain.
type Spec struct {
	// ID is unique among the jobs of one host name: letters, digits, "-" and "_".
	ID string
	// Main is the root of the tree. Unless Running or InPlace is set, it is
	// held: it starts nothing until Contain has returned.
	Main Process
	// Caller is Main's parent, which stays outside. A process group claims the
	// orphans that Caller reaps. It is zero when adopting.
	Caller Process
	// Memory is the limit in bytes, or 0 for none.
	Memory int64
	// Running sweeps in the descendants that Main already has.
	Running bool
	// InPlace moves nothing and tracks the tree by ancestry.
	InPlace bool
}

// Tree is a contained process tree. Its methods are safe for concurrent use.
// A tree whose cgroup was removed by someone else, as a container runtime does,
// is empty.
type Tree interface {
	Kind() Kind
	// Limited reports whether the kernel enforces Spec.Memory.
	Limited() bool
	// Missing says why the tree has no cgroup or no memory limit, if so.
	Missing() error
	// Save returns what [Host.Recover] needs to find the tree again.
	Save() string

	// Members lists the living processes, oldest first.
	Members() ([]Process, error)
	Contains(Process) bool
	// Signal sends a signal to every member.
	Signal(syscall.Signal) error
	// Kill ends every member, also those that are forked meanwhile.
	Kill() error
	Usage() (Usage, error)
	// OOM is closed once the kernel has killed a member for memory. The v1
	// controller kills only that one: call Kill for the rest.
	OOM() <-chan struct{}
	// Wait returns nil once the tree is verified empty.
	Wait(context.Context) error
	// HandBack lets a member and its descendants leave the tree, for the
	// limits that the tree started under.
	HandBack(Process) error
	// Remove frees an empty tree. Usage then keeps its last reading.
	Remove() error
}
