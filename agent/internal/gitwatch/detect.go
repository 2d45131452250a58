package gitwatch

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/verdict"
)

// The rules of the notes that no classifier rule names.
const (
	ruleMaintenance = "git/maintenance"
	ruleManyFetches = "git/many-fetches"
)

// maintenanceTasks are what maintenance starts once it has found work to do. Most of its runs find none.
var maintenanceTasks = []string{"gc", "repack", "pack-objects", "multi-pack-index", "commit-graph", "prune"}

// handleLazyFetch charges a fetch to the command that needed the objects.
func (w *Watcher) handleLazyFetch(fetch *gitProcess) {
	cause := cmp.Or(w.running[fetch.Under], w.running[fetch.Parent])
	if cause == nil {
		// It started before its tree was watched.
		cause = describeParent(fetch)
		if cause == nil {
			return
		}
		w.running[cause.Process] = cause
	}
	g := cause.requested()
	g.fetches++
	g.noticed = fetch.Time
	first := g.decision == nil
	if first {
		g.decision = w.decide(g, fetch)
	}
	switch d := g.decision; {
	case d.job != "":
		w.options.Jobs.Fetched(d.job)
	case !d.Partial:
		return
	case d.Class == classifier.GitUntouched:
		w.countInLoop(g)
	case first:
		w.adopt(g)
	case d.onlyReported != "":
		w.report(g)
	}
	w.fetches.WithLabelValues(string(g.decision.Class)).Inc()
}

// handleMaintenance adopts a task's parent if that is maintenance which has detached.
func (w *Watcher) handleMaintenance(task *gitProcess) {
	if w.running[task.Parent] != nil {
		return
	}
	detached := describeParent(task)
	if detached == nil || !classifyWords(detached).Maintenance {
		return
	}
	// It is a fork without an exec, so no exit is reported for it: forgetEnded drops it.
	w.running[detached.Process] = detached
	task.outer, detached.noticed = detached, task.Time
	detached.decision = w.decide(detached, task)
	if d := detached.decision; d.Partial && d.job == "" {
		d.Class, d.Rule = classifier.GitOwned, ruleMaintenance
		w.adopt(detached)
	}
}

// describeParent reads from /proc a git process whose exec the tracer did not report.
func describeParent(child *gitProcess) *gitProcess {
	parent := proc.Process(child.Parent)
	described, err := parent.Describe()
	if err != nil || !verdict.IsGit(described.Argv) {
		return nil
	}
	grandparent, _ := parent.Parent()
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", parent.PID))
	return &gitProcess{Event: tracing.Event{Tree: child.Tree, Event: bpf.Event{
		Time: child.Time, UID: described.UID, Process: child.Parent, Parent: bpf.Process(grandparent),
		Argv: verdict.WithoutDirectories(described.Argv), Dir: cmp.Or(dir, child.Dir),
	}}}
}

// A fetchLoop is the ordinary commands of one parent that have fetched, as in a script's loop.
type fetchLoop struct {
	commands, fetches int
	last              time.Time
}

func (l *fetchLoop) isOver() bool { return time.Since(l.last) > verdict.Window }

// countInLoop never stops a command: a half-done checkout is worse than a large one.
func (w *Watcher) countInLoop(g *gitProcess) {
	loop := w.loops[g.Parent]
	if loop == nil || loop.isOver() {
		loop = &fetchLoop{}
		w.loops[g.Parent] = loop
	}
	loop.fetches++
	loop.last = time.Now()
	if g.fetches == 1 {
		loop.commands++
	}
	if loop.fetches >= int(g.decision.project.Git.MaxLazyFetches) {
		w.note(g, g.Parent, ruleManyFetches, fmt.Sprintf("%s by %s under pid %d; such commands are never stopped",
			fetchCount(loop.fetches), display.Count(max(loop.commands, 1), "git command"), g.Parent.PID))
	}
}

func fetchCount(n int) string {
	if n == 1 {
		return "1 lazy fetch"
	}
	return fmt.Sprintf("%d lazy fetches", n)
}
