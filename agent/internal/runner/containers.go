//go:build unix

package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/agent/internal/containers"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file makes jobs of the containers that sessions start.

// Engines lists the sockets of the container engines that are followed now.
func (r *Runner) Engines() []string { return r.engines.Following() }

// callOf finds the call that a process is part of. A helper is none: it may be a terminal of the user's.
func (r *Runner) callOf(p proc.Process) containers.Owner {
	line, sessions := append([]proc.Process{p}, p.Ancestors()...), r.watchlist().Sessions
	var young containers.Owner
	for i := 1; i < len(line) && young.Session == ""; i++ {
		for _, s := range sessions {
			// A call is no job yet in its first moments.
			shell, began := line[i-1], time.Now().Add(-line[i-1].Age())
			if s.Process == line[i] && slices.ContainsFunc(s.Calls, func(c scheduler.WatchedCall) bool { return !c.Placed && c.Covers(began) }) {
				young = containers.Owner{Session: s.ID, Call: shell}
			}
		}
	}
	placed, _ := r.Holder(young.Call)
	id, kind := r.Holder(p)
	switch t := r.tree(id); {
	case t == nil && placed == "":
		return young
	case t == nil, kind == protocol.Helper, t.record.Session == "":
		return containers.Owner{}
	default:
		return containers.Owner{Session: t.record.Session, Call: t.record.Run.Main}
	}
}

func (r *Runner) containerFound(run containers.Run, owner containers.Owner) {
	// Its size is learned by its call's job, which may be a moment behind.
	for start := time.Now(); owner.Call.Alive() && time.Since(start) < placingTime; time.Sleep(urgentSample) {
		if id, _ := r.Holder(owner.Call); id != "" {
			break
		}
	}
	event := scheduler.ContainerFound{Session: owner.Session, Call: owner.Call, Tree: saveRun(run), Detached: run.Detached}
	event.Facts.Describe(fmt.Sprintf("container %s (%s)", run.Name, run.Image), "", nil)
	event.Facts.Ports = run.Ports
	r.Loop.Post(event)
}

func saveRun(run containers.Run) string {
	text, _ := json.Marshal(run) // it has only strings and numbers
	return string(text)
}

// findTree finds the tree of a job that has one already: a container, or one of the last daemon's.
func (r *Runner) findTree(record *job.Record) (cgroup.Tree, error) {
	if record.Kind != protocol.Container {
		return r.Host.Recover(record.Run.Tree)
	}
	var run containers.Run
	if err := json.Unmarshal([]byte(record.Run.Tree), &run); err != nil {
		return nil, fmt.Errorf("its container's record is damaged: %w", err)
	}
	return &containerTree{runner: r, container: r.engines.Track(run)}, nil
}

// containerClient is the job that a container works for, while that runs.
func (t *tree) containerClient() []string {
	if client := t.runner.tree(t.record.Run.Client); client != nil && !client.mainEnded.Load() {
		return []string{client.id}
	}
	return nil
}

// A containerTree is a container in the place of a job's tree. It has no members
// that we could move, freeze or signal: it is measured, and its engine stops it.
type containerTree struct {
	runner    *Runner
	container *containers.Container
	killing   atomic.Bool
	complain  sync.Once
	cpu       atomic.Int64 // the last reading, which outlasts the cgroup
}

func (c *containerTree) activity() scheduler.Activity {
	return scheduler.Activity{Ports: c.container.Run().Ports, Connected: c.container.InUse()}
}

func (c *containerTree) Save() string { return saveRun(c.container.Run()) }

func (c *containerTree) Usage() (cgroup.Usage, error) {
	usage := c.container.Usage()
	c.cpu.Store(max(c.cpu.Load(), int64(usage.CPU)))
	return cgroup.Usage{Memory: usage.Memory, Swapped: usage.Swapped, CPU: time.Duration(c.cpu.Load())}, nil
}

func (c *containerTree) Signal(signal syscall.Signal) error {
	if signal == syscall.SIGTERM {
		go c.stop(time.Duration(c.runner.Settings.Current().Jobs.Grace))
	}
	return nil
}

func (c *containerTree) Kill() error {
	if !c.killing.Swap(true) {
		go func() {
			defer c.killing.Store(false)
			c.stop(0)
		}()
	}
	return nil
}

func (c *containerTree) stop(grace time.Duration) {
	if err := c.container.Stop(grace); err != nil {
		c.complain.Do(func() { c.runner.warn("stop a container", err) }) // it is tried every second
	}
}

func (c *containerTree) Wait(ctx context.Context) error {
	select {
	case <-c.container.Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (*containerTree) Kind() cgroup.Kind                  { return "engine" }
func (*containerTree) Limited() bool                      { return false }
func (*containerTree) Missing() error                     { return nil }
func (*containerTree) Members() ([]cgroup.Process, error) { return nil, nil }
func (*containerTree) Contains(cgroup.Process) bool       { return false }
func (*containerTree) Add(cgroup.Process) error           { return errors.ErrUnsupported }
func (*containerTree) HandBack(cgroup.Process) error      { return errors.ErrUnsupported }
func (*containerTree) OOM() <-chan struct{}               { return nil }
func (*containerTree) HoldsLease() bool                   { return false }
func (*containerTree) SetLease(int64, bool) error         { return nil }
func (*containerTree) AtLease() <-chan struct{}           { return nil }
func (*containerTree) Freeze() error                      { return errors.ErrUnsupported }
func (*containerTree) Thaw() error                        { return nil }
func (*containerTree) PageOut(bool)                       {}
func (*containerTree) SetCores(int) error                 { return nil }
func (*containerTree) Remove() error                      { return nil }
