package scheduler

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/protocol"
)

// noticeableWait is the least wait or freeze that the model is told of.
const noticeableWait = time.Second

// addStopToNews has the model hear of a stop through the hook: stderr and the exit status often vanish in a pipe.
func (s *Scheduler) addStopToNews(j *liveJob) {
	parent := s.jobs[j.Parent]
	if j.isIdleBuildDaemon() {
		return // nothing is lost with it
	}
	if j.caller != nil || parent != nil && parent.Life.Cause != nil { // the hook's denial, or the parent's line, says it
		return
	}
	stopped := j.View()
	stopped.State = protocol.Completed
	stopped.Outcome = j.Life.Cause.Outcome
	stopped.Command, stopped.Notes = nil, nil
	s.addToNews(j, session.Item{Stopped: &stopped})
}

// warnModel is for what the model must know before its turn ends.
func (s *Scheduler) warnModel(j *liveJob, line string) {
	s.addToNews(j, session.Item{Message: "tollrun: " + line})
}

// informModel is for what is only worth hearing beside a call's result.
func (s *Scheduler) informModel(j *liveJob, line string) {
	s.addToNews(j, session.Item{Message: "tollrun: " + line, Minor: true})
}

// named begins a line about a job, for its own model.
func (j *liveJob) named() string { return fmt.Sprintf("job %s (%s)", j.ID, j.shortLabel()) }

func (s *Scheduler) addToNews(j *liveJob, item session.Item) {
	item.User = j.User
	item.Job = j.ID
	item.Owner = cmp.Or(j.Run.Conversation, j.Owner)
	item.Call, item.Subagent = j.Run.Call, j.Run.Subagent
	if parent := s.jobs[j.Parent]; parent != nil && item.Call == "" {
		item.Call, item.Subagent = parent.Run.Call, parent.Run.Subagent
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
