//go:build unix

package runner

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// settleTime lets helpers that exit with their parent do so, before they count as leftovers.
	settleTime = 100 * time.Millisecond
	retryPause = time.Second
)

// supervise sees a started tree through to its removal, unless the daemon exits first.
func (t *tree) supervise(orders []scheduler.Effect) {
	ctx, cancel := context.WithCancel(t.runner.ctx)
	defer cancel()
	if t.gitDir != nil {
		defer t.gitDir.Close()
	}
	defer t.freeze(false)

	mainEnded, oom := t.when(ctx, t.record.Run.Main.Wait), t.cgroup.OOM()
	var empty <-chan struct{}
	var settled, kill <-chan time.Time
	// A main process that is handed back outlives its tree, so a job that nobody waits for, or that is stopped, ends without it.
	awaitEmpty := sync.OnceFunc(func() { empty = t.when(ctx, t.cgroup.Wait) })
	if t.record.Run.Leftover {
		awaitEmpty()
	}
	for {
		for _, order := range orders {
			switch order := order.(type) {
			case scheduler.StopTree:
				if kill == nil || order.Grace == 0 {
					t.terminate(order.Grace)
					kill = time.After(cmp.Or(order.Grace, retryPause))
					awaitEmpty()
				}
			case scheduler.DropTree: // the job ended while its tree was made
				if !t.record.Life.Unwrapped && t.record.Kind != protocol.Adopted {
					t.running.Store(false)
					t.discard()
					return
				}
				t.terminate(0)
			default:
				t.obey(order)
			}
		}
		orders = nil

		select {
		case <-ctx.Done():
			return
		case <-t.orders.Ready():
			orders = t.orders.Take()
		case <-mainEnded:
			mainEnded, settled = nil, time.After(settleTime)
			awaitEmpty()
			t.mainEnded.Store(true)
			t.post(scheduler.MainEnded{ID: t.id, Frozen: t.frozeMain.Load()})
		case <-settled:
			if left := len(t.handBackShared(true)); left > 0 {
				t.reportLimitHit() // they may be dying of a kill whose event has not come yet
				t.post(scheduler.TreeChanged{ID: t.id, Tree: t.cgroup.Save(), Leftovers: left})
			}
		case <-t.cgroup.AtLease():
			t.runner.sampler.sampleSoon(t)
		case <-oom:
			oom = nil
			t.reportLimitHit()
		case <-kill:
			t.runner.warn("kill job "+t.id, t.cgroup.Kill())
			kill = time.After(retryPause)
		case <-empty:
			// A process that its call left may be on its way in.
			orders = t.orders.Take()
			if len(orders) == 0 && t.reap() {
				return
			}
			empty = t.when(ctx, t.cgroup.Wait)
		}
	}
}

func (t *tree) obey(order scheduler.Effect) {
	switch order := order.(type) {
	case scheduler.FreezeTree:
		t.freeze(order.Frozen)
	case scheduler.LimitCores:
		t.runner.warn("limit the cores of job "+t.id, t.cgroup.SetCores(order.Cores))
	case scheduler.SetLease:
		t.lease.Store(order.Bytes)
		t.runner.warn("set the lease of job "+t.id, t.cgroup.SetLease(order.Bytes, order.NoSwap))
		t.runner.unleased.release(t.record.Run.Main)
	case scheduler.PageOutTree:
		t.cgroup.PageOut(order.On)
	case scheduler.StopAllBut:
		t.stopAllBut(order)
	case scheduler.StopBranch:
		t.stopBranch(order)
	case scheduler.AddToTree:
		t.runner.sweeping.Lock()
		err := t.cgroup.Add(cgroup.Process(order.Process))
		t.runner.sweeping.Unlock()
		t.runner.warn("add a process to job "+t.id, err)
		t.post(scheduler.TreeChanged{ID: t.id, Tree: t.cgroup.Save()})
	}
}

