package scheduler

import (
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Reattached is a wrapper that finds its job again after the daemon was restarted.
// The reply is empty if the job is not live.
type Reattached struct {
	Client  Client
	ID      string
	Wrapper proc.Process
	Notices []string
}

func (e Reattached) apply(s *Scheduler) {
	if j := s.jobs[e.ID]; j != nil && j.Run.Wrapper == e.Wrapper {
		s.attach(j, e.Client, e.Notices)
	} else {
		s.reply(e.Client, protocol.Reply{})
	}
}

// ExitReported is a wrapper's word on how its command ended.
type ExitReported struct {
	Client Client
	Exit   job.Exit
}

func (e ExitReported) apply(s *Scheduler) {
	if j := s.byClient[e.Client]; j != nil && j.wrapper != nil && j.wrapper.client == e.Client {
		j.Life.Report(e.Exit)
		s.advance(j, j.leftovers > 0)
	}
}

// Disconnected says that a client has gone.
type Disconnected struct{ Client Client }

func (e Disconnected) apply(s *Scheduler) {
	j := s.byClient[e.Client]
	delete(s.byClient, e.Client)
	delete(s.delivering, e.Client)
	switch {
	case j == nil || s.jobs[j.ID] != j:
	case j.wrapper != nil && j.wrapper.client == e.Client:
		j.wrapper = nil
		s.abandon(j, "its wrapper ended")
	case j.caller != nil && j.caller.client == e.Client && j.waits():
		s.withdraw(j)
	default:
		j.watchers = slices.DeleteFunc(j.watchers, func(w watcher) bool { return w.client == e.Client })
	}
}

// WrapperEnded says that the wrapper of a recovered job is gone.
type WrapperEnded struct{ ID string }

func (e WrapperEnded) apply(s *Scheduler) {
	// If it has reattached, its connection tells, after any last report.
	if j := s.jobs[e.ID]; j != nil && j.wrapper == nil {
		s.abandon(j, "its wrapper ended")
	}
}

// WaiterSuspended says whether a waiting wrapper is stopped, as by Ctrl-Z. Others then pass it.
type WaiterSuspended struct {
	ID        string
	Suspended bool
}

func (e WaiterSuspended) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || j.hasTree() || !j.inQueue() {
		return
	}
	if j.slot == hasSlot { // it was found stopped just as its turn came
		j.phase = prepared
		s.releaseSlot(j)
		s.enqueue(j)
	}
	s.queue.Suspend(j.ID, e.Suspended)
	s.replan = true
	s.emit(SampleSoon{})
}
