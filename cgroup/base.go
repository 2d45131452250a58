package cgroup

import (
	"fmt"
	"sync"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

// tree is what both kinds of job offer to the rest of this package.
type tree interface {
	Tree
	base() *jobBase
	// forget stops counting a process and its descendants, which another job has taken.
	forget(Process)
}

// jobBase is what both kinds of job are built on.
type jobBase struct {
	common     *common
	spare      func(Process) bool // may be nil
	settings   settings
	departures departures
	stopper    stopper
	cores      cores
}

func (b *jobBase) join(c *common) { b.common, b.stopper.deadman = c, &c.deadman }

func (b *jobBase) base() *jobBase { return b }

func (b *jobBase) spares(p Process) bool { return b.spare != nil && b.spare(p) }

// common is what the trees of one host share.
type common struct {
	table   proc.Table
	deadman deadman

	mu         sync.Mutex
	refreshed  time.Time   // by refreshTable
	jobsPerCPU map[int]int // counts only the jobs that SetCores has bound
}

// refreshTable lets trees that are measured one after another share a listing.
func (m *common) refreshTable() error {
	const fresh = 10 * time.Millisecond
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.refreshed) < fresh {
		return nil
	}
	_, err := m.table.Refresh()
	m.refreshed = time.Now()
	return err
}

// family lists the living among roots and their descendants, parents first,
// without those that spare names and their descendants. Spare may be nil.
func (m *common) family(spare func(Process) bool, roots ...Process) ([]Process, error) {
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

func setCores(t tree, n int) error {
	if n < 0 {
		return fmt.Errorf("the number of cores, %d, is negative", n)
	}
	members, err := t.Members()
	if len(members) == 0 {
		return err
	}
	b := t.base()
	if n == 0 {
		_, err = chase(inheritRounds, t.Members, func(p Process) error {
			b.cores.restore(p)
			return nil
		})
		b.cores.release(b.common)
		return err
	}
	if err := b.cores.choose(b.common, members[0], n); err != nil {
		return err
	}
	_, err = chase(inheritRounds, t.Members, b.cores.apply)
	return err
}
