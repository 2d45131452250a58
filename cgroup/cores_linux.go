package cgroup

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

// cores are the CPUs that a job is bound to, if any.
type cores struct {
	mu             sync.Mutex
	chosen, before unix.CPUSet
}

func listCPUs(set unix.CPUSet) (cpus []int) {
	for cpu, count := 0, set.Count(); len(cpus) < count; cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// choose takes the n CPUs that have the fewest jobs, of those that p may use.
func (c *cores) choose(m *common, p Process, n int) error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(p.PID, &allowed); errors.Is(err, unix.ESRCH) {
		return gone(p.PID)
	} else if err != nil {
		return fmt.Errorf("read the CPUs of process %d: %w", p.PID, err)
	}
	if allowed.Count() <= n {
		return nil
	}
	c.release(m)
	c.mu.Lock()
	defer c.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.before.Count() == 0 {
		c.before = allowed
	}
	cpus := listCPUs(allowed)
	slices.SortStableFunc(cpus, func(a, b int) int { return m.jobsPerCPU[a] - m.jobsPerCPU[b] })
	for _, cpu := range cpus[:n] {
		c.chosen.Set(cpu)
		m.jobsPerCPU[cpu]++
	}
	return nil
}

func (c *cores) release(m *common) {
	c.mu.Lock()
	defer c.mu.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, cpu := range listCPUs(c.chosen) {
		m.jobsPerCPU[cpu]--
	}
	c.chosen.Zero()
}

func (c *cores) apply(p Process) error {
	return c.change(p, func(had unix.CPUSet) (narrower unix.CPUSet) {
		for i := range had {
			narrower[i] = had[i] & c.chosen[i]
		}
		if narrower.Count() == 0 {
			return had // it has bound itself to other CPUs
		}
		return narrower
	})
}

func (c *cores) restore(p Process) {
	// A process that stays bound only runs on fewer CPUs.
	_ = c.change(p, func(had unix.CPUSet) unix.CPUSet {
		if had == c.chosen {
			return c.before
		}
		return had
	})
}

func (c *cores) change(p Process, to func(had unix.CPUSet) unix.CPUSet) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.chosen.Count() == 0 {
		return nil
	}
	for _, thread := range proc.Process(p).ThreadIDs() {
		var had unix.CPUSet
		err := unix.SchedGetaffinity(thread, &had)
		if set := to(had); err == nil && set != had {
			err = unix.SchedSetaffinity(thread, &set)
		}
		if err != nil && !errors.Is(err, unix.ESRCH) {
			return fmt.Errorf("bind process %d to CPUs: %w", p.PID, err)
		}
	}
	return nil
}
