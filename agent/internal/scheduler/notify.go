package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file tells a wrapper where its job stands.

// announceEvery keeps a long wait from filling a model's context with places.
const announceEvery = 30 * time.Second

// attach gives a job its wrapper.
func (s *Scheduler) attach(j *liveJob, client Client, notices []string) {
	j.wrapper = &wrapperLink{client: client, notices: notices}
	s.byClient[client] = j
	if j.waits() {
		s.announce(j, s.waiter(j))
	}
	s.notify(j)
}

// announcePlaces tells the wrappers that have moved, unless they were told lately.
func (s *Scheduler) announcePlaces() {
	if s.now.Sub(s.announced) < announceEvery {
		return
	}
	s.announced = s.now
	for _, resource := range s.queue.Resources() {
		for _, waiter := range s.queue.Waiters(resource) {
			j := s.jobs[waiter.ID]
			if w := j.wrapper; w != nil && w.place != waiter.Place && s.now.Sub(w.placeTold) >= announceEvery {
				s.announce(j, waiter)
			}
		}
	}
}

func (s *Scheduler) announce(j *liveJob, waiter queue.Waiter) {
	w := j.wrapper
	w.place = waiter.Place
	w.placeTold = s.now
	w.notices = append(w.notices, s.waitingLine(j, waiter))
	s.send(j, protocol.EventWaiting)
}

func (s *Scheduler) send(j *liveJob, event protocol.Event) {
	w := j.wrapper
	reply := WrapperReply(event, &j.Record)
	reply.Notices = w.notices
	w.notices = nil
	w.last = event
	s.reply(w.client, reply)
}

// WrapperReply is an event as a wrapper gets it.
func WrapperReply(event protocol.Event, r *job.Record) protocol.Reply {
	reply := protocol.Reply{Event: event, Job: new(r.View())}
	if r.Life.Cause != nil {
		reply.Stop = r.Life.Cause.Outcome
	}
	return reply
}

// notify sends the wrapper whatever it has not heard yet.
func (s *Scheduler) notify(j *liveJob) {
	w := j.wrapper
	if w == nil || w.last == protocol.EventReturn {
		return
	}
	switch life := &j.Life; {
	case life.State == protocol.Completed, j.phase == stuck, life.Active() && life.Exit != nil && j.leftovers > 0:
		w.notices = append(w.notices, s.partingNotices(j)...)
		s.send(j, protocol.EventReturn)
	case life.Cause != nil:
		if w.last != protocol.EventStopping {
			s.send(j, protocol.EventStopping)
		}
	case j.hasTree() && w.last != protocol.EventAdmitted:
		s.send(j, protocol.EventAdmitted)
	}
}

func (s *Scheduler) partingNotices(j *liveJob) (notices []string) {
	if j.phase == stuck {
		notices = append(notices, "job "+j.ID+" "+stuckNote(j))
	} else if j.Life.State != protocol.Completed {
		var until string
		if !j.Deadline.IsZero() {
			until = ", until " + display.Duration(j.Deadline.Sub(s.now)) + " from now at most"
		}
		notices = append(notices, fmt.Sprintf(
			"the command has returned, but job %[1]s is not finished: it left %[2]s running%[3]s. `tollrun job wait %[1]s` waits, `tollrun job cancel %[1]s` ends it",
			j.ID, Processes(j.leftovers), until))
	}
	if j.frozenFor >= noticeableWait && j.Life.Exit != nil && j.Life.Exit.Status() != 0 {
		notices = append(notices, fmt.Sprintf("job %s was paused for %s until there was memory for it, so a timeout in this run may be false", j.ID, display.Duration(j.frozenFor)))
	}
	if notice := s.memoryNotice(j); notice != "" {
		notices = append(notices, notice)
	}
	return notices
}

// Processes spells a number of processes.
func Processes(n int) string {
	if n == 1 {
		return "1 process"
	}
	return fmt.Sprintf("%d processes", n)
}
