//go:build unix

package agent

import (
	"context"
	"sync"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Moving a process into a cgroup waits for an RCU grace period, which is most
// of a start. So the first waiter's held child is moved while it still waits.

const (
	// standbyDelay lets the hand-over that made it first finish: a move holds up every other cgroup call.
	standbyDelay = 25 * time.Millisecond
	// exitGrace is how long an exiting daemon waits for a dismissed child, to remove its cgroup.
	exitGrace = time.Second
)

// container returns the function that makes a job's tree, or returns the one it made before. It needs mu.
func (s *server) container(j *liveJob) func() (cgroup.Tree, error) {
	if j.contain == nil {
		spec := cgroup.Spec{ID: j.Job.ID, Main: j.Run.Main, Caller: j.Run.Wrapper, Memory: j.Run.Limits.Memory}
		if j.recovered {
			spec.ID += "-" + s.started.Format("150405") // the last daemon may have got as far as a cgroup
		}
		j.contain = sync.OnceValues(func() (cgroup.Tree, error) { return s.host.Contain(spec) })
	}
	return j.contain
}

// standBy contains the waiters that are likely to start next. It needs mu.
func (s *server) standBy() {
	if s.host.Kind() == cgroup.ProcessGroup {
		return
	}
	for _, id := range s.queue.Next() {
		if j := s.jobs[id]; j.contain == nil {
			contain := s.container(j)
			s.work(func() { s.containEarly(j, contain) })
		}
	}
}

func (s *server) containEarly(j *liveJob, contain func() (cgroup.Tree, error)) {
	select {
	case <-s.ctx.Done():
		return
	case <-j.done:
		return
	case <-time.After(standbyDelay):
	}
	tree, err := contain()
	if err != nil {
		return // launch reports it
	}
	select {
	case <-s.ctx.Done():
	case <-j.done:
	}
	s.mu.Lock()
	unused := !j.admitted && j.Life.State == protocol.Completed
	s.mu.Unlock()
	if unused {
		s.discard(tree)
	}
}

// discard removes the tree of a job that never started. A child that is never released exits.
func (s *server) discard(tree cgroup.Tree) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(s.ctx, func() { time.AfterFunc(exitGrace, cancel) })()
	if tree.Wait(ctx) == nil {
		s.warn("remove a cgroup", tree.Remove())
	}
}
