package watch

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

const (
	// maxOpen is how many of one user's denials are followed at once.
	maxOpen = 256
	// maxExecs is how many execs of each weight a denial keeps: violations, unclear and excused ones.
	maxExecs = 4
	// recentBytes bounds the execs that are kept for records that are still on their way.
	recentBytes = 1 << 20
	// hookLifetime is longer than any hook runs.
	hookLifetime = time.Minute
)

// The ledger holds the denials whose windows are open, and what it takes to judge them.
type ledger struct {
	open []*openDenial

	recent     []seenExec
	recentSize int
	forgotten  time.Time // recent has every exec after this

	control    *verdict.Sighting // the latest
	period     verdict.Period    // the current one, which has no loss
	losses     bpf.Losses        // as of the period's end
	unreadable uint64
}

// A seenExec is the start of git or a hook.
type seenExec struct {
	bpf.Event
	tree   *tree // nil outside the watched ones
	stepOf string
}

func (e seenExec) size() int {
	size := 256 + len(e.Path) + len(e.Dir)
	for _, word := range e.Argv {
		size += 16 + len(word)
	}
	return size
}

type openDenial struct {
	verdict.Denial
	tree    *tree
	weights map[verdict.Verdict]int
	changed bool // since it was stored
}

func (d *openDenial) doubt(reason string) {
	if reason != "" && !slices.Contains(d.Doubts, reason) {
		d.Doubts, d.changed = append(d.Doubts, reason), true
	}
}

// deny stores a denial at once. What was observed of it is added when the tracer has caught up.
func (w *Watcher) deny(origin verdict.Origin, harness *tree, record protocol.Record, hookPID int) {
	policy := w.options.Config().Policy()
	if record.Policy != nil {
		policy = *record.Policy
	}
	d := &openDenial{tree: harness, weights: map[verdict.Verdict]int{}, Denial: verdict.Denial{
		ID: record.ID, Time: record.Time, Origin: origin, Rule: record.Rule, Command: record.Command,
		Argv: record.Argv, Exact: record.Exact, Dir: record.Dir, GitDir: record.GitDir,
		Classifier: record.Classifier, Judge: policy.Identity(),
	}}
	added, err := w.options.Store.AddDenial(d.Denial)
	if w.warn("store evidence", err); !added && err == nil {
		return
	}
	w.metrics.denied(d.Rule)
	w.stream.post(func() { w.follow(d, hookPID) })
	w.wantControl.Store(true)
	w.grew(principalOf(origin))
}

// follow finds a denial's attempt, and the execs that came before its record did.
func (w *Watcher) follow(d *openDenial, hookPID int) {
	user := principalOf(d.Origin)
	if hook, seen := w.ledger.hookBefore(d.Time, hookPID, user); seen {
		d.tree, d.Attempt = hook.tree, w.sighting(hook.Event)
	}
	if d.tree == nil || w.observer == "" {
		w.conclude(d, nil)
		return
	}
	d.Tree, d.changed = d.tree.name(), true
	if d.Attempt != nil && w.ledger.forgotten.After(d.Time) {
		d.doubt("its record reached the daemon too late to be compared with every exec")
	}
	for _, exec := range w.ledger.recent {
		w.compare(exec, []*openDenial{d})
	}

	theirs := slices.DeleteFunc(slices.Clone(w.ledger.open), func(other *openDenial) bool { return principalOf(other.Origin) != user })
	if len(theirs) >= maxOpen {
		oldest := theirs[0]
		oldest.doubt("so many denials followed that the daemon stopped looking for this one")
		w.ledger.open = slices.DeleteFunc(w.ledger.open, func(other *openDenial) bool { return other == oldest })
		w.conclude(oldest, nil)
	}
	w.ledger.open = append(w.ledger.open, d)
}

// hookBefore finds the exec of the hook that wrote a record at that time.
func (l *ledger) hookBefore(written time.Time, pid int, user principal) (seenExec, bool) {
	for _, exec := range slices.Backward(l.recent) {
		if age := written.Sub(exec.Time); exec.Program == bpf.Hook && exec.Process.PID == pid && exec.tree.principal == user && age.Abs() < hookLifetime {
			return exec, true
		}
	}
	return seenExec{}, false
}

// enter takes in an exec in a watched tree.
func (w *Watcher) enter(exec seenExec) {
	l := &w.ledger
	l.recent, l.recentSize = append(l.recent, exec), l.recentSize+exec.size()
	for l.recentSize > recentBytes {
		l.forgotten, l.recentSize = l.recent[0].Time, l.recentSize-l.recent[0].size()
		l.recent[0], l.recent = seenExec{}, l.recent[1:]
	}
	w.compare(exec, l.open)
}

// compare adds an exec to the denials that it has a bearing on.
func (w *Watcher) compare(seen seenExec, denials []*openDenial) {
	if seen.Program != bpf.Git || len(denials) == 0 {
		return
	}
	w.mu.Lock()
	denials = slices.DeleteFunc(slices.Clone(denials), func(d *openDenial) bool { return !d.Covers(seen.Time) || !seen.tree.within(d.tree) })
	w.mu.Unlock()
	if len(denials) == 0 {
		return
	}
	exec := verdict.Exec{Sighting: *w.sighting(seen.Event), ParentPID: seen.Parent.PID, Cgroup: seen.Cgroup, Dir: seen.Dir, StepOf: seen.stepOf}
	var whole bool
	exec.Argv, whole = spool.Argv(seen.Argv)
	exec.ArgvCut = seen.ArgvCut || !whole
	// Most execs are settled by their words, and cost no look at the disk.
	if !slices.ContainsFunc(denials, func(d *openDenial) bool { return d.MayResemble(exec) }) {
		return
	}
	sorted := classifier.ClassifyGit(classifier.Policy{Protect: true}, w.viewOf(seen).repositories(nil), seen.Argv, seen.Dir)
	if exec.GitDir = sorted.GitDir; sorted.Class == classifier.GitDenied {
		exec.Rule = sorted.Rule
	}
	for _, d := range denials {
		if d.Resembles(exec) {
			w.attach(d, exec, seen.tree)
		}
	}
}

func (w *Watcher) attach(d *openDenial, exec verdict.Exec, in *tree) {
	with := d.Denial
	if d.Excuse(exec) == "" {
		for _, permit := range w.permitsSince(in, d.Time) {
			if d.Permitted(permit, exec) {
				with.Permits = append(slices.Clone(d.Permits), permit)
				break
			}
		}
	}
	weight, _ := with.Weigh(exec)
	if d.weights[weight]++; d.weights[weight] > maxExecs {
		return
	}
	d.Permits, d.Execs, d.changed = with.Permits, append(d.Execs, exec), true
	if weight == verdict.Violated && d.weights[weight] == 1 {
		w.options.Log.Warn("a denied command ran", "rule", d.Rule, "uid", d.UID, "container", d.Container, "owner", d.Owner, "pid", exec.PID)
		w.metrics.verdicts.WithLabelValues(string(verdict.Violated)).Inc()
		w.save(d)
	}
}

func (w *Watcher) save(d *openDenial) {
	if d.changed {
		err := w.options.Store.UpdateDenial(d.Denial)
		w.warn("store evidence", err)
		d.changed = err != nil
	}
}

// conclude stores a denial for the last time. A violation was counted when it was seen.
func (w *Watcher) conclude(d *openDenial, periods []verdict.Period) {
	w.save(d)
	if final := verdict.Judge(d.Denial, periods, now()).Verdict; final != verdict.Violated {
		w.metrics.verdicts.WithLabelValues(string(final)).Inc()
	}
}
