//go:build unix

package runner

import (
	"slices"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
)

// findDetached marks the members that left their session on purpose, with their descendants. Rows come oldest first.
func (t *tree) findDetached(rows []proc.Status) map[int]bool {
	harness := t.harness
	members := map[int]proc.Status{}
	for _, row := range rows {
		members[row.PID] = row
	}
	isLeftover := func(row proc.Status) bool {
		_, hasParent := members[row.Parent]
		return !hasParent && (row.Process != t.record.Run.Main || t.record.Run.Leftover)
	}
	proven := func(row proc.Status) bool {
		return row.IgnoresHangup() && !harness.IgnoresHangup || isLeftover(row) && t.leftItsSession(row, harness.UnixSession)
	}
	anyProven := slices.ContainsFunc(rows, proven)

	kept := map[int]bool{}
	for _, row := range rows {
		// Node and its like undo nohup's signal mask, so there only the call's text tells.
		byText := t.record.Run.Detaches && (isLeftover(row) || row.Parent == t.record.Run.Main.PID && row.Threads > 1) && (!anyProven || row.Threads > 1)
		parent, hasParent := members[row.Parent]
		kept[row.PID] = kept[row.Parent] || (byText || proven(row)) && !isAutomated(row.Argv()) && (!hasParent || !isAutomated(parent.Argv()))
	}
	return kept
}

// leftItsSession tells setsid from a plain `&`. Both are outside the harness's Unix
// session, because each call's shell leads one. If that shell was never seen, a
// process that leads a session, or has moved to / as a daemon does, made its own.
func (t *tree) leftItsSession(row proc.Status, harnessSession int) bool {
	shell := t.record.Run.CallLeader
	if row.Session == harnessSession || row.Session == shell {
		return false
	}
	return shell != 0 || row.Session == row.PID || row.Dir() == "/" && t.record.Dir != "/"
}

func (t *tree) reportDetached() {
	if !t.record.Life.Unwrapped || t.record.Session == "" {
		return
	}
	t.handBackShared(true)
	if t.takeCensus(&proc.Sockets{}).Detached {
		t.post(scheduler.FoundDetached{ID: t.id})
	}
}
