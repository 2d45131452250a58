package evidence

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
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

	recent     []tracing.Event
	recentSize int
	forgotten  time.Time // recent has every exec after this

	control *verdict.Sighting // the latest
	period  verdict.Period    // the current one, which has no loss
	losses  bpf.Losses        // as of the period's end
}

type openDenial struct {
	verdict.Denial
	tree    *tracing.Tree
	weights map[verdict.Verdict]int
	changed bool // since it was stored
}

func (d *openDenial) doubt(reason string) {
	if reason != "" && !slices.Contains(d.Doubts, reason) {
		d.Doubts, d.changed = append(d.Doubts, reason), true
	}
}

// deny stores a denial at once. What was observed of it is added when the tracer has caught up.
func (r *Recorder) deny(origin verdict.Origin, harness *tracing.Tree, record protocol.Record, hookPID int) {
	policy := r.options.Config().Policy()
	if record.Policy != nil {
		policy = *record.Policy
	}
	d := &openDenial{tree: harness, weights: map[verdict.Verdict]int{}, Denial: verdict.Denial{
		ID: record.ID, Time: record.Time, Origin: origin, Rule: record.Rule, Command: record.Command,
		Argv: record.Argv, Exact: record.Exact, Dir: record.Dir, GitDir: record.GitDir,
		Classifier: record.Classifier, Judge: policy.Identity(),
	}}
	added, err := r.options.Store.AddDenial(d.Denial)
	if r.warn("store evidence", err); !added && err == nil {
		return
	}
	r.metrics.denied(d.Rule)
	r.events.Post(func() { r.follow(d, hookPID) })
	r.wantControl.Store(true)
	r.grew(userOf(origin))
}

// follow finds a denial's attempt, and the execs that came before its record did.
func (r *Recorder) follow(d *openDenial, hookPID int) {
	user := userOf(d.Origin)
	if hook, seen := r.ledger.hookBefore(d.Time, hookPID, user); seen {
		d.tree, d.Attempt = hook.Tree, r.sighting(hook)
	}
	if d.tree == nil || r.observer == "" {
		r.conclude(d, nil)
		return
	}
	d.Tree, d.changed = d.tree.Name(), true
	if d.Attempt != nil && r.ledger.forgotten.After(d.Time) {
		d.doubt("its record reached the daemon too late to be compared with every exec")
	}
	for _, exec := range r.ledger.recent {
		r.compare(exec, []*openDenial{d})
	}

	theirs := slices.DeleteFunc(slices.Clone(r.ledger.open), func(other *openDenial) bool { return userOf(other.Origin) != user })
	if len(theirs) >= maxOpen {
		oldest := theirs[0]
		oldest.doubt("so many denials followed that the daemon stopped looking for this one")
		r.ledger.open = slices.DeleteFunc(r.ledger.open, func(other *openDenial) bool { return other == oldest })
		r.conclude(oldest, nil)
	}
	r.ledger.open = append(r.ledger.open, d)
}

// hookBefore finds the exec of the hook that wrote a record at that time.
func (l *ledger) hookBefore(written time.Time, pid int, user tracing.User) (tracing.Event, bool) {
	for _, exec := range slices.Backward(l.recent) {
		if age := written.Sub(exec.Time); exec.Program == bpf.Hook && exec.Process.PID == pid && exec.Tree.User == user && age.Abs() < hookLifetime {
			return exec, true
		}
	}
	return tracing.Event{}, false
}

// addExec takes in an exec in a watched tree.
func (r *Recorder) addExec(exec tracing.Event) {
	l := &r.ledger
	l.recent, l.recentSize = append(l.recent, exec), l.recentSize+exec.Size()
	for l.recentSize > recentBytes {
		l.forgotten, l.recentSize = l.recent[0].Time, l.recentSize-l.recent[0].Size()
		l.recent[0], l.recent = tracing.Event{}, l.recent[1:]
	}
	r.compare(exec, l.open)
}

// compare adds an exec to the denials that it has a bearing on.
func (r *Recorder) compare(seen tracing.Event, denials []*openDenial) {
	if seen.Program != bpf.Git || len(denials) == 0 {
		return
	}
	denials = slices.DeleteFunc(slices.Clone(denials), func(d *openDenial) bool { return !d.Covers(seen.Time) || !seen.Tree.Within(d.tree) })
	if len(denials) == 0 {
		return
	}
	exec := verdict.Exec{Sighting: *r.sighting(seen), ParentPID: seen.Parent.PID, Cgroup: seen.Cgroup, Dir: seen.Dir, StepOf: seen.StepOf}
	var whole bool
	exec.Argv, whole = spool.Argv(seen.Argv)
	exec.ArgvCut = seen.ArgvCut || !whole
	// Most execs are settled by their words, and cost no look at the disk.
	if !slices.ContainsFunc(denials, func(d *openDenial) bool { return d.MayResemble(exec) }) {
		return
	}
	sorted := classifier.ClassifyGit(classifier.Policy{Protect: true}, r.options.Tracer.ViewOf(seen).Repositories(nil), seen.Argv, seen.Dir)
	if exec.GitDir = sorted.GitDir; sorted.Class == classifier.GitDenied {
		exec.Rule = sorted.Rule
	}
	for _, d := range denials {
		if d.Resembles(exec) {
			r.attach(d, exec, seen.Tree)
		}
	}
}

func (r *Recorder) attach(d *openDenial, exec verdict.Exec, in *tracing.Tree) {
	with := d.Denial
	if d.Excuse(exec) == "" {
		for _, permit := range r.permitsSince(in, d.Time) {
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
		r.options.Log.Warn("a denied command ran", "rule", d.Rule, "uid", d.UID, "container", d.Container, "owner", d.Owner, "pid", exec.PID)
		r.metrics.verdicts.WithLabelValues(string(verdict.Violated)).Inc()
		r.save(d)
	}
}

func (r *Recorder) save(d *openDenial) {
	if d.changed {
		err := r.options.Store.UpdateDenial(d.Denial)
		r.warn("store evidence", err)
		d.changed = err != nil
	}
}

// conclude stores a denial for the last time. A violation was counted when it was seen.
func (r *Recorder) conclude(d *openDenial, periods []verdict.Period) {
	r.save(d)
	if final := verdict.Judge(d.Denial, periods, now()).Verdict; final != verdict.Violated {
		r.metrics.verdicts.WithLabelValues(string(final)).Inc()
	}
}
