package scheduler

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/proc"
)

// Watchlist is what the sampler has to look at in its next tick.
type Watchlist struct {
	Sessions []WatchedSession // those that own their children, oldest first
	// Suspended are the waiters whose wrappers are stopped.
	Suspended map[string]proc.Process
	// MayTakeTurn are the jobs in which a heavy program would wait for a turn.
	MayTakeTurn map[string]bool
	// Tight is true once jobs have a third of the memory, so that one may soon be frozen.
	Tight bool
	// Waiters is true while jobs wait, or are frozen, that a sample may let go on.
	Waiters bool
}

// WatchedSession is what it takes to find a session's processes.
type WatchedSession struct {
	ID string
	session.Harness
	Alive     bool
	Within    string // the job that the harness runs in
	Project   string
	Variables []string
	Calls     []WatchedCall
	// Expecting is true while a heavy call's shell is due: that is claimed at once, and not after 100 ms.
	Expecting bool
	// Hookless is true where a call may begin at any time, unannounced.
	Hookless bool
}

// WatchedCall is a call that may still explain a process.
type WatchedCall struct {
	Variable        string
	Began, Returned time.Time
	// Placed is true once its job runs and no heavy program in it would have to wait.
	Placed bool
	Shell  int // its pid, if it was seen
	Steps  [][]string
}

// Covers reports whether a process that started then can have been started by the call.
func (c WatchedCall) Covers(started time.Time) bool {
	return (&session.Call{Began: c.Began, Returned: c.Returned}).Covers(started)
}

// Watchlist returns the current one.
func (s *Scheduler) Watchlist(now time.Time) Watchlist {
	list := Watchlist{Tight: s.plan.Free < s.plan.Capacity*2/3, Suspended: map[string]proc.Process{}, MayTakeTurn: map[string]bool{}}
	for _, j := range s.jobs {
		list.Waiters = list.Waiters || j.waits() && s.pause == nil || j.freeze != nil
		if s.queue.Suspended(j.ID) {
			list.Suspended[j.ID] = j.Run.Wrapper
		}
		if j.mayTakeTurn() {
			list.MayTakeTurn[j.ID] = true
		}
	}
	for _, each := range s.sessions {
		if !each.OwnsChildren || !s.settings.Sessions.Enabled {
			continue
		}
		watched := WatchedSession{ID: each.ID, Harness: each.Harness, Alive: each.Alive(), Within: each.Within, Project: each.Project, Variables: each.Variables}
		if each.Hookless != nil {
			watched.Hookless = each.Alive() && s.launchedBy(each) == nil
			watched.Calls = []WatchedCall{{Began: each.Started, Returned: each.Ended, Placed: true}}
		}
		for _, call := range each.Calls() {
			j := s.jobs[call.Job]
			watched.Calls = append(watched.Calls, WatchedCall{call.Variable, call.Began, call.Returned, j != nil && j.hasTree() && !j.mayTakeTurn(), call.Shell, call.Steps})
			due := (call.NeedsTurn || call.GitDir != "") && call.Shell == 0 && call.Covers(now) && now.Sub(call.Began) < grantLifetime
			watched.Expecting = watched.Expecting || due
		}
		list.Sessions = append(list.Sessions, watched)
	}
	return list
}
