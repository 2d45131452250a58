package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file has what the runner reports of a tree, from its start to its removal.

// wrapperPatience is how long a reaped job waits for a wrapper that may be stopped.
const wrapperPatience = 30 * time.Second

// TreeStarted says that a job's tree exists. A wrapper releases its command only after this.
type TreeStarted struct {
	ID          string
	Tree        string // what finds it again
	Containment string
	// Enforced is true if the kernel enforces its memory limit. Missing says why not.
	Enforced bool
	Missing  string
	Notes    []string
	// Packs and MaxGrowth are a git job's first measurement and its budget.
	Packs     job.Packs
	MaxGrowth int64
	Processes int // its limit
	// MainEnded is true if the call was over by then. Its hook may come before any other report of that.
	MainEnded bool
}

func (e TreeStarted) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || j.Life.State != protocol.Queued {
		return // it ended meanwhile, and DropTree is on its way
	}
	s.plant(j)
	j.Started = s.now
	j.Containment = e.Containment
	j.MemoryLimit, j.MemoryEnforced = j.Run.Limits.Memory, e.Enforced
	j.Run.Tree = e.Tree
	j.Run.Packs = e.Packs
	j.Run.Limits.Processes = e.Processes
	if j.Run.Limits.Deadline > 0 {
		j.Deadline = s.now.Add(j.Run.Limits.Deadline)
	}
	if j.Git != nil {
		j.Git.MaxGrowth = e.MaxGrowth
	}
	for _, note := range append(e.Notes, e.Missing) {
		if note != "" {
			j.Note(note)
		}
	}
	if w := j.wrapper; w != nil && !e.Enforced && e.Missing != "" && j.Run.Limits.MemoryFrom == "--memory" {
		w.notices = append(w.notices, fmt.Sprintf("the kernel does not enforce --memory for job %s, so it is sampled and can overshoot: %s", j.ID, e.Missing))
	}
	if j.inQueue() && !j.Life.Unwrapped {
		s.countWait(j)
	}
	j.Life.Start(s.now)
	j.takeCallsExit()
	s.advance(j, true)
	if j.Kind == protocol.Adopted {
		s.answerCaller(j, protocol.Reply{Job: new(j.View())})
		s.countFetches(j, 0)
	}
	if j.Life.Unwrapped {
		s.sessionTreeStarted(j)
	}
	if e.MainEnded {
		MainEnded{ID: e.ID}.apply(s)
	}
}

// plant records that a job has a tree, which needs a lease.
func (s *Scheduler) plant(j *liveJob) {
	j.phase = planted
	j.trend.at = s.now
	s.started = append(s.started, j)
	s.replan = true
}

// sessionTreeStarted adopts the jobs that the call's wrappers submitted before it was found, and takes its turn if it needs one.
func (s *Scheduler) sessionTreeStarted(j *liveJob) {
	for _, child := range s.jobs {
		if child.Parent == "" && slices.Contains(child.ancestors, j.Run.Main) {
			child.Parent = j.ID
		}
	}
	switch call := s.callOf(j); {
	case call != nil && call.Cancelled != nil:
		s.requestStop(j, *call.Cancelled)
	case j.inQueue():
		// With one slot, a wrapper inside the check would wait for the check.
		s.shareSlot(j, func(other *liveJob) bool { return other.Parent == j.ID })
	case j.Run.NeedsTurn:
		s.queueRunning(j)
	}
}

// TreeFailed says that no tree could be made, most often because its process has ended.
type TreeFailed struct {
	ID     string
	Reason string
}

func (e TreeFailed) apply(s *Scheduler) {
	switch j := s.jobs[e.ID]; {
	case j == nil:
	case j.Kind == protocol.Adopted:
		s.answerCaller(j, protocol.Reply{Error: &protocol.Error{Code: protocol.CodeFault, Message: e.Reason}})
		s.forget(j)
	case j.Life.Unwrapped && j.inQueue():
		s.finishUnseen(j)
	case j.Life.Unwrapped:
		s.forget(j)
	default:
		s.requestStop(j, job.Cause{Outcome: protocol.GaveUp, Explanation: "did not run: " + e.Reason})
	}
}

// MainEnded says that a job's main process has ended.
type MainEnded struct {
	ID string
	// Frozen is true if it was, so that someone else must have ended it.
	Frozen bool
}

func (e MainEnded) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil {
		return
	}
	switch {
	case j.freeze == nil, j.Life.MainEnded:
	case e.Frozen:
		s.interruptFrozen(j)
	case j.waits() && j.program == nil: // it was over before the freeze
		s.thaw(j)
	}
	s.endCheck(j)
	j.Life.EndMain()
	s.advance(j, false)
}

// TreeChanged brings what the runner found or did in a tree.
type TreeChanged struct {
	ID        string
	Tree      string
	Note      string
	Leftovers int // processes that outlived the main one
}

func (e TreeChanged) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil {
		return
	}
	j.Run.Tree = e.Tree
	if e.Note != "" {
		j.Note(e.Note)
	}
	if e.Leftovers > 0 {
		j.leftovers = e.Leftovers
		j.Life.Yield(s.now, "its main process left "+Processes(e.Leftovers)+" running")
	}
	s.advance(j, true)
}

// TreeEmptied says that a tree was verified empty and removed.
type TreeEmptied struct {
	ID string
	// Usage is its last. Shmem is what it leaves behind in tmpfs.
	cgroup.Usage
	Note string
	// Frozen is true if processes of it were, so that someone else must have ended them.
	Frozen bool
	// Git is what a git job left in its repository.
	Git *RepositoryState
}

// RepositoryState is what is found in a repository when a git job has ended.
type RepositoryState struct {
	Packs                 job.Packs
	Locks, TemporaryPacks []string
}

func (e TreeEmptied) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil {
		return
	}
	if e.Note != "" {
		j.Note(e.Note)
	}
	if e.Git != nil {
		j.observePacks(e.Git.Packs)
		j.Git.Locks, j.Git.TemporaryPacks = e.Git.Locks, e.Git.TemporaryPacks
	}
	if j.freeze != nil && e.Frozen {
		s.interruptFrozen(j)
	}
	s.thaw(j)
	s.lendToClients(j, Sample{Usage: cgroup.Usage{CPU: e.CPU}, Clients: j.last.Clients}) // it holds nothing for them any more
	j.CPUSeconds = max(j.CPUSeconds, e.CPU.Seconds())
	j.Memory, j.Swapped = 0, 0
	j.last.Usage = cgroup.Usage{CPU: e.CPU, CPUWait: max(e.CPUWait, j.last.CPUWait), Peak: e.Peak}
	j.phase = planted
	j.goneBy = time.Time{}
	s.setLeftInTmpfs(s.leftInTmpfs + e.Shmem)
	j.Life.Reap(s.now, nil)
	j.reportBy = s.now.Add(wrapperPatience)
	if j.Life.Unwrapped {
		j.reportBy = s.now.Add(hookPatience)
	} else if j.Deadline.After(j.reportBy) {
		j.reportBy = j.Deadline
	}
	s.advance(j, false)
}
