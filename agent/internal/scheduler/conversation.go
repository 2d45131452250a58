package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	callReturned = "the tool call returned"
	// callLifetime is longer than any harness lets a call run.
	callLifetime = 3 * time.Hour
)

type callKey struct {
	user job.User
	id   string
}

// A rewrittenCall is what the wrappers of one rewritten command share.
type rewrittenCall struct {
	firstSubmitted time.Time // its one wait counts from here
	returned       bool
}

func (s *Scheduler) rewrittenCallOf(j *liveJob) rewrittenCall {
	key := callKey{j.User, j.Run.Call}
	call, _ := s.rewrites.get(key, s.now)
	if call.firstSubmitted.IsZero() {
		call.firstSubmitted = j.Created
	}
	if key.id != "" {
		s.rewrites.put(key, call, s.now, callLifetime)
	}
	return call
}

// HookRan is one run of the hook. It gets one reply, unless its call has to wait.
type HookRan struct {
	Hook     proc.Process
	Client   Client
	User     job.User
	UserName string
	Event    protocol.HookEvent
	// Harness is zero if the hook's parent is none.
	Harness session.Harness
	// Within are the jobs that a new harness was found in, innermost first.
	Within []Enclosing
	// Past and Job are set with Event.Command: its earlier runs, and what a job of it would show.
	Past    job.Past
	Job     job.Facts
	Machine Machine
	Notices []string
}

func (e HookRan) apply(s *Scheduler) {
	event := &e.Event
	event.Call = display.Cut(event.Call, job.MaxName)
	owner := display.Cut(event.Owner(), job.MaxName)
	reply := protocol.Reply{Notices: e.Notices}
	current := s.enterSession(e, owner, &reply)
	s.trackRewrite(e)

	if current != nil && current.OwnsChildren {
		switch event.Moment {
		case protocol.BeforeCall:
			if event.Command != nil && s.beginCall(current, e, owner, &reply) {
				return // it waits, and the news stays for after the call
			}
		case protocol.AfterCall:
			s.endCall(current.Call(event.Call), event.Exit)
		case protocol.Stop, protocol.SessionEnd:
			s.endTurnOf(current, owner)
		}
	}
	switch event.Moment {
	case protocol.AfterCall, protocol.Stop, protocol.SessionEnd:
		s.addNews(&reply, e, current, owner)
	case protocol.BeforeCall:
		if event.MovedOn {
			s.addNews(&reply, e, current, owner)
		}
	}
	s.reply(e.Client, reply)
}

func (s *Scheduler) trackRewrite(e HookRan) {
	key := callKey{e.User, e.Event.Call}
	call, known := s.rewrites.get(key, s.now)
	isRewrite := func(r protocol.Record) bool { return r.Kind == protocol.RecordRewrite }
	switch {
	case e.Event.Moment == protocol.BeforeCall && key.id != "" && slices.ContainsFunc(e.Event.Records, isRewrite):
		s.rewrites.put(key, rewrittenCall{}, s.now, callLifetime)
	case e.Event.Moment == protocol.AfterCall && known:
		call.returned = true // a call in the background returns before its wrapper has reached us
		s.rewrites.put(key, call, s.now, callLifetime)
	}
}

