//go:build unix

package runner

import (
	"slices"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
)

// splitDetached sorts a tree's members into those that left their session on
// purpose, with their descendants, and the rest.
func (t *tree) splitDetached() (detached, attached []proc.Process) {
	harness := t.runner.sessionOf(func(s scheduler.WatchedSession) bool { return s.ID == t.record.Session })
	members := map[int]proc.Status{}
	var rows []proc.Status // oldest first, so parents come before their children
	for _, member := range t.members() {
		if status, err := member.Status(); err == nil {
			members[member.PID], rows = status, append(rows, status)
		}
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
		automated := isAutomated(row.Argv()) || hasParent && isAutomated(parent.Argv())
		kept[row.PID] = kept[row.Parent] || (byText || proven(row)) && !automated
		if kept[row.PID] {
			detached = append(detached, row.Process)
		} else {
			attached = append(attached, row.Process)
		}
	}
	return detached, attached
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
	if !t.record.Life.Unwrapped {
		return
	}
	t.handBackShared(true)
	if detached, _ := t.splitDetached(); len(detached) > 0 {
		t.post(scheduler.Detached{ID: t.id})
	}
}

// stopAttached ends what a kept job has besides the processes that it is kept for.
func (t *tree) stopAttached() {
	t.handBackShared(true)
	if _, attached := t.splitDetached(); len(attached) > 0 {
		t.runner.spawn(func() { t.runner.endProcesses(attached) })
		t.post(scheduler.TreeChanged{ID: t.id, Tree: t.cgroup.Save(), Note: "cleaned up " + scheduler.Processes(len(attached)) + " that had not detached"})
	}
}
