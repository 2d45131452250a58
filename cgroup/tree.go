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

// OOM tells who killed a member of a tree for memory: the kernel at some limit, or systemd-oomd.
type OOM int

// The causes of a kill for memory.
const (
	NoOOM        OOM = iota
	OwnLimit         // Spec.Memory
	PoolLimit        // the limit on all jobs together
	CallerLimit      // a limit that the caller was already under, such as its container's
	MachineLimit     // the machine itself ran out
	SystemdOOMD      // systemd-oomd chose the tree
)

// Usage is what a tree uses now, and has used in all. Sizes are in bytes.
type Usage struct {
	// Memory is the resident anonymous and shared memory. Page cache is not in it.
	Memory int64
	// Shmem is the part of Memory that is in tmpfs, and so outlasts the tree.
	Shmem   int64
	Swapped int64
	// Peak is the most memory at one time. Where the kernel counts it, page cache is included.
	Peak int64
	CPU  time.Duration
	// CPUWait is for how long its threads were ready to run but had no CPU.
	CPUWait time.Duration
	// Stalled is for how long it could do nothing but wait for memory, as the kernel makes it do past a lease.
	Stalled time.Duration
	Tasks   int // processes and threads
	// HitProcessLimit stays set once the tree has reached Spec.MaxProcesses.
	HitProcessLimit bool
	// OOM is the cause of the first kill for memory, and Kills rises with each.
	OOM   OOM
	Kills int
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
	// Memory is a hard limit in bytes, or 0 for none. A tree that has one gets no swap.
	Memory int64
	// Running sweeps in the descendants that Main already has.
	Running bool
	// InPlace moves nothing and tracks the tree by ancestry.
	InPlace bool
	// Beside is the tree that Main is in now. Main and its descendants leave it,
	// for a tree next to it with the same origin. Otherwise trees nest, and a
	// Main that leads a session also takes the orphans in that session.
	Beside Tree
	// Spare names processes that are never moved, claimed or signalled, nor are
	// their descendants. A tree with a cgroup asks when it takes in running
	// processes. One without asks about every member at every Usage, so Spare
	// should be quick, and it must not call the tree. It is not saved.
	Spare func(Process) bool
	// MaxProcesses limits processes and threads together; 0 is no limit. Without
	// a pids controller, the caller ends a tree whose Usage says that it was hit.
	MaxProcesses int
	// OOMScoreAdj is the least oom_score_adj of a member; 0 changes nothing.
	OOMScoreAdj int
}

// Tree is a contained process tree. Its methods are safe for concurrent use.
// A tree whose cgroup was removed by someone else, as a container runtime does,
// is empty.
//
// A freeze and a lease end if this process dies, and lapse while it is stopped for long.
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
	// Add takes a running process and its descendants into the tree.
	Add(Process) error
	// HandBack lets a member and its descendants leave the tree, for the
	// limits that the tree started under.
	HandBack(Process) error

	// Usage reads next to nothing while the members sleep.
	Usage() (Usage, error)
	// OOM is closed once a member has been killed for memory. The others
	// may live on: call Kill to end them.
	OOM() <-chan struct{}

	// HoldsLease reports whether the kernel can hold the tree at a lease. Only cgroup v2 can.
	HoldsLease() bool
	// SetLease has the kernel slow the tree to a crawl a little past that
	// Usage.Memory; 0 ends it. It kills nothing, and page cache does not count.
	// The kernel would rather swap a tree out than slow it, which noSwap forbids.
	SetLease(bytes int64, noSwap bool) error
	// AtLease has a value whenever the tree has reached its lease. Answer with
	// SetLease or Freeze: a second later it may grow freely. It is nil unless HoldsLease.
	AtLease() <-chan struct{}

	// Freeze stops every member: with the freezer in a v2 cgroup, else with
	// SIGSTOP. Kill works on a frozen tree, and a signal that asks it to end thaws it.
	Freeze() error
	// Thaw undoes Freeze, also that of the host which saved a recovered tree.
	Thaw() error
	// PageOut starts or stops moving a frozen tree to swap. A thaw stops it too.
	// Without a memory controller, the kernel does that when it needs the room.
	PageOut(on bool)
	// SetCores binds the tree to n CPUs, so that programs which count them start n
	// workers; 0 undoes that. No member gets a CPU that it did not have, and the trees
	// of one host get different ones as far as there are any. It does nothing except on Linux.
	SetCores(n int) error

	// Signal sends a signal to every member.
	Signal(syscall.Signal) error
	// Kill ends every member, also those that are forked meanwhile.
	Kill() error
	// Wait returns nil once the tree is verified empty. It sets no timer: a process
	// that joins or leaves while the oldest member runs is noticed by Usage.
	Wait(context.Context) error
	// Remove frees an empty tree. Usage then keeps its last reading.
	Remove() error
}