// addNews lists the conversation's jobs that outlive their call, and all that was stopped or paused.
func (s *Scheduler) addNews(reply *protocol.Reply, e HookRan, current *session.Session, owner string) {
	event := e.Event
	ofCall := func(j *liveJob) bool { return event.Call != "" && j.Run.Call == event.Call }
	for _, j := range s.where(func(j *liveJob) bool {
		return j.User == e.User && (ofCall(j) || j.Owner == owner || j.Run.Conversation == owner)
	}) {
		if ofCall(j) && event.Moment == protocol.BeforeCall || j.Life.Unwrapped && j.Life.State == protocol.Queued {
			continue // that call is only about to start
		}
		told, reminded := j.Run.Told, j.Run.Reminded
		j.Run.Conversation = owner
		if s.stillRuns(j, event.Moment, ofCall(j) || event.Call == "" || event.MovedOn) {
			reply.Jobs = append(reply.Jobs, s.view(j))
		}
		if line := s.stillPaused(j); line != "" && event.Moment != protocol.SessionEnd {
			reply.Messages = append(reply.Messages, line)
		}
		s.advance(j, j.Run.Told != told || j.Run.Reminded != reminded)
	}
	if event.Moment == protocol.SessionEnd {
		return // nobody would read it, and the conversation may be resumed
	}
	var sessionID string
	var running []string
	if current != nil {
		sessionID = current.ID
		for _, call := range current.Calls() {
			if call.Open() && call.ID != "" && event.Moment == protocol.AfterCall && !event.MovedOn {
				running = append(running, call.ID)
			}
		}
	}
	for _, item := range s.news.Take(e.User, sessionID, owner, event.Call, running) {
		s.stateChanged, s.delivering[e.Client] = true, append(s.delivering[e.Client], item)
		if item.Stopped != nil {
			reply.Jobs = append(reply.Jobs, *item.Stopped)
		} else {
			reply.Messages = append(reply.Messages, item.Message)
		}
	}
	slices.SortFunc(reply.Jobs, job.ByAge)
}

// Undelivered says that a hook had given up before its reply came. The next one gets its news.
type Undelivered struct{ Client Client }

func (e Undelivered) apply(s *Scheduler) {
	for _, item := range s.delivering[e.Client] {
		s.news.Add(item)
		s.stateChanged = true
	}
	delete(s.delivering, e.Client)
}

// stillRuns yields a job whose caller has moved on, and reports whether that is news to the model.
func (s *Scheduler) stillRuns(j *liveJob, moment protocol.Moment, ofCall bool) bool {
	once := func(told *bool) bool {
		first := !*told
		*told = true
		return first
	}
	switch {
	case j.Life.Cause != nil, j.Life.State == protocol.Reaped:
		return false
	// The harness itself tells of its calls and helpers, and of a check that it runs in the background.
	case j.Life.Unwrapped && (j.Kind == protocol.Call || j.Kind == protocol.Helper || j.Run.Background || j.Life.MainEnded):
		return false
	case moment == protocol.SessionEnd:
		j.Life.Yield(s.now, "its conversation ended")
		return false
	case moment == protocol.Stop:
		j.Life.Yield(s.now, "its conversation's turn ended")
		return once(&j.Run.Reminded)
	case j.Kind == protocol.Adopted: // maintenance in the background is no news
		return false
	case ofCall:
		j.Life.Yield(s.now, callReturned)
	case j.Run.Call != "" && j.Life.Unattended == "": // a parallel call still waits for it
		return false
	}
	return once(&j.Run.Told)
}

// addStopToNews has the model hear of a stop through the hook: stderr and the exit status often vanish in a pipe.
func (s *Scheduler) addStopToNews(j *liveJob) {
	parent := s.jobs[j.Parent]
	if j.caller != 0 || parent != nil && parent.Life.Cause != nil { // the hook's denial, or the parent's line, says it
		return
	}
	stopped := j.View()
	stopped.State, stopped.Outcome = protocol.Completed, j.Life.Cause.Outcome
	stopped.Command, stopped.Notes = nil, nil
	s.addToNews(j, session.Item{Stopped: &stopped})
}

func (s *Scheduler) notifyModel(j *liveJob, line string) {
	s.addToNews(j, session.Item{Message: "tollrun: " + line})
}

func (s *Scheduler) addToNews(j *liveJob, item session.Item) {
	item.User, item.Owner, item.Call = j.User, cmp.Or(j.Run.Conversation, j.Owner), j.Run.Call
	if parent := s.jobs[j.Parent]; parent != nil && item.Call == "" {
		item.Call = parent.Run.Call
	}
	if item.Call == "" && item.Owner == j.UserName {
		return // a person's own command
	}
	if j.Kind == protocol.Helper {
		item.Session = j.Session
	}
	s.news.Add(item)
	s.stateChanged = true
}
