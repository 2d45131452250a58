package evidence

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

const (
	// maxOpen is how many of one user's denials are followed at once.
	maxOpen = 256
	// maxExecs is how many execs of each weight a denial stores: violations, unclear and excused ones.
	maxExecs = 4
	// maxSuspects is how many it keeps in memory, since a later report can change their weight.
	maxSuspects = 32
	// wrapperLifetime is longer than a script that only wraps the hook outlives it.
	wrapperLifetime = 200 * time.Millisecond
)

// The ledger holds the denials whose windows are open, and what it takes to judge them.
// Its times have monotonic readings, so their order does not change when the clock is set.
type ledger struct {
	open  []*openDenial
	calls map[*tracing.Tree]*callLog

	// recent has every exec since its first, so a report that finds its hook there has missed none.
	recent     []*seenExec
	recentSize int

	control      *tracing.Event // the latest exec of the marker
	checkpointed time.Time
	period       verdict.Period // the current one, which has no loss
	lostEvents   uint64         // as of the period's end
}

// An openDenial has the real words, which stay in memory. All that is stored or shown is Masked.
type openDenial struct {
	verdict.Denial
	tree  *tracing.Tree
	call  *call
	began time.Time // when its hook started, or else when its record came
	// suspects are the execs that resemble it.
	suspects []*seenExec
	// firstHook is set while it is open whether the hook's parent is the harness or a mere wrapper.
	firstHook *firstHook
	violated  bool
	changed   bool // since it was stored
}

// A firstHook is the hook through which a harness became known. The tracer did not see it
// start, but its socket says whose child it is, and the harness was marked while it waited.
type firstHook struct {
	process proc.Process
	seen    verdict.Sighting
}

func (d *openDenial) doubt(reason string) {
	if reason != "" && !slices.Contains(d.Doubts, reason) {
		d.Doubts, d.changed = append(d.Doubts, reason), true
	}
}

// timeOf returns an exec's time on the clock as it stood at the denial.
func (d *openDenial) timeOf(exec *seenExec) time.Time {
	if wall := exec.Time.Round(0); d.Covers(wall) {
		return wall
	}
	return d.Time.Add(exec.Time.Sub(d.began))
}

// addDenial stores a denial at once, and returns nil if it was known.
func (r *Recorder) addDenial(origin verdict.Origin, record protocol.Record) *openDenial {
	policy := r.options.Config().Policy()
	if record.Policy != nil {
		policy = *record.Policy
	}
	d := &openDenial{Denial: verdict.Denial{
		ID: record.ID, Time: record.Time, Origin: origin, Rule: record.Rule, Command: record.Command,
		Argv: record.Argv, Exact: record.Exact, Dir: record.Dir, GitDir: record.GitDir, DirGuessed: record.DirGuessed, Others: record.Others,
		Classifier: record.Classifier, Judge: policy.Identity(), Watched: record.Time,
	}}
	if record.OthersCut {
		d.doubt("its text may have further denied commands, which the hook could not list")
	}
	if !r.storage.addDenial(d.Masked()) {
		return nil
	}
	r.metrics.denied(d.Rule)
	r.grew(userOf(origin))
	return d
}

// follow begins to compare execs with a denial, first those that came before its record did.
// Traced is the exec of its hook, or nil.
func (r *Recorder) follow(run hookRun, tree *tracing.Tree, traced *seenExec) {
	l, d := &r.ledger, run.denial
	if tree == nil || r.observer == "" {
		r.conclude(d, nil)
		return
	}
	d.tree, d.Tree, d.began, d.call, d.changed = tree, tree.Name(), run.received, &call{}, true
	switch {
	case traced != nil:
		d.Attempt, d.began = r.sighting(traced.Event), traced.Time
	case run.waiting:
		d.firstHook = &firstHook{proc.Process(run.process), verdict.Sighting{Time: run.received.Round(0), Observer: r.observer, PID: run.process.PID}}
		if run.Harness != nil { // such a hook line ends in exec
			d.confirmHarness()
		}
	}
	for _, exec := range l.recent {
		r.compare(d, exec)
	}

	theirs := slices.DeleteFunc(slices.Clone(l.open), func(other *openDenial) bool { return userOf(other.Origin) != run.user })
	if len(theirs) >= maxOpen {
		oldest := theirs[0]
		oldest.doubt("so many denials followed that the daemon stopped looking for this one")
		l.open = slices.DeleteFunc(l.open, func(other *openDenial) bool { return other == oldest })
		r.weighSuspects(oldest)
		r.conclude(oldest, nil)
	}
	l.open = append(l.open, d)
}

