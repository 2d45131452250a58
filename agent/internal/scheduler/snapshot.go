package scheduler

import (
	"cmp"
	"time"

	"github.com/tollrun/tollrun/agent/internal/memory"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file describes the jobs to package memory.

// longRun is how long a check may run before it is named to its model, and holds nobody back.
const longRun = time.Hour

// snapshot returns the jobs in the order of the snapshot's.
func (s *Scheduler) snapshot(machine Machine) (memory.Snapshot, []*liveJob) {
	snapshot := memory.Snapshot{
		Total: machine.Total, Available: machine.Available, Reserve: memory.Reserve(machine.Total), Swap: machine.FreeSwap,
		Pool: s.settings.Pool, Thrashing: s.trend.thrashing,
	}
	if machine.Total == 0 { // it could not be read, which must hold nobody back
		snapshot.Total = cmp.Or(s.settings.Pool, 1<<50)
		snapshot.Available = 2 * snapshot.Total
		snapshot.Reserve = memory.Reserve(snapshot.Total)
	}
	if machine.TotalSwap == 0 { // with swap, earlyoom waits for that to fill too
		snapshot.Available -= machine.EarlyoomAt
	}
	if !s.stuckSince.IsZero() {
		snapshot.StuckFor = s.now.Sub(s.stuckSince)
	}
	// Nothing can be done about a stuck job, so it counts as any program outside does.
	jobs := s.where(func(j *liveJob) bool {
		return (j.phase == starting || j.phase == planted) && !j.waits() && j.Life.State != protocol.Reaped
	})
	for _, j := range jobs {
		snapshot.Jobs = append(snapshot.Jobs, s.describe(j))
	}
	for _, candidate := range s.queue.Candidates(s.now) {
		j := s.jobs[candidate.ID]
		waiter := s.describe(j)
		waiter.Overdue = candidate.Overdue
		snapshot.Jobs = append(snapshot.Jobs, waiter)
		jobs = append(jobs, j)
	}
	return snapshot, jobs
}

func (s *Scheduler) describe(j *liveJob) memory.Job {
	past := j.past()
	described := memory.Job{
		ID: j.ID, Role: s.role(j), Since: cmp.Or(j.Started, j.granted, s.now),
		Resident: j.last.Memory, Swapped: j.last.Swapped, Growth: j.trend.growth(), Flat: j.trend.flat(), Stalls: j.trend.stalls, Work: j.last.CPU,
		Learned: past.History.Size, Usual: past.History.Usual, Guessed: past.Killed || past.Borrowed, Limit: j.Run.Limits.Memory, Lease: j.lease,
		WasFrozen: len(j.Decisions) > 0, Upfront: j.inQueue() && !s.canFreeze(j) && !s.settings.Fixed(j.Resource),
	}
	// What it has handed off counts for the daemon or the container that holds it.
	if lent := j.handedOff.size; lent > 0 && described.Learned > 0 {
		described.Learned = max(described.Learned-lent, j.size(), 1)
	}
	switch {
	case j.waits():
		described.State = memory.Waiting
		described.Since = j.Run.Since
	case j.Life.Cause != nil && j.Life.Cause.Runaway, j.Kind == protocol.Shared && j.sparing, s.now.Sub(j.pruned) < pruningTime:
		described.State = memory.Ending
	case j.freeze != nil:
		described.State = memory.Frozen
	}
	return described
}

func (s *Scheduler) canFreeze(j *liveJob) bool { return j.Life.Unwrapped || s.options.HasFreezer }

func (s *Scheduler) role(j *liveJob) memory.Role {
	idle := j.idle()
	switch {
	case j.isIdleBuildDaemon():
		return memory.Disposable
	case j.phase == stuck, j.Kind == protocol.Helper, j.Kind == protocol.Service && j.activity.Listens, j.Kind == protocol.Shared, j.Kind == protocol.Container:
		return memory.Lasting
	case idle && j.Life.Unattended != "":
		return memory.Lasting
	// What runs on in the background at one size, and is no check, may never end.
	case idle, j.freeze == nil && (j.trend.age >= longRun || j.Life.Unattended != "" && !j.inQueue() && j.trend.flat() >= idleTime):
		return memory.Idle
	// A git may hold locks that /proc does not show, and a person is watching their own command.
	case !s.canFreeze(j), j.Git != nil, j.Run.First, j.Run.Urgent, j.last.Ties.Lock, j.Life.Cause != nil:
		return memory.Pinned
	case j.last.Ties.Timer:
		return memory.Timed
	}
	return memory.Ordinary
}
