package scheduler

import (
	"fmt"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/display"
)

// This file puts waits into words.

func (s *Scheduler) waiter(j *liveJob) queue.Waiter {
	for _, waiter := range s.queue.Waiters(j.Resource) {
		if waiter.ID == j.ID {
			return waiter
		}
	}
	return queue.Waiter{}
}

// noteWait keeps the cause of a wait, for the history and for the line after it.
func (s *Scheduler) noteWait(j *liveJob) {
	j.WaitedFor = s.waiter(j).Reason
	j.behind = s.describeHolders(j, false)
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

func (s *Scheduler) describeHolders(j *liveJob, withAge bool) string {
	const named = 3
	holders := s.queue.Holders(j.Resource)
	var names []string
	for _, id := range holders[:min(len(holders), named)] {
		holder := s.jobs[id]
		name := holder.nameFor(j)
		if withAge && holder.hasTree() && holder.User == j.User {
			name += " for " + display.Duration(s.now.Sub(holder.Started))
		}
		names = append(names, name)
	}
	if len(holders) > named {
		names = append(names, fmt.Sprintf("%d more", len(holders)-named))
	}
	return strings.Join(names, ", ")
}

// nameFor names a job as far as the owner of another may see it.
func (j *liveJob) nameFor(other *liveJob) string {
	if j.User != other.User {
		return "a job of user " + j.UserName
	}
	view := j.View()
	return fmt.Sprintf("job %s %q of %s", j.ID, display.Cut(job.PublicName(view), 80), view.OwnerName())
}
