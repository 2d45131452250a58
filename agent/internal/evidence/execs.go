package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// recentBytes bounds the execs that are kept for reports that are still on their way.
const recentBytes = 1 << 20

// A seenExec is the start of git, a kill by name or the hook in a watched tree.
type seenExec struct {
	tracing.Event

	// record is the exec as a denial holds it. Its repository is looked up only if a denial needs it.
	record   *verdict.Exec
	lookedUp bool
	// The lookup also sets these. Boundable says that the rules allow these words in front of `| head`.
	repository classifier.Repository
	boundable  bool
	// fetched says that it fetched lazily, so no override was in force.
	fetched bool

	// permit is the command of an allowed call that it was taken for.
	permit    *permit
	permitOf  *call
	usedAgain bool // an earlier exec was taken for the same one
}

// branched is when the harness started the process that this one descends from.
func (e *seenExec) branched() time.Time { return cmp.Or(e.Branched, e.Time) }

// addExec takes in an exec in a watched tree.
func (r *Recorder) addExec(event tracing.Event) {
	l, exec := &r.ledger, &seenExec{Event: event}
	l.recent = append(l.recent, exec)
	l.recentSize += exec.Size()
	for l.recentSize > recentBytes {
		l.recentSize -= l.recent[0].Size()
		l.recent[0], l.recent = nil, l.recent[1:]
	}
	if exec.Program == bpf.Hook {
		l.callsOf(exec.Tree).add(&call{state: unheard, hook: exec.Process, began: exec.Time})
		l.confirmHarness(exec)
		return
	}
	l.noteLazyFetch(exec)
	for _, d := range l.open {
		r.compare(d, exec)
	}
}

func (l *ledger) noteLazyFetch(fetch *seenExec) {
	if verdict.Subcommand(fetch.Argv) != "fetch" || !classifier.ClassifyGit(classifier.Policy{}, everywhere{}, fetch.Argv, fetch.Dir).LazyFetch {
		return
	}
	for _, exec := range slices.Backward(l.recent) {
		if exec.Process == fetch.Under {
			exec.fetched = true
			return
		}
	}
}

// recordOf returns the exec as a denial holds it, with no look at the disk.
func (r *Recorder) recordOf(exec *seenExec) *verdict.Exec {
	if exec.record == nil {
		argv, whole := spool.Argv(exec.Argv)
		exec.record = &verdict.Exec{
			Sighting: *r.sighting(exec.Event), ParentPID: exec.Parent.PID, Cgroup: exec.Cgroup,
			Argv: argv, ArgvCut: exec.ArgvCut || !whole, Dir: spool.Path(exec.Dir), StepOf: exec.StepOf,
			Kill: exec.Program == bpf.Kill,
		}
	}
	return exec.record
}

// lookUp finds the exec's repository, and what the rules say of its words there.
func (r *Recorder) lookUp(exec *seenExec) {
	if exec.lookedUp || exec.Program != bpf.Git {
		return
	}
	exec.lookedUp = true
	view := r.options.Tracer.ViewOf(exec.Event)
	repositories := &lastFound{Repositories: view.Repositories(func(clone string) bool {
		return !view.ProjectConfig(r.options.Config(), clone).Git.Protect
	})}
	judged := classifier.ClassifyGit(classifier.Policy{Protect: true}, repositories, exec.Argv, exec.Dir)
	record := r.recordOf(exec)
	record.GitDir, exec.repository = spool.Path(judged.GitDir), repositories.found
	if judged.Class == classifier.GitDenied {
		record.Rule = judged.Rule
		bounded, _ := gitCommandsIn(exec.repository, display.Command(exec.Argv)+" | head", exec.Dir)
		exec.boundable = len(bounded) == 0 || bounded[0].Class != classifier.GitDenied
	}
}

// lastFound remembers the repository that the classifier asked for.
type lastFound struct {
	classifier.Repositories
	found classifier.Repository
}

func (r *lastFound) Find(at classifier.Location) (found classifier.Repository, err error) {
	r.found, err = r.Repositories.Find(at)
	return r.found, err
}
