//go:build unix

package agent

import (
	"errors"
	"os"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

// recoverJobs takes over what the last daemon left: jobs, places, slots and deadlines.
func (s *server) recoverJobs() {
	rows, err := s.store.LiveJobs()
	s.warn("read the last daemon's jobs", err)
	var recovered []*liveJob
	var trees []cgroup.Tree
	for _, r := range s.decode(rows) {
		j := newLiveJob(r)
		j.recovered = true
		if err := s.findTree(j); err != nil {
			s.saveLost(j, err)
			continue
		}
		if recovered = append(recovered, j); j.tree != nil {
			trees = append(trees, j.tree)
			s.watcher.Admitted(watchedAs(&j.record), j.Run.Main, j.Job.Owner)
		}
	}
	s.reopenMailboxes(recovered)

	s.mu.Lock()
	defer s.mu.Unlock()
	// Holders first: no waiter may take a slot that is in use.
	for _, j := range recovered {
		if j.tree != nil {
			s.resume(j)
		}
	}
	for _, j := range recovered {
		s.awaitWrapper(j)
	}
	s.dispatch()
	s.prune()
	s.work(func() { s.warn("remove orphaned cgroups", s.host.RemoveOrphans(trees)) })
}

func (s *server) findTree(j *liveJob) (err error) {
	if j.Run.Boot != cgroup.BootID() {
		return errors.New("the machine was restarted")
	}
	if j.Life.State == protocol.Queued {
		return nil
	}
	if j.tree, err = s.host.Recover(j.Run.Tree); err != nil {
		return err
	}
	// A wrapper inside this job may have started us, and the job's end must not be ours.
	if self, err := cgroup.FindProcess(os.Getpid()); err == nil && j.tree.Contains(self) {
		s.warn("leave job "+j.Job.ID, j.tree.HandBack(self))
	}
	return nil
}

// saveLost completes a job whose processes cannot be told from others any more. It signals nothing.
func (s *server) saveLost(j *liveJob, why error) {
	now := time.Now()
	cause := job.Cause{Outcome: protocol.Lost, Explanation: "was lost: " + why.Error()}
	if j.Life.State == protocol.Queued {
		j.Life.Stop(now, cause)
	}
	j.Life.Reap(now, &cause)
	j.Life.Reporter = false
	j.Life.Complete(now)
	j.Job.Ended, j.Job.Memory = now, 0
	s.mu.Lock()
	defer s.mu.Unlock()
	s.save(j.record)
}

// resume supervises a started job again. It needs mu.
func (s *server) resume(j *liveJob) {
	s.track(j)
	j.admitted, s.trees[j] = true, true
	if j.Job.Kind == protocol.Admitted && j.Life.HoldsSlot() {
		j.slot = true
		s.queue.Hold(j.ticket(), j.Job.Started)
	}
	if j.Life.State == protocol.CancelRequested {
		close(j.stopped)
	}
	sv := &supervisor{server: s, job: j, tree: j.tree, main: j.Run.Main}
	s.work(func() {
		sv.openRepository(false)
		sv.supervise()
	})
}

// awaitWrapper keeps a job's place and its wrapper's word for as long as that process lives. It needs mu.
func (s *server) awaitWrapper(j *liveJob) {
	if j.tree == nil {
		s.track(j)
		if !j.Run.Wrapper.Alive() {
			s.abandon(j)
			return
		}
		s.enqueue(j)
	}
	if !j.Life.Reporter {
		return
	}
	s.work(func() {
		if j.Run.Wrapper.Wait(s.ctx) != nil {
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if j.wrapper == nil { // or else its connection tells, after any last report
			s.abandon(j)
		}
	})
}

// reopenMailboxes serves the sandboxed wrappers that are trying to come back.
func (s *server) reopenMailboxes(jobs []*liveJob) {
	if _, err := os.Stat(s.home.Mailbox); err == nil && !s.mode.shared() {
		s.warn("serve the mailbox", s.serveMailbox(principal{uid: os.Geteuid()}, cgroup.Process{}, s.home.Mailbox))
	}
	for _, j := range jobs {
		if j.Run.Mailbox != "" && j.Run.Wrapper.Alive() {
			s.warn("serve a mailbox", s.serveMailbox(j.principal(), j.Run.Wrapper, j.Run.Mailbox))
		}
	}
}
