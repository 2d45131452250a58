//go:build unix

package agent

import (
	"errors"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/gitdir"
	"github.com/tollrun/tollrun/agent/internal/watch"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

func watchedAs(r *record) watch.Peer {
	return watch.Peer{Process: r.Run.Wrapper, UID: r.Job.UID, Container: r.Job.Container}
}

func (s *server) newGitReport(dir string) *protocol.GitReport {
	tracer, _ := s.watcher.Tracer()
	return &protocol.GitReport{Dir: dir, FetchesCounted: tracer != "none"}
}

// openRepository begins to observe a git job's repository. A recovered job keeps its first measurement.
func (sv *supervisor) openRepository(measure bool) {
	j := sv.job
	if j.Job.Git == nil {
		return
	}
	var err error
	if j.principal().sharesOurView(sv.mode) {
		sv.gitDir, err = gitdir.Open(j.Job.Git.Dir)
	} else if members, _ := sv.tree.Members(); len(members) > 0 {
		sv.gitDir, err = gitdir.OpenAs(members[0].PID, j.Job.UID, j.Job.Git.Dir)
	} else {
		err = errors.New("the job had ended")
	}
	if err != nil {
		sv.mu.Lock()
		defer sv.mu.Unlock()
		j.note("the repository's growth and locks were not observed: " + err.Error())
	} else if measure {
		packs, free := sv.gitDir.Packs(), sv.gitDir.Free()
		sv.mu.Lock()
		defer sv.mu.Unlock()
		j.Run.Packs, j.Job.Git.MaxGrowth = packs, j.Run.Limits.maxGrowth(free)
	}
}

func (sv *supervisor) closeRepository() {
	if sv.gitDir != nil {
		sv.gitDir.Close()
	}
}

func (r *record) observePacks(packs gitdir.Packs) {
	r.Job.Git.Growth, r.Job.Git.NewPacks = packs.Bytes-r.Run.Packs.Bytes, packs.Count-r.Run.Packs.Count
}

func (sv *supervisor) checkGrowth() {
	start := time.Now()
	if sv.gitDir == nil || start.Before(sv.nextGitLook) {
		return
	}
	packs := sv.gitDir.Packs()
	sv.nextGitLook = time.Now().Add(20 * time.Since(start))
	sv.update(false, func() {
		sv.job.observePacks(packs)
		if git := sv.job.Job.Git; git.MaxGrowth > 0 && git.Growth > git.MaxGrowth {
			sv.requestStop(sv.job, growthCause(git))
		}
	})
}

// inspectRepository looks at what a git job left, and returns the change to make under the mutex.
func (sv *supervisor) inspectRepository() (apply func()) {
	if sv.gitDir == nil {
		return func() {}
	}
	packs, locks, temporary := sv.gitDir.Packs(), sv.gitDir.Locks(), sv.gitDir.TemporaryPacks()
	return func() {
		sv.job.observePacks(packs)
		sv.job.Job.Git.Locks, sv.job.Job.Git.TemporaryPacks = locks, temporary
	}
}

// gitJobs is the server as the watcher sees it.
type gitJobs struct{ *server }

func (s gitJobs) JobOf(p cgroup.Process) (id string, ownedGit bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if j := s.innermost(p); j != nil {
		return j.Job.ID, j.Job.Kind != protocol.Admitted
	}
	return "", false
}

// innermost needs mu. Of two jobs that hold a process, the younger lies within the older.
func (s *server) innermost(p cgroup.Process) (found *liveJob) {
	for j := range s.trees {
		if (found == nil || j.Job.Started.After(found.Job.Started)) && j.tree.Contains(p) {
			found = j
		}
	}
	return found
}

func (s gitJobs) Adopt(a watch.Adoption) (id string, err error) {
	user := principal{a.UID, a.Container}
	j := newLiveJob(newRecord(protocol.Adopted, user, a.Main, a.Owner, "", a.Dir, a.Argv))
	if j.Run.Limits, _, err = resolveLimits(s.settings.current(), s.home.Config(), "", protocol.Limits{}, a.Project); err != nil {
		return "", err
	}
	j.Job.Git = &protocol.GitReport{Dir: a.GitDir, Fetches: a.Fetches, FetchesCounted: true, MaxFetches: a.MaxFetches}
	j.note("adopted under the rule " + a.Rule)
	j.Life.Yield(j.Job.Created, "adopted: no wrapper waits for it")

	s.mu.Lock()
	// A job's own main process stays that job's: the adoption lies within it.
	j.Run.InPlace = s.innermost(a.Main) != nil
	if s.stopping || s.ctx.Err() != nil || s.hasAllItsJobs(user) {
		s.mu.Unlock()
		return "", fmt.Errorf("the daemon takes no more jobs of user %s", user.userName())
	}
	j.admitted = true
	s.track(j)
	s.working.Add(1)
	s.mu.Unlock()

	tree, err := s.host.Contain(cgroup.Spec{ID: j.Job.ID, Main: a.Main, Memory: j.Run.Limits.Memory, Running: true, InPlace: j.Run.InPlace})
	if err != nil {
		s.mu.Lock()
		delete(s.jobs, j.Job.ID)
		s.mu.Unlock()
		s.working.Done()
		return "", err
	}
	started := make(chan struct{})
	go func() {
		defer s.working.Done()
		sv := s.start(j, tree)
		close(started)
		if sv != nil {
			sv.supervise()
		}
	}()
	select {
	case <-started:
	case <-j.done:
	}
	s.countFetches(j.Job.ID, 0)
	return j.Job.ID, nil
}

func (s gitJobs) Fetched(id string) { s.countFetches(id, 1) }

func (s *server) countFetches(id string, more int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	j := s.jobs[id]
	if j == nil || j.Job.Git == nil {
		return
	}
	git := j.Job.Git
	if git.Fetches += more; git.MaxFetches > 0 && git.Fetches >= git.MaxFetches && j.Life.Active() {
		s.requestStop(j, fetchCause(git))
	}
}
