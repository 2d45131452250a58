package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/memory"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/protocol"
)

// These methods only read. What they return shares nothing that later changes.

func (s *Scheduler) view(j *liveJob) protocol.Job {
	view := j.View()
	view.Label = cmp.Or(j.activity.Step, view.Label)
	if j.inQueue() {
		view.MemoryExpected = j.expected()
	}
	if j.freeze != nil {
		view.Paused = true
		view.WaitReason = j.WaitedFor
	}
	return view
}

// expected is what a job is known to need.
func (j *liveJob) expected() int64 {
	learned := j.past().History.Size
	return max(min(learned, cmp.Or(j.Run.Limits.Memory, learned)), j.size())
}

func (s *Scheduler) viewFor(viewer job.Viewer, j *liveJob) protocol.Job {
	if !viewer.MayUse(j.User) {
		return j.ForeignView()
	}
	return s.view(j)
}

func (s *Scheduler) views(jobs []*liveJob) (views []protocol.Job) {
	for _, j := range jobs {
		views = append(views, s.view(j))
	}
	return views
}

func withPlace(view protocol.Job, waiter queue.Waiter) protocol.Job {
	view.Place = waiter.Place
	if !view.Foreign {
		view.WaitReason, view.LikelyStart = waiter.Reason, waiter.Start
	}
	return view
}

// Jobs lists the viewer's live jobs whose id begins with prefix, oldest first.
func (s *Scheduler) Jobs(viewer job.Viewer, prefix string) []protocol.Job {
	jobs := s.where(func(j *liveJob) bool { return viewer.MayUse(j.User) && strings.HasPrefix(j.ID, prefix) })
	waiters := map[string]queue.Waiter{}
	if slices.ContainsFunc(jobs, (*liveJob).waits) {
		for _, resource := range s.queue.Resources() {
			for _, waiter := range s.queue.Waiters(resource) {
				waiters[waiter.ID] = waiter
			}
		}
	}
	views := s.views(jobs)
	for i, j := range jobs {
		if j.waits() {
			views[i] = withPlace(views[i], waiters[j.ID])
		}
		if prefix != "" {
			views[i].Transitions = j.Transitions()
			views[i].Decisions = slices.Clone(j.Decisions)
		}
	}
	return views
}

// Status describes the queues, or only one, and the memory.
func (s *Scheduler) Status(viewer job.Viewer, only string, machine Machine) protocol.Status {
	names := []string{only}
	if only == "" {
		names = slices.AppendSeq(s.queue.Resources(), maps.Keys(s.settings.Admission.Resources))
		if guarded := s.settings.Admission.Guard.Resource; guarded != "" {
			names = append(names, guarded)
		}
		slices.Sort(names)
	}
	status := protocol.Status{Resources: []protocol.Resource{}, Pool: s.Pool(machine)}
	for _, name := range slices.Compact(names) {
		resource := protocol.Resource{Name: name, Capacity: s.queue.Capacity(name), Holders: []protocol.Job{}, Waiters: []protocol.Job{}}
		for _, id := range s.queue.Holders(name) {
			resource.Holders = append(resource.Holders, s.viewFor(viewer, s.jobs[id]))
		}
		for _, waiter := range s.queue.Waiters(name) {
			resource.Waiters = append(resource.Waiters, withPlace(s.viewFor(viewer, s.jobs[waiter.ID]), waiter))
		}
		status.Resources = append(status.Resources, resource)
	}
	status.Machine = protocol.Machine{Total: machine.Total, Available: machine.Available}
	for _, each := range s.sessions {
		status.Machine.Harnesses += each.Memory
	}
	status.Machine.Other = max(machine.Total-machine.Available-status.Pool.Used-status.Machine.Harnesses, 0)
	if s.pause != nil {
		status.Pause = &protocol.Pause{By: s.pause.By, Until: s.pause.Until}
	}
	return status
}

// Pool sums the memory of all jobs. Each page counts for the innermost job that holds it.
func (s *Scheduler) Pool(machine Machine) protocol.Pool {
	left := min(s.leftInTmpfs, machine.Shmem) // nothing is sampled while no job runs
	snapshot, _ := s.snapshot(machine)
	pool := protocol.Pool{Size: cmp.Or(s.settings.Pool, memory.Decide(snapshot).Capacity+left), Used: left, Expected: left, LeftInTmpfs: left}
	for _, j := range s.started {
		pool.Used += j.last.Memory
		if j.slot == hasSlot {
			pool.Expected += j.expected()
		} else {
			pool.Expected += j.last.Memory
		}
	}
	return pool
}

// Sessions lists the viewer's sessions, oldest first.
func (s *Scheduler) Sessions(viewer job.Viewer) []protocol.Session {
	var list []protocol.Session
	jobs := map[string][]*liveJob{}
	for _, j := range s.where(func(j *liveJob) bool { return j.Session != "" }) {
		jobs[j.Session] = append(jobs[j.Session], j)
	}
	names := map[string]string{}
	for _, outer := range s.sessions {
		if inner := s.launchedBy(outer); inner != nil {
			jobs[inner.ID], names[inner.ID] = append(jobs[inner.ID], jobs[outer.ID]...), outer.Name
		}
	}
	for _, each := range s.sessions {
		if !each.OwnsChildren || s.launchedBy(each) != nil || !viewer.MayUse(each.User) || !each.Alive() && len(jobs[each.ID]) == 0 {
			continue
		}
		view := protocol.Session{
			ID: each.ID, Harness: cmp.Or(names[each.ID], each.Name), PID: each.Process.PID, Alive: each.Alive(), Project: each.Project,
			Memory: each.Memory, HarnessMemory: each.Memory, Jobs: []string{}, Worktree: each.Worktree, Branch: each.Branch,
			User: each.UserName, Container: each.Container, Conversations: each.Conversations, Started: each.Started, Ended: each.Ended,
		}
		for _, j := range jobs[each.ID] {
			view.Jobs = append(view.Jobs, j.ID)
			view.Memory += j.last.Memory
		}
		list = append(list, view)
	}
	return list
}

// Load is how much the daemon has to do.
type Load struct {
	Jobs, Sessions int
	Stopping       bool
}

// Idle reports whether nothing would miss the daemon.
func (l Load) Idle() bool { return l.Jobs == 0 && l.Sessions == 0 }

// Load counts what keeps the daemon from being idle.
func (s *Scheduler) Load() Load {
	return Load{Jobs: len(s.jobs), Sessions: len(s.sessions), Stopping: s.stopAsked}
}

// States counts the live jobs by state.
func (s *Scheduler) States() map[protocol.State]int {
	counts := map[protocol.State]int{}
	for _, j := range s.jobs {
		counts[j.Life.State]++
	}
	return counts
}
