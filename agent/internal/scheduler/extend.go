package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Extend is `job extend`: it moves a job's deadline later, as far as --deadline could have set it.
type Extend struct {
	Client Client
	ID     string
	By     time.Duration // or protocol.NoDeadline
}

func (e Extend) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || j.Life.Cause != nil {
		s.refuse(e.Client, protocol.CodeBadRequest, "job "+e.ID+" has ended, so it cannot be extended")
		return
	}
	had := j.Run.Limits.Deadline
	if had == 0 {
		s.reply(e.Client, protocol.Reply{Job: new(s.view(j))})
		return
	}
	asked := had + e.By
	if e.By < 0 || asked < had { // the sum overflows after 292 years
		asked = protocol.NoDeadline
	}
	var resource string // a git job's is empty, whatever turn it is taking
	if j.Kind == protocol.Admitted {
		resource = j.Resource
	}
	granted, held, _ := s.settings.Limits(resource, protocol.Limits{Deadline: asked}, protocol.Limits{}) // only a size can be wrong
	var notices []string
	if len(held) > 0 {
		ceiling := fmt.Sprintf("job %s is held to %s by %s", j.ID, display.Duration(max(granted.Deadline, had)), granted.DeadlineFrom)
		if granted.Deadline <= had {
			s.refuse(e.Client, protocol.CodeForbidden, ceiling+", so it cannot be extended")
			return
		}
		notices = []string{ceiling}
	}
	j.Run.Limits.Deadline = granted.Deadline
	j.Run.Limits.Idle = 0
	if granted.Deadline == 0 {
		j.DropDeadline()
	} else if !j.Deadline.IsZero() { // a waiter's is set when it starts
		j.Deadline = j.Deadline.Add(granted.Deadline - had)
	}
	s.advance(j, true)
	s.reply(e.Client, protocol.Reply{Job: new(s.view(j)), Notices: notices})
}
