package scheduler

import (
	"fmt"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/display"
)

// beginFreeze stops a job's tree from running. A job that wants a slot is frozen for that, and any other for memory.
func (s *Scheduler) beginFreeze(j *liveJob) {
	j.freeze = &freeze{}
	j.Pauses++
	j.Run.FrozenSince = s.now
	s.emit(FreezeTree{j.ID, true})
	s.save(j)
}

// freezeReason follows "was paused".
func (j *liveJob) freezeReason() string { return strings.TrimPrefix(j.WaitedFor, "paused ") }

// frozenSince is how long the present freeze has lasted.
func (j *liveJob) frozenSince(now time.Time) time.Duration {
	if j.freeze == nil {
		return 0
	}
	return now.Sub(j.Run.FrozenSince)
}

// thaw ends a job's freeze, if it has one, and moves its deadline by the time that it lost.
func (s *Scheduler) thaw(j *liveJob) {
	if j.freeze == nil {
		return
	}
	lost := j.frozenSince(s.now)
	j.freeze = nil
	j.Run.FrozenSince = time.Time{}
	j.Waited += lost
	j.frozenFor += lost
	j.trend.at = s.now
	if !j.Deadline.IsZero() {
		j.Deadline = j.Deadline.Add(lost)
	}
	s.emit(FreezeTree{j.ID, false})
	s.save(j)
}

// thawInMidRun also warns of what the freeze may have done to the job's own timers.
func (s *Scheduler) thawInMidRun(j *liveJob) {
	if lost := j.frozenSince(s.now); lost >= noticeableWait/4 {
		s.warnModel(j, fmt.Sprintf("%s was paused for %s in mid-run (%s). The command itself was not slow, and a timeout in that run may be false.",
			j.named(), display.Duration(lost), j.freezeReason()))
	}
	s.thaw(j)
}

// stillFrozen is the line for a model whose call has returned while its job is frozen. It comes once.
func (s *Scheduler) stillFrozen(j *liveJob) string {
	if j.freeze == nil || j.freeze.told || j.Life.Unattended == "" {
		return ""
	}
	j.freeze.told = true
	return fmt.Sprintf("tollrun: %s has NOT finished: it has been paused for %s (%s), and goes on by itself. The command is not slow. Do not start it again.",
		j.named(), display.Duration(j.frozenSince(s.now)), j.freezeReason())
}
