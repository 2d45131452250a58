//go:build unix

package agent

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

// maxListed bounds the completed jobs that a shared daemon reads for a plain user.
const maxListed = 10_000

func (s *server) describe() *protocol.Agent {
	agent := &protocol.Agent{
		PID: os.Getpid(), Version: version.Release, Protocol: protocol.Version, Mode: string(s.mode),
		Socket: s.home.Socket, State: s.home.State, Config: s.home.Config(), Started: s.started,
		Containment: string(s.host.Kind()), Pool: s.settings.current().pool, PoolEnforcer: s.poolEnforcer(),
	}
	agent.Tracer, agent.TracerMissing = s.watcher.Tracer()
	if missing := s.host.Missing(); missing != nil {
		agent.ContainmentMissing = missing.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	agent.LiveJobs, agent.Problems = len(s.jobs), s.problems()
	if s.storeError != nil {
		agent.Problems = append(agent.Problems, "jobs cannot be recorded: "+s.storeError.Error())
	}
	return agent
}

func (s *server) problems() (problems []string) {
	if problem := s.settings.current().problem; problem != nil {
		problems = append(problems, "the daemon does not use its config as it is now: "+strings.ReplaceAll(problem.Error(), "\n", "; "))
	}
	if s.store.Problem != "" {
		problems = append(problems, s.store.Problem)
	}
	return problems
}

func (s *server) status(p peer, only string) protocol.Reply {
	if only != "" {
		if err := config.CheckResource(only); err != nil {
			return refusal(protocol.CodeBadRequest, err.Error())
		}
	}
	settings := s.settings.current()
	s.mu.Lock()
	defer s.mu.Unlock()
	names := s.liveResources()
	for name := range settings.Admission.Resources {
		names[name] = true
	}
	if guarded := settings.Admission.Guard.Resource; guarded != "" {
		names[guarded] = true
	}
	if only != "" {
		names = map[string]bool{only: true}
	}
	status := &protocol.Status{Resources: []protocol.Resource{}, Pool: s.pool()}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		resource := protocol.Resource{Name: name, Capacity: s.queue.Capacity(name), Holders: []protocol.Job{}, Waiters: []protocol.Job{}}
		for _, id := range s.queue.Holders(name) {
			resource.Holders = append(resource.Holders, s.liveView(p, s.jobs[id]))
		}
		for _, waiter := range s.queue.Waiters(name) {
			view := s.liveView(p, s.jobs[waiter.ID])
			if view.Place = waiter.Place; !view.Foreign {
				view.WaitReason = waiter.Reason
			}
			resource.Waiters = append(resource.Waiters, view)
		}
		status.Resources = append(status.Resources, resource)
	}
	return protocol.Reply{Status: status, Notices: s.problems()}
}

// pool needs mu.
func (s *server) pool() protocol.Pool {
	pool := protocol.Pool{Size: s.settings.current().pool}
	for j := range s.trees {
		if !j.Run.InPlace {
			pool.Used += j.Job.Memory
			pool.Expected += max(j.Job.Memory, s.queue.Expected(j.Job.ID))
		}
	}
	return pool
}

// liveView needs mu.
func (s *server) liveView(p peer, j *liveJob) protocol.Job {
	view := j.viewFor(p)
	if !view.Foreign {
		view.MemoryExpected = s.queue.Expected(j.Job.ID)
	}
	return view
}

// list returns the peer's live jobs, and with all its newest completed ones, oldest first.
func (s *server) list(p peer, all bool, limit int) protocol.Reply {
	var jobs []protocol.Job
	// Live jobs are read first, so that one which completes meanwhile is not missed.
	s.mu.Lock()
	at := map[string]int{}
	for id, j := range s.jobs {
		if p.mayUse(j.principal()) {
			at[id], jobs = len(jobs), append(jobs, s.liveView(p, j))
		}
	}
	for resource := range s.liveResources() {
		for _, waiter := range s.queue.Waiters(resource) {
			if i, listed := at[waiter.ID]; listed {
				jobs[i].Place, jobs[i].WaitReason = waiter.Place, waiter.Reason
			}
		}
	}
	s.mu.Unlock()

	if all {
		if limit <= 0 {
			limit = int(s.settings.current().Jobs.History)
		}
		if !p.admin {
			limit = min(limit, maxListed)
		}
		rows, err := s.store.CompletedJobs(p.viewer(), limit)
		if err != nil {
			return refusal(protocol.CodeFault, "cannot read the history: "+err.Error())
		}
		for _, r := range s.decode(rows) {
			if i, listed := at[r.Job.ID]; listed {
				jobs[i] = r.view()
			} else {
				jobs = append(jobs, r.view())
			}
		}
	}
	slices.SortFunc(jobs, byAge)
	return protocol.Reply{Jobs: jobs}
}

func byAge(a, b protocol.Job) int {
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.ID, b.ID))
}
