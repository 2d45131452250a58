package scheduler

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/internal/display"
)

// Line says in a few words what the queue is doing, as in "npm test (api) waits 40s behind cargo build (web)".
func (s *Scheduler) Line(viewer job.Viewer, now time.Time) string {
	var first, holder *liveJob
	var waiting, running, frozen int
	for _, resource := range s.queue.Resources() {
		waiters, holders := s.queue.Waiters(resource), s.queue.Holders(resource)
		waiting += len(waiters)
		running += len(holders)
		if first == nil && len(waiters) > 0 {
			first = s.jobs[waiters[0].ID]
			if len(holders) > 0 {
				holder = s.jobs[holders[0]]
			}
		}
	}
	var used int64
	for _, j := range s.started {
		used += j.last.Memory
		if j.freeze != nil && !j.waits() {
			frozen++
		}
	}

	var parts []string
	add := func(when bool, format string, count int) {
		if when {
			parts = append(parts, fmt.Sprintf(format, count))
		}
	}
	if s.pause != nil {
		parts = append(parts, "queue paused")
	}
	if first != nil {
		wait := fmt.Sprintf("%s waits %s", s.briefName(viewer, first), display.Duration(max(now.Sub(first.Run.Since).Truncate(time.Second), time.Second)))
		if holder != nil {
			wait += " behind " + s.briefName(viewer, holder)
		}
		parts = append(parts, wait)
	}
	add(waiting > 1, "%d more waiting", waiting-1)
	add(first == nil && running > 0, "%d running", running)
	add(frozen > 0, "%d paused for memory", frozen)
	if len(parts) == 0 {
		parts = append(parts, "idle")
	}
	if first == nil && used >= 1<<20 {
		parts = append(parts, "jobs use "+display.Size(used))
	}
	return strings.Join(parts, ", ")
}

// briefName is a job's public name and its worktree, as far as the viewer may see them.
func (s *Scheduler) briefName(viewer job.Viewer, j *liveJob) string {
	const longest = 24
	view := s.viewFor(viewer, j)
	name := display.Cut(job.PublicName(view), longest)
	switch {
	case view.Foreign:
		return "a job of " + view.User
	case view.Worktree == "":
		return name
	}
	return fmt.Sprintf("%s (%s)", name, display.Cut(path.Base(view.Worktree), longest))
}