func (d *openDenial) confirmHarness() {
	d.Attempt, d.firstHook, d.changed = &d.firstHook.seen, nil, true
}

// confirmHarness takes a further hook from the same parent as proof that it is no wrapper of the first.
func (l *ledger) confirmHarness(hook *seenExec) {
	for _, d := range l.open {
		if d.firstHook != nil && proc.Process(hook.Parent) == d.tree.Root {
			d.confirmHarness()
		}
	}
}

// compare keeps an exec if it has a bearing on the denial.
func (r *Recorder) compare(d *openDenial, exec *seenExec) {
	if exec.Program == bpf.Hook || exec.Time.Before(d.began) || !d.Covers(d.timeOf(exec)) || !exec.Tree.Within(d.tree) {
		return
	}
	// Most execs are settled by their words, and cost no look at the disk.
	if !d.MayResemble(*r.recordOf(exec)) {
		return
	}
	r.lookUp(exec)
	if !d.Resembles(*exec.record) {
		return
	}
	if len(d.suspects) == maxSuspects {
		r.dropSuspects(d)
	}
	d.suspects = append(d.suspects, exec)
}

// dropSuspects keeps only those that are stored.
func (r *Recorder) dropSuspects(d *openDenial) {
	var unclear int
	d.suspects, unclear = r.weighSuspects(d)
	if unclear > maxExecs {
		d.doubt("more execs resembled it than the daemon keeps")
	}
}

// weighSuspects sets d.Execs from what is known now, and returns the suspects behind them.
func (r *Recorder) weighSuspects(d *openDenial) (kept []*seenExec, unclear int) {
	counts, execs := map[verdict.Verdict]int{}, []verdict.Exec{}
	for _, suspect := range d.suspects {
		exec := r.attribute(d, suspect)
		weight, _ := d.Weigh(exec)
		counts[weight]++
		if counts[weight] <= maxExecs {
			kept, execs = append(kept, suspect), append(execs, exec)
		}
		if weight == verdict.Violated && !d.violated {
			d.violated = true
			r.options.Log.Warn("a denied command ran", "rule", d.Rule, "uid", d.UID, "container", d.Container, "owner", d.Owner, "pid", exec.PID)
			r.metrics.verdicts.WithLabelValues(string(verdict.Violated)).Inc()
		}
	}
	same := func(a, b verdict.Exec) bool {
		return a.Sighting == b.Sighting && a.Source == b.Source && a.Forbidden == b.Forbidden && (a.Permit == nil) == (b.Permit == nil)
	}
	if !slices.EqualFunc(d.Execs, execs, same) {
		d.Execs, d.changed = execs, true
	}
	return kept, counts[verdict.Inconclusive]
}

func (r *Recorder) save(d *openDenial) {
	if d.changed {
		d.changed = false
		r.storage.updateDenial(d.Masked())
	}
}

// conclude stores a denial for the last time. A violation was counted when it was seen.
func (r *Recorder) conclude(d *openDenial, periods []verdict.Period) {
	d.changed = true
	r.save(d)
	d.suspects = nil
	if !d.violated {
		r.metrics.verdicts.WithLabelValues(string(verdict.Judge(d.Denial, periods, now()).Verdict)).Inc()
	}
}
