package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Detached says that a job has a process that left its session on purpose, so it is kept as an orphan.
type Detached struct{ ID string }

func (e Detached) apply(s *Scheduler) {
	if j := s.jobs[e.ID]; j != nil && !j.Kept {
		j.Kept = true
		j.Note("it detached itself on purpose, so it stays until `tollrun clean --all`")
		s.advance(j, true)
	}
}

// Keep is `job keep`: all of the job outlives its harness.
type Keep struct {
	Client Client
	ID     string
}

func (e Keep) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil || j.Life.Cause != nil {
		s.refuse(e.Client, protocol.CodeBadRequest, "job "+e.ID+" has ended, so it cannot be kept")
		return
	}
	j.Kept, j.Run.KeptWhole = true, true
	s.advance(j, true)
	s.reply(e.Client, protocol.Reply{Job: new(s.view(j))})
}

// Clean ends the viewer's orphans now, and with All the kept ones too. The reply lists them.
type Clean struct {
	Client      Client
	Viewer      job.Viewer
	All, DryRun bool
}

func (e Clean) apply(s *Scheduler) {
	orphans := s.where(func(j *liveJob) bool { return j.Orphan && e.Viewer.MayUse(j.User) })
	ending := slices.DeleteFunc(slices.Clone(orphans), func(j *liveJob) bool { return (j.Kept || s.keptWithRelative(j)) && !e.All })
	reply := protocol.Reply{Jobs: s.views(ending)}
	if !e.DryRun {
		for _, j := range ending {
			j.Kept = false
		}
		for _, j := range orphans {
			s.cleanOrphan(j, cancelCause(j, "`tollrun clean`"))
		}
	}
	s.reply(e.Client, reply)
}

// cleanAt is when an orphan's grace is over.
func (s *Scheduler) cleanAt(j *liveJob) time.Time {
	if !j.Orphan || j.cleaned || !j.Life.Active() {
		return time.Time{}
	}
	if from := s.session(j.Session); from != nil {
		return from.Ended.Add(time.Duration(s.settings.Sessions.OrphanGrace))
	}
	return j.Started // its session was lost with a store
}

func (s *Scheduler) cleanOrphan(j *liveJob, cause job.Cause) {
	j.cleaned = true
	switch {
	case s.keptWithRelative(j):
		j.Kept = true
		s.save(j)
	case !j.Kept:
		s.requestStop(j, cause)
	case j.Life.Unwrapped && !j.Run.KeptWhole:
		s.emit(StopAttached{j.ID})
	}
}

// keptWithRelative keeps a wrapper's job and the call that holds the wrapper together: the end of one is the end of the other.
func (s *Scheduler) keptWithRelative(j *liveJob) bool {
	if parent := s.jobs[j.Parent]; parent != nil && parent.Kept && !j.Life.Unwrapped {
		return true
	}
	return len(s.where(func(child *liveJob) bool { return child.Parent == j.ID && child.Kept && child.Log == "" })) > 0
}

// keptNotices tells the user, as a session begins, if kept orphans hold much memory.
func (s *Scheduler) keptNotices(user job.User) []string {
	var count int
	var memory int64
	for _, j := range s.started {
		if j.User == user && j.Orphan && j.Kept {
			count, memory = count+1, memory+j.usage.own
		}
	}
	if count == 0 || memory < min(512<<20, s.settings.Pool/8) {
		return nil
	}
	return []string{fmt.Sprintf("earlier sessions left %s running, with %s of memory. `tollrun sessions` lists them, and `tollrun clean --all` ends them",
		display.Count(count, "kept job"), display.Size(memory))}
}
