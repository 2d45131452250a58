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
	// Ancestors are those of a new harness, the nearest first.
	Ancestors []proc.Process
	// Hookless is true if the harness sent the event itself, as `tollrun session` does.
	Hookless bool
	// Past and Job are set with Event.Command: its earlier runs, and what a job of it would show.
	Past    job.Past
	Job     job.Facts
	Steps   [][]string
	Machine Machine
	Notices []string
}

func (e HookRan) apply(s *Scheduler) {
	event := &e.Event
	event.Call = display.Cut(event.Call, job.MaxName)
	event.Subagent = display.Cut(event.Subagent, job.MaxName)
	owner := display.Cut(event.Owner(), job.MaxName)
	reply := protocol.Reply{Notices: e.Notices}
	s.machine = cmp.Or(e.Machine, s.machine)
	current := s.enterSession(e.Harness, *event, e.UserName)
	if current != nil && event.Harness != nil {
		reply.Notices = append(reply.Notices, s.ownChildren(current, *event, e.Within)...)
		if e.Hookless {
			s.beginHookless(current, event.Command, e.Job)
		} else {
			s.takeOverFromHookless(current, e.Ancestors, e.Within)
		}
	}
	s.trackRewrite(e)

	if current != nil && current.OwnsChildren {
		switch event.Moment {
		case protocol.BeforeCall:
			s.noteUsers(e.User, owner, e.Steps)
			if event.Command != nil && s.beginCall(current, e.call(owner, s.now), e.Client, &reply) {
				return // it waits, and the news stays for after the call
			}
		case protocol.AfterCall:
			s.endCall(current.Call(event.Call), event.Exit)
		case protocol.Stop, protocol.SessionEnd:
			s.closeCalls(current, owner)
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

func (e HookRan) call(owner string, now time.Time) *session.Call {
	return &session.Call{
		ID: e.Event.Call, Owner: owner, Subagent: e.Event.Subagent, Command: *e.Event.Command, Facts: e.Job, Steps: e.Steps, Past: e.Past, Hook: e.Hook, Began: now,
	}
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

// addNews lists the conversation's jobs that outlive their call, and all that was stopped or frozen.
func (s *Scheduler) addNews(reply *protocol.Reply, e HookRan, current *session.Session, owner string) {
	event := e.Event
	listener := session.Listener{User: e.User, Owner: owner, Call: event.Call, Subagent: event.Subagent, Last: event.Moment == protocol.Stop}
	ofCall := func(j *liveJob) bool { return event.Call != "" && j.Run.Call == event.Call }
	for _, j := range s.where(func(j *liveJob) bool {
		return j.User == e.User && (ofCall(j) || j.Owner == owner || j.Run.Conversation == owner)
	}) {
		if ofCall(j) && event.Moment == protocol.BeforeCall || j.Life.Unwrapped && j.Life.State == protocol.Queued {
			continue // that call is only about to start
		}
		if !ofCall(j) && !listener.Hears(j.Run.Subagent) {
			continue
		}
		told, reminded := j.Run.Told, j.Run.Reminded
		j.Run.Conversation = owner
		if s.stillRuns(j, event.Moment, ofCall(j) || event.Call == "" || event.MovedOn) {
			reply.Jobs = append(reply.Jobs, s.view(j))
		}
		if line := s.stillFrozen(j); line != "" && event.Moment != protocol.SessionEnd {
			reply.Messages = append(reply.Messages, line)
		}
		s.advance(j, j.Run.Told != told || j.Run.Reminded != reminded)
	}
	if event.Moment == protocol.SessionEnd {
		return // nobody would read it, and the conversation may be resumed
	}
	if current != nil {
		listener.Session = current.ID
		for _, call := range current.Calls() {
			if call.Open() && call.ID != "" && event.Moment == protocol.AfterCall && !event.MovedOn {
				listener.Running = append(listener.Running, call.ID)
			}
		}
	}
	for _, item := range s.news.Take(listener) {
		s.stateChanged = true
		s.delivering[e.Client] = append(s.delivering[e.Client], item)
		switch {
		case item.Stopped != nil:
			reply.Jobs = append(reply.Jobs, *item.Stopped)
		case item.Minor && listener.Last: // any line would keep the turn from ending
		default:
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
	case j.Life.Unwrapped && (j.Kind != protocol.Admitted && j.Git == nil || j.Run.Background || j.Life.MainEnded):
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
