package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// A wrapperLink is what a job's wrapper has been told.
type wrapperLink struct {
	client    Client
	notices   []string // go with the next event
	last      protocol.Event
	place     int
	placeTold time.Time
}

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
	case j.caller == e.Client && j.waits():
		s.withdraw(j)
	default:
		j.watchers = slices.DeleteFunc(j.watchers, func(c Client) bool { return c == e.Client })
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

// abandon stops waiting for an exit status.
func (s *Scheduler) abandon(j *liveJob, reason string) {
	queued := j.Life.State == protocol.Queued
	j.Life.Abandon(s.now, reason)
	if queued {
		s.addStopToNews(j)
	}
	s.advance(j, true)
}

// attach gives a job its wrapper, and tells that where the job stands.
func (s *Scheduler) attach(j *liveJob, client Client, notices []string) {
	j.wrapper, s.byClient[client] = &wrapperLink{client: client, notices: notices}, j
	if j.waits() {
		s.announce(j, s.waiter(j))
	}
	s.notify(j)
}

func (s *Scheduler) announce(j *liveJob, waiter queue.Waiter) {
	w := j.wrapper
	w.place, w.placeTold = waiter.Place, s.now
	w.notices = append(w.notices, s.waitingLine(j, waiter))
	s.send(j, protocol.EventWaiting)
}

func (s *Scheduler) send(j *liveJob, event protocol.Event) {
	w := j.wrapper
	reply := WrapperReply(event, &j.Record)
	reply.Notices, w.notices, w.last = w.notices, nil, event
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
	case life.State == protocol.Completed, j.stuck, life.Active() && life.Exit != nil && j.leftovers > 0:
		w.notices = append(w.notices, s.partingNotices(j)...)
		s.send(j, protocol.EventReturn)
	case life.Cause != nil:
		if w.last != protocol.EventStopping {
			s.send(j, protocol.EventStopping)
		}
	case j.hasTree && w.last != protocol.EventAdmitted:
		s.send(j, protocol.EventAdmitted)
	}
}

func (s *Scheduler) partingNotices(j *liveJob) (notices []string) {
	if j.stuck {
		notices = append(notices, "job "+j.ID+" "+stuckNote)
	} else if j.Life.State != protocol.Completed {
		var until string
		if !j.Deadline.IsZero() {
			until = ", until " + display.Duration(j.Deadline.Sub(s.now)) + " from now at most"
		}
		notices = append(notices, fmt.Sprintf(
			"the command has returned, but job %[1]s is not finished: it left %[2]s running%[3]s. `tollrun job wait %[1]s` waits, `tollrun job cancel %[1]s` ends it",
			j.ID, Processes(j.leftovers), until))
	}
	if notice := heapNotice(&j.Record); notice != "" {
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
