package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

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
	j.Run.KeptWhole = true
	s.keep(j)
	s.reply(e.Client, protocol.Reply{Job: new(s.view(j))})
}

// Clean ends the viewer's orphans now, and with All the kept ones and the idle build daemons too. The reply lists them.
type Clean struct {
	Client      Client
	Viewer      job.Viewer
	All, DryRun bool
}

func (e Clean) apply(s *Scheduler) {
	orphans := s.where(func(j *liveJob) bool { return j.Orphan && e.Viewer.MayUse(j.User) })
	ending := slices.DeleteFunc(slices.Clone(orphans), func(j *liveJob) bool { return (j.Kept || s.keptWithRelative(j)) && !e.All })
	daemons := s.where(func(j *liveJob) bool { return e.All && j.isIdleBuildDaemon() && e.Viewer.MayUse(j.User) })
	reply := protocol.Reply{Jobs: s.views(slices.Concat(ending, daemons))}
	if !e.DryRun {
		for _, j := range daemons {
			s.requestStop(j, cancelCause(j, "`tollrun clean`"))
		}
		for _, j := range ending {
			j.Kept = false
		}
		for _, j := range orphans {
			s.cleanOrphan(j, cancelCause(j, "`tollrun clean`"), e.All, false)
		}
	}
	s.reply(e.Client, reply)
}

// cleanAt is when an orphan's grace is over. That runs from its harness's end, or from its last use.
func (s *Scheduler) cleanAt(j *liveJob) time.Time {
	if !j.Orphan || !j.cleaned.IsZero() || !j.Life.Active() || j.activity.Connected {
		return time.Time{}
	}
	from := s.session(j.Session)
	if from == nil {
		return j.Started // its session was lost with a store
	}
	return slices.MaxFunc([]time.Time{from.Ended, j.used}, time.Time.Compare).Add(time.Duration(s.settings.Sessions.OrphanGrace))
}

// cleanOrphan ends what is not kept. Unless it is to end whole, the runner looks once more: something may have detached, or connected.
func (s *Scheduler) cleanOrphan(j *liveJob, cause job.Cause, whole, unlessUsed bool) {
	j.cleaned = s.now
	switch {
	case s.keptWithRelative(j):
		s.keep(j)
	case j.Kept && (j.Run.KeptWhole || !j.Life.Unwrapped):
	case j.Kept || !whole && j.Life.Unwrapped && j.phase >= starting:
		s.emit(StopAllBut{ID: j.ID, Spare: Detached, Cause: cause, UnlessUsed: unlessUsed})
	default:
		s.requestStop(j, cause)
	}
}

// keptWithRelative keeps a wrapper's job and the call that holds the wrapper together: the end of one is the end of the other.
// So it is with a container and its client.
func (s *Scheduler) keptWithRelative(j *liveJob) bool {
	if client := s.jobs[j.Run.Client]; client != nil && client.Kept && client.Run.KeptWhole {
		return true
	}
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
			count++
			memory += j.size()
		}
	}
	if count == 0 || memory < min(512<<20, s.settings.JobMemory()/8) {
		return nil
	}
	return []string{fmt.Sprintf("earlier sessions left %s running, with %s of memory. `tollrun sessions` lists them, and `tollrun clean --all` ends them",
		display.Count(count, "kept job"), display.Size(memory))}
}
