//go:build unix

package agent

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/agent/internal/gitdir"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// settleTime lets helpers that exit with their parent do so, before they count as leftovers.
	settleTime = 100 * time.Millisecond
	// A young job is sampled often, so that a short run teaches its size too.
	firstSample, slowestSample = 50 * time.Millisecond, 500 * time.Millisecond
	retryPause                 = time.Second
)

// A supervisor does the slow work for one started job, so that the server's mutex is never held for it.
type supervisor struct {
	*server
	job    *liveJob
	tree   cgroup.Tree
	main   cgroup.Process
	gitDir *gitdir.Dir // nil unless a repository is observed
	// nextGitLook spaces out looks at a repository with very many packs.
	nextGitLook time.Time
}

// launch contains an admitted job's held child, releases it and supervises it.
func (s *server) launch(j *liveJob, contain func() (cgroup.Tree, error)) {
	tree, err := contain()
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requestStop(j, job.Cause{Outcome: protocol.GaveUp, Explanation: "did not run: " + err.Error()})
		return
	}
	s.watcher.Admitted(watchedAs(&j.record), j.Run.Main, j.Job.Owner)
	if sv := s.start(j, tree); sv != nil {
		sv.supervise()
	}
}

// start records a job's tree. It returns nil if the job ended while that was made.
func (s *server) start(j *liveJob, tree cgroup.Tree) *supervisor {
	sv := &supervisor{server: s, job: j, tree: tree, main: j.Run.Main}
	sv.openRepository(true)

	s.mu.Lock()
	if j.Life.State != protocol.Queued {
		s.mu.Unlock()
		sv.closeRepository()
		s.discard(tree)
		return nil
	}
	defer s.mu.Unlock()
	now := time.Now()
	j.tree, j.Run.Tree, s.trees[j] = tree, tree.Save(), true
	j.Job.Started, j.Job.Deadline = now, now.Add(j.Run.Limits.Deadline)
	j.Job.Containment, j.Job.MemoryEnforced = string(tree.Kind()), tree.Limited()
	if tree.Kind() != cgroup.ProcessGroup {
		j.Job.MemoryLimit = j.Run.Limits.Memory
	}
	if missing := tree.Missing(); missing != nil {
		j.note(missing.Error())
	}
	j.Life.Start(now)
	s.metrics.started(&j.record)
	s.advance(j, true)
	return sv
}

// supervise sees the job through to an empty tree, unless the daemon exits first.
func (sv *supervisor) supervise() {
	defer sv.closeRepository()
	ctx, cancel := context.WithCancel(sv.ctx)
	defer cancel()
	j, pause := sv.job, firstSample
	deadline, sample := time.After(time.Until(j.Job.Deadline)), time.NewTimer(pause)
	mainEnded, oom, stopped := sv.when(ctx, sv.main.Wait), sv.tree.OOM(), j.stopped
	var empty <-chan struct{}
	var settled, kill <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-mainEnded:
			mainEnded, empty, settled = nil, sv.when(ctx, sv.tree.Wait), time.After(settleTime)
			sv.update(false, j.Life.EndMain)
		case <-settled:
			sv.countLeftovers()
		case <-sample.C:
			sv.sample()
			pause = min(pause+pause/16, slowestSample)
			sample.Reset(pause)
		case <-oom:
			oom, kill = nil, time.After(0)
			sv.sample()
		case <-deadline:
			sv.update(false, func() { sv.requestStop(j, deadlineCause(j.Run.Limits)) })
		case <-stopped:
			stopped = nil
			if kill == nil {
				kill = time.After(sv.terminate())
			}
		case <-kill:
			sv.warn("kill job "+j.Job.ID, sv.tree.Kill())
			kill = time.After(retryPause)
		case <-empty:
			if sv.reap() {
				return
			}
			empty = sv.when(ctx, sv.tree.Wait)
		}
	}
}

// when returns a channel that is closed once wait has succeeded.
func (sv *supervisor) when(ctx context.Context, wait func(context.Context) error) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		for first := true; ctx.Err() == nil; first = false {
			err := wait(ctx)
			if err == nil {
				close(done)
				return
			}
			if first && ctx.Err() == nil {
				sv.warn("watch job "+sv.job.Job.ID, err)
			}
			time.Sleep(retryPause)
		}
	}()
	return done
}

// update changes the job under the server's mutex.
func (sv *supervisor) update(durable bool, change func()) {
	sv.mu.Lock()
	defer sv.mu.Unlock()
	change()
	sv.advance(sv.job, durable)
}

func (sv *supervisor) countLeftovers() {
	if left := len(sv.handBackServers()); left > 0 {
		sv.update(true, func() {
			sv.job.leftovers, sv.job.Run.Tree = left, sv.tree.Save()
			sv.job.Life.Yield(time.Now(), "its main process left "+processes(left)+" running")
		})
	}
}

// terminate asks every member to exit, and returns how long they have. SIGKILL
// at once would leave git's locks behind.
func (sv *supervisor) terminate() (grace time.Duration) {
	sv.mu.Lock()
	killNow := sv.job.Life.Cause.Outcome == protocol.OOM && sv.job.Job.Git == nil
	sv.mu.Unlock()
	if killNow {
		return 0
	}
	sv.handBackServers()
	// A stopped process would never see its SIGTERM.
	sv.warn("signal job "+sv.job.Job.ID, errors.Join(sv.tree.Signal(syscall.SIGTERM), sv.tree.Signal(syscall.SIGCONT)))
	return time.Duration(sv.settings.current().Jobs.Grace)
}

// reap reads an empty tree's final counters and reconciles. It reports false if the tree was not empty after all.
func (sv *supervisor) reap() bool {
	j := sv.job
	usage, _ := sv.tree.Usage()
	if usage.OOM != cgroup.NoOOM {
		// The evidence goes with the cgroup, so it is stored first.
		sv.update(false, func() { sv.observe(j, usage) })
	}
	err := sv.tree.Remove()
	if errors.Is(err, cgroup.ErrNotEmpty) {
		time.Sleep(settleTime)
		return false
	}
	reconcile := sv.inspectRepository()
	sv.update(false, func() {
		if err != nil {
			j.note("its cgroup could not be removed: " + err.Error())
		}
		reconcile()
		j.Job.CPUSeconds, j.Job.Memory = max(j.Job.CPUSeconds, usage.CPU.Seconds()), 0
		j.treePeak = usage.Peak
		j.Life.Reap(time.Now(), nil)
		// A wrapper that is stopped may never report.
		sv.setTimer(j, later(j.Job.Deadline, time.Now().Add(stallLimit)), sv.abandon)
	})
	return true
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
