package cgroup

import (
	"context"
	"fmt"
	"sync"

	"github.com/tollrun/tollrun/internal/proc"
)

// Job is a [Tree] for a caller that samples it. Every Tree of this package is one.
type Job interface {
	Tree
	// Sample measures the job as of the last [Host.Snapshot]. It reads only the
	// job's own cgroup and processes, and next to nothing while they sleep.
	Sample() (Sample, error)
	// Add takes a running process and its descendants into the job.
	Add(Process) error
	// WaitEmpty is Wait without a timer. It leaves it to Sample to notice a
	// process that joins or leaves the job while the oldest member runs.
	WaitEmpty(context.Context) error
	// Freeze pauses every member: with the freezer in a v2 cgroup, else with
	// SIGSTOP. Kill works on a frozen job, and a signal that asks it to end thaws it.
	Freeze() error
	// Thaw undoes Freeze, also that of the host which saved a recovered job.
	// It does nothing to a job that is not frozen.
	Thaw() error
}

// JobOptions are what [Host.ContainJob] adds to a [Spec].
type JobOptions struct {
	// Beside is the job that Main is in now. Main and its descendants leave it,
	// for a job next to it with the same origin. Otherwise jobs nest.
	Beside Job
	// Spare names processes that are never moved, claimed or signalled, nor are
	// their descendants. A job with a cgroup asks when it takes in running
	// processes. One without asks about every member at every Sample, so Spare
	// should be quick, and it must not call the job. It is not saved.
	Spare func(Process) bool
	// MaxProcesses limits processes and threads together; 0 is no limit. Without
	// a pids controller, the caller ends a job whose Sample says that it was hit.
	MaxProcesses int
	// OOMScoreAdj is the least oom_score_adj of a member; 0 changes nothing.
	OOMScoreAdj int
}

// Sample is what a job uses at one time.
type Sample struct {
	Usage
	Shmem int64 // the part of Anon that is in tmpfs
	Tasks int   // processes and threads
	// HitProcessLimit stays set once the job has reached its MaxProcesses.
	HitProcessLimit bool
}

// tree is what both kinds of job offer to the rest of this package.
type tree interface {
	Job
	base() *jobBase
	// forget stops counting a process and its descendants, which another job has taken.
	forget(Process)
}

// jobBase is what both kinds of job are built on.
type jobBase struct {
	machine    *machine
	spare      func(Process) bool // may be nil
	settings   settings
	departures departures
	stopper    stopper
	cores      cores
}

func (b *jobBase) base() *jobBase { return b }

func (b *jobBase) spares(p Process) bool { return b.spare != nil && b.spare(p) }

// machine is what the jobs of one host share.
type machine struct {
	table proc.Table

	mu         sync.Mutex
	snapshot   proc.Mark   // how far Snapshot has reported
	jobsPerCPU map[int]int // counts only the jobs that SetCores has bound
}

// family lists the living among roots and their descendants, parents first,
// without those that spare names and their descendants. Spare may be nil.
func (m *machine) family(spare func(Process) bool, roots ...Process) ([]Process, error) {
	if _, err := m.table.Refresh(); err != nil {
		return nil, err
	}
	var from []proc.Process
	for _, p := range roots {
		from = append(from, proc.Process(p))
	}
	rows := m.table.Family(from...)
	spared := make(map[proc.Process]bool)
	for _, s := range rows {
		if spare != nil && !spared[s.Process] && spare(Process(s.Process)) {
			for _, beneath := range m.table.Family(s.Process) {
				spared[beneath.Process] = true
			}
		}
	}
	var found []Process
	for _, s := range rows {
		if !spared[s.Process] {
			found = append(found, Process(s.Process))
		}
	}
	return found, nil
}

// DefaultMaxProcesses is half of the tightest limit on tasks that the caller is
// under: the kernel's, its RLIMIT_NPROC, and pids.max of its cgroups.
func DefaultMaxProcesses(caller Process) int { return int(taskLimit(caller) / 2) }

// SetCores binds a job to n CPUs, so that programs which count them start n
// workers. No member gets a CPU that it did not have, and the jobs of one host
// get different ones as far as there are any. It does nothing except on Linux.
func SetCores(job Job, n int) error {
	t, ok := job.(tree)
	if !ok || n < 1 {
		return fmt.Errorf("set %d cores: it takes at least 1, and a job of this package", n)
	}
	members, err := job.Members()
	if len(members) == 0 {
		return err
	}
	b := t.base()
	if err := b.cores.choose(b.machine, members[0], n); err != nil {
		return err
	}
	_, err = chase(inheritRounds, job.Members, b.cores.apply)
	return err
}
