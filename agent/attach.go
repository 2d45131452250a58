//go:build unix

package agent

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// An attachment is the daemon's line to one wrapper. The server's mutex guards
// it. Sending never blocks, so a wrapper that is stopped delays nobody.
type attachment struct {
	outbox    chan protocol.Reply
	notices   []string // go with the next event
	last      protocol.Event
	place     int
	placeTold time.Time
}

func (a *attachment) send(event protocol.Event, r *record) {
	reply := protocol.Reply{Event: event, Job: new(r.view()), Notices: a.notices}
	if r.Life.Cause != nil {
		reply.Stop = r.Life.Cause.Outcome
	}
	a.notices, a.last = nil, event
	a.outbox <- reply
}

// attach gives a job its wrapper, and tells that where the job stands. It needs mu.
func (s *server) attach(j *liveJob, notices []string) *attachment {
	// Room for one event of each kind: a new place is only sent to an empty outbox.
	j.wrapper = &attachment{outbox: make(chan protocol.Reply, 4), notices: append(notices, s.problems()...)}
	if !j.admitted {
		s.announce(j, s.waiter(j))
	}
	s.tell(j)
	return j.wrapper
}

// tell sends the wrapper whatever it has not heard yet. It needs mu.
func (s *server) tell(j *liveJob) {
	w := j.wrapper
	if w == nil || w.last == protocol.EventReturn {
		return
	}
	switch life := &j.Life; {
	case life.State == protocol.Completed, life.Active() && life.Exit != nil && j.leftovers > 0:
		w.notices = append(w.notices, partingNotices(j)...)
		w.send(protocol.EventReturn, &j.record)
	case life.Cause != nil:
		if w.last != protocol.EventStopping {
			w.send(protocol.EventStopping, &j.record)
		}
	case j.tree != nil && w.last != protocol.EventAdmitted:
		if s.storeError != nil {
			w.notices = append(w.notices, fmt.Sprintf("job %s runs, but could not be recorded: %v", j.Job.ID, s.storeError))
		}
		if missing := j.tree.Missing(); missing != nil && !j.tree.Limited() && j.Run.Limits.MemoryFrom == "--memory" {
			w.notices = append(w.notices, fmt.Sprintf("the kernel does not enforce --memory for job %s: %v", j.Job.ID, missing))
		}
		w.send(protocol.EventAdmitted, &j.record)
	}
}

func partingNotices(j *liveJob) (notices []string) {
	if j.Life.State != protocol.Completed {
		notices = append(notices, fmt.Sprintf(
			"the command has returned, but job %[1]s is not finished: it left %[2]s running, until %[3]s from now at most. `tollrun job wait %[1]s` waits, `tollrun job cancel %[1]s` ends it",
			j.Job.ID, processes(j.leftovers), display.Duration(time.Until(j.Job.Deadline))))
	}
	if notice := heapNotice(&j.record); notice != "" {
		notices = append(notices, notice)
	}
	return notices
}

func processes(n int) string {
	if n == 1 {
		return "1 process"
	}
	return fmt.Sprintf("%d processes", n)
}

// attend carries a wrapper's conversation until it returns or dies.
func (s *server) attend(conn *protocol.Conn, j *liveJob, w *attachment) {
	_ = conn.SetDeadline(time.Time{})
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		s.hear(conn, j, w)
	}()
	defer func() { <-gone }()
	defer conn.Close()
	for {
		select {
		case <-gone:
			return
		case reply := <-w.outbox:
			if conn.WriteReply(reply) != nil || reply.Event == protocol.EventReturn {
				return
			}
		}
	}
}

func (s *server) hear(conn *protocol.Conn, j *liveJob, w *attachment) {
	for {
		request, err := conn.ReadRequest()
		s.mu.Lock()
		switch {
		case s.ctx.Err() != nil || j.wrapper != w || j.Life.State == protocol.Completed:
		case err != nil:
			j.wrapper = nil
			s.abandon(j)
		case request.Op == protocol.OpExit && request.Exit != nil:
			j.Life.Report(*request.Exit)
			s.advance(j, j.leftovers > 0)
		}
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// abandon handles a wrapper that is gone. It needs mu.
func (s *server) abandon(j *liveJob) {
	j.Life.Abandon(time.Now(), "its wrapper ended")
	s.advance(j, true)
}

// reattach gives a wrapper its job back after the daemon was restarted.
func (s *server) reattach(conn *protocol.Conn, p peer, id string) *protocol.Reply {
	s.mu.Lock()
	if j := s.jobs[id]; j != nil && j.Run.Wrapper == p.process {
		wrapper := s.attach(j, nil)
		s.mu.Unlock()
		s.attend(conn, j, wrapper)
		return nil
	}
	s.mu.Unlock()
	r, j, reply := s.find(p, id)
	if reply != nil || j != nil {
		return new(refusal(protocol.CodeNotFound, "the daemon has no record of job "+display.Cut(id, maxName)))
	}
	returned := attachment{outbox: make(chan protocol.Reply, 1)}
	returned.send(protocol.EventReturn, &r)
	return new(<-returned.outbox)
}
