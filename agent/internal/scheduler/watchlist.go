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
	// Headroom is the memory that jobs can take before one must be paused or ended.
	Headroom int64
	// MayPause is true when several jobs run and memory is short enough for a pause.
	MayPause bool
	// Waiters is true while jobs wait that a sample may let in.
	Waiters bool
}

// WatchedSession is what it takes to find a session's processes.
type WatchedSession struct {
	ID string
	session.Harness
	Alive     bool
	Within    string // the job that the harness runs in
	Variables []string
	Calls     []WatchedCall
	// Expecting is true while a heavy call's shell is due: that is claimed at once, and not after 100 ms.
	Expecting bool
}

// WatchedCall is a call that may still explain a process.
type WatchedCall struct {
	Variable        string
	Began, Returned time.Time
}

// Covers reports whether a process that started then can have been started by the call.
func (c WatchedCall) Covers(started time.Time) bool {
	return (&session.Call{Began: c.Began, Returned: c.Returned}).Covers(started)
}

// Watchlist returns the current one.
func (s *Scheduler) Watchlist(now time.Time) Watchlist {
	list := Watchlist{Headroom: s.headroom(), Suspended: map[string]proc.Process{}, MayTakeTurn: map[string]bool{}}
	var growth int64
	for _, j := range s.jobs {
		growth += j.usage.growth()
		list.Waiters = list.Waiters || j.waits() && s.hold == nil
		if j.suspended {
			list.Suspended[j.ID] = j.Run.Wrapper
		}
		if j.mayTakeTurn() {
			list.MayTakeTurn[j.ID] = true
		}
	}
	list.MayPause = len(s.started) > 1 && (growth > list.Headroom/16 || list.Headroom < s.settings.Pool/2)
	for _, each := range s.sessions {
		if !each.OwnsChildren || !s.settings.Sessions.Enabled {
			continue
		}
		watched := WatchedSession{ID: each.ID, Harness: each.Harness, Alive: each.Alive(), Within: each.Within, Variables: each.Variables}
		for _, call := range each.Calls() {
			watched.Calls = append(watched.Calls, WatchedCall{call.Variable, call.Began, call.Returned})
			due := (call.NeedsTurn || call.GitDir != "") && call.Shell == 0 && call.Covers(now) && now.Sub(call.Began) < grantLifetime
			watched.Expecting = watched.Expecting || due
		}
		list.Sessions = append(list.Sessions, watched)
	}
	return list
}
