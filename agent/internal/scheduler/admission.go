package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// placeLifetime is how long a caller that gave up may take to come back.
	placeLifetime = 30 * time.Minute
	// announceEvery keeps a long wait from filling a model's context with places.
	announceEvery = 30 * time.Second
)

// placeKey says that two submissions are the same caller's same command.
type placeKey struct {
	user                          job.User
	owner, resource, command, dir string
}

func (j *liveJob) placeKey() placeKey { return placeKey{j.User, j.Owner, j.Resource, j.Run.Key, j.Dir} }

func (j *liveJob) waits() bool { return j.inQueue && !j.admitted }

func (j *liveJob) ticket() queue.Ticket {
	past := j.past().History
	return queue.Ticket{
		ID: j.ID, Resource: j.Resource, Owner: fmt.Sprint(j.User, j.Owner), Group: j.Run.Group, Since: j.Run.Since,
		Command: j.past().Key, Size: past.Size, Duration: past.Duration, Cores: past.Cores, Using: j.usage.own,
		Limit: j.Run.Limits.Memory, Urgent: j.Run.Urgent, First: j.Run.First,
	}
}

// waitForTurn enters a job that has not started into the queue.
func (s *Scheduler) waitForTurn(j *liveJob) {
	if since, ok := s.places.get(j.placeKey(), s.now); ok {
		j.Run.Since = since
		s.places.forget(j.placeKey())
		j.Note("it kept the place of an earlier try that gave up")
	}
	s.enqueue(j)
	s.dispatch()
	if !j.admitted {
		s.noteWait(j, s.waiter(j))
		s.save(j)
	}
}

func (s *Scheduler) enqueue(j *liveJob) {
	j.inQueue, j.admitted = true, false
	s.queue.Add(j.ticket())
}

// dispatch starts every waiter that may start now.
func (s *Scheduler) dispatch() {
	if s.stopping {
		return
	}
	machine := queue.Machine{Available: s.machine.Available, Pressure: s.machine.Pressure}
	for _, j := range s.started {
		if !j.inQueue {
			machine.Outside += max(j.usage.own, j.allowance)
		}
	}
	for _, id := range s.queue.Admit(s.now, machine) {
		s.admit(s.jobs[id])
	}
	s.prepareNext()
	if s.now.Sub(s.announced) >= announceEvery {
		s.announced = s.now
		s.announcePlaces()
	}
}

func (s *Scheduler) admit(j *liveJob) {
	j.admitted = true
	switch {
	case j.hasTree:
		s.beginTurn(j)
	case j.Life.Unwrapped && j.inQueue:
		s.grant(j)
	default:
		s.emit(StartTree{s.treeSpec(j)})
	}
}

// prepareNext contains the waiters that are likely to start next. Moving a
// process into a cgroup waits for an RCU grace period, which is most of a start.
func (s *Scheduler) prepareNext() {
	if !s.options.HasCgroups {
		return
	}
	for _, id := range s.queue.Next() {
		if j := s.jobs[id]; !j.prepared && !j.Life.Unwrapped {
			j.prepared = true
			s.emit(PrepareTree{s.treeSpec(j)})
		}
	}
}

func (s *Scheduler) treeSpec(j *liveJob) job.Record {
	spec := j.Clone()
	spec.Run.Recovered = j.recovered
	return spec
}

func (s *Scheduler) releaseSlot(j *liveJob) {
	if j.inQueue {
		j.inQueue = false
		s.queue.Remove(j.ID)
		s.dispatch()
	}
}

func (s *Scheduler) giveUp(j *liveJob) {
	s.places.put(j.placeKey(), j.Run.Since, s.now, placeLifetime)
	waiter := s.waiter(j)
	s.requestStop(j, job.Cause{Outcome: protocol.GaveUp, Explanation: fmt.Sprintf(
		"did not run: it gave up after %s in the queue for %s, at place %d: %s. Send the same command again and it keeps its place",
		display.Duration(s.now.Sub(j.Created)), j.Resource, waiter.Place, s.describeWait(j, waiter))})
}

// WaiterSuspended says whether a waiting wrapper is stopped, as by Ctrl-Z. Others then pass it.
type WaiterSuspended struct {
	ID        string
	Suspended bool
}

func (e WaiterSuspended) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || j.hasTree || !j.inQueue {
		return
	}
	if j.admitted { // it was found stopped just as its turn came
		j.prepared = true
		s.queue.Remove(j.ID)
		s.enqueue(j)
	}
	j.suspended = e.Suspended
	s.queue.Suspend(j.ID, e.Suspended)
	s.dispatch()
	s.emit(SampleSoon{})
}

func (s *Scheduler) waiter(j *liveJob) queue.Waiter {
	for _, waiter := range s.queue.Waiters(j.Resource) {
		if waiter.ID == j.ID {
			return waiter
		}
	}
	return queue.Waiter{}
}

// noteWait keeps the cause of a wait, for the history and for the line after it.
func (s *Scheduler) noteWait(j *liveJob, waiter queue.Waiter) {
	j.WaitedFor, j.behind = waiter.Reason, s.describeHolders(j, false)
}

// announcePlaces tells the wrappers that have moved, unless they were told lately.
func (s *Scheduler) announcePlaces() {
	for _, resource := range s.liveResources() {
		for _, waiter := range s.queue.Waiters(resource) {
			j := s.jobs[waiter.ID]
			if w := j.wrapper; w != nil && w.place != waiter.Place && s.now.Sub(w.placeTold) >= announceEvery {
				s.announce(j, waiter)
			}
		}
	}
}

func (s *Scheduler) waitingLine(j *liveJob, waiter queue.Waiter) string {
	line := fmt.Sprintf("job %s is waiting for %s, at place %d in the queue: %s", j.ID, j.Resource, waiter.Place, s.describeWait(j, waiter))
	if left := waiter.Start.Sub(s.now); !waiter.Start.IsZero() && left >= time.Second {
		line += "; likely to start in " + display.Duration(left.Round(time.Second))
	}
	return line
}

func (s *Scheduler) describeWait(j *liveJob, waiter queue.Waiter) string {
	if holders := s.describeHolders(j, true); holders != "" {
		return waiter.Reason + "; held by " + holders
	}
	return waiter.Reason
}

// describeHolders names the holders, as far as the waiter's user may see them.
func (s *Scheduler) describeHolders(j *liveJob, withAge bool) string {
	const named = 3
	holders := s.queue.Holders(j.Resource)
	var names []string
	for _, id := range holders[:min(len(holders), named)] {
		holder := s.jobs[id]
		if holder.User != j.User {
			names = append(names, "a job of user "+holder.UserName)
			continue
		}
		name := fmt.Sprintf("job %s %q of %s", id, display.Cut(holder.Label, 80), holder.View().OwnerName())
		if withAge && holder.hasTree {
			name += " for " + display.Duration(s.now.Sub(holder.Started))
		}
		names = append(names, name)
	}
	if len(holders) > named {
		names = append(names, fmt.Sprintf("%d more", len(holders)-named))
	}
	return strings.Join(names, ", ")
}

func (s *Scheduler) liveResources() []string {
	resources := map[string]bool{}
	for _, j := range s.jobs {
		if j.inQueue {
			resources[j.Resource] = true
		}
	}
	return slices.Sorted(maps.Keys(resources))
}