func (t *tree) freeze(frozen bool) {
	switch {
	case t.frozen.Swap(frozen) == frozen:
	case frozen:
		t.runner.unleased.release(t.record.Run.Main) // a freeze by signal would take that stop for someone else's
		t.handBackShared(false)
		t.runner.warn("freeze job "+t.id, t.cgroup.Freeze())
		t.frozeMain.Store(t.record.Run.Main.Alive())
		t.frozeAny.Store(len(t.members()) > 0)
		t.runner.sampler.sampleSoon(t) // it may hold a lock
	default:
		t.frozeMain.Store(false)
		t.frozeAny.Store(false)
		t.runner.warn("thaw job "+t.id, t.cgroup.Thaw())
		t.runner.sampler.reschedule()
	}
}

// mayFreeze is false for a wrapper's job that has only signals: the next daemon could not tell its freeze from a Ctrl-Z.
func (t *tree) mayFreeze() bool { return t.record.Life.Unwrapped || t.cgroup.Kind() == cgroup.V2 }

// when returns a channel that is closed once wait has succeeded.
func (t *tree) when(ctx context.Context, wait func(context.Context) error) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		for first := true; ctx.Err() == nil; first = false {
			err := wait(ctx)
			if err == nil {
				close(done)
				return
			}
			if first && ctx.Err() == nil {
				t.runner.warn("watch job "+t.id, err)
			}
			time.Sleep(retryPause)
		}
	}()
	return done
}

// terminate asks every member to exit, or with no grace kills them.
func (t *tree) terminate(grace time.Duration) {
	t.handBackShared(grace > 0)
	if grace == 0 {
		t.runner.warn("kill job "+t.id, t.cgroup.Kill())
		return
	}
	t.freeze(false)
	// A stopped process would never see its SIGTERM.
	t.runner.warn("signal job "+t.id, errors.Join(t.cgroup.Signal(syscall.SIGTERM), t.cgroup.Signal(syscall.SIGCONT)))
}

// reportLimitHit tells the scheduler at once if the kernel has enforced a limit on the tree.
func (t *tree) reportLimitHit() (usage cgroup.Usage, hit bool) {
	usage, _ = t.cgroup.Usage() // the last one, if it fails
	hit = usage.OOM != cgroup.NoOOM || usage.HitProcessLimit
	if hit {
		t.post(scheduler.LimitHit{Sample: scheduler.Sample{ID: t.id, Usage: usage}})
	}
	return usage, hit
}

// reap reads an empty tree's final counters and removes it. It reports false if the tree was not empty after all.
func (t *tree) reap() bool {
	t.handingBack.Lock()
	defer t.handingBack.Unlock()
	usage, hit := t.reportLimitHit()
	if hit {
		t.runner.Loop.Flush() // the evidence goes with the cgroup, so it is stored first
	}
	err := t.cgroup.Remove()
	if errors.Is(err, cgroup.ErrNotEmpty) {
		time.Sleep(settleTime)
		return false
	}
	t.running.Store(false)
	event := scheduler.TreeEmptied{ID: t.id, Usage: usage, Frozen: t.frozeAny.Load()}
	if outer := t.outer.Load(); outer != nil && outer.running.Load() {
		event.Shmem = 0 // it still counts for that one
	}
	if err != nil {
		event.Note = "its cgroup could not be removed: " + err.Error()
	}
	if t.gitDir != nil {
		event.Git = &scheduler.RepositoryState{Packs: job.Packs(t.gitDir.Packs()), Locks: t.gitDir.Locks(), TemporaryPacks: t.gitDir.TemporaryPacks()}
	}
	t.post(event)
	t.runner.sampler.memoryFreed()
	return true
}

// CatchUp reports how a conversation's trees have ended, ahead of a hook that asks. Their own goroutines may be a moment behind.
func (r *Runner) CatchUp(user job.User, call string) {
	for _, t := range r.running() {
		if t.record.User == user && (t.record.Run.Call == call || call == "") && t.record.Kind != protocol.Helper {
			t.reportLimitHit()
			if !t.record.Run.Main.Alive() {
				t.post(scheduler.MainEnded{ID: t.id, Frozen: t.frozeMain.Load()})
			}
		}
	}
}
