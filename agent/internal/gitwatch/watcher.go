// Package gitwatch finds the git commands that no text showed to the hook: a
// scan that a script starts in a partial clone, or maintenance that detaches.
// It has them adopted as jobs, or leaves a note in the evidence.
package gitwatch

import (
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tollrun/tollrun/agent/internal/evidence"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Jobs is what the Watcher needs of the scheduler. Its methods are called one at
// a time and may block: the events that come meanwhile are handled afterwards.
type Jobs interface {
	// JobOf returns the innermost live job that holds p, and whether that job counts lazy fetches.
	JobOf(p proc.Process) (id string, countsFetches bool)
	// Adopt makes a job of a running tree. The error is proc.ErrGone if it has ended.
	Adopt(Adoption) (id string, err error)
	// Fetched counts one more lazy fetch. The job is stopped at its MaxFetches.
	Fetched(id string)
}

// Adoption is a running git tree that is to become a job. Paths are as Main sees them.
type Adoption struct {
	Main                                proc.Process
	UID                                 int
	Container, Owner, Dir, GitDir, Rule string
	Argv                                []string
	Fetches, MaxFetches                 int             // MaxFetches 0: no fetch budget
	Project                             protocol.Limits // can only tighten
}

// Options configure a Watcher.
type Options struct {
	Tracer   *tracing.Tracer
	Evidence *evidence.Recorder
	Config   func() config.Config // the daemon's current one
	HostWide bool
	Log      *slog.Logger
	Metrics  prometheus.Registerer // may be nil
	Jobs     Jobs
}

// Watcher does all its work on the goroutine of its subscription.
type Watcher struct {
	options      Options
	subscription *tracing.Subscription
	fetches      *prometheus.CounterVec

	running map[bpf.Process]*gitProcess
	loops   map[bpf.Process]*fetchLoop // by the parent of their commands
	sweepAt int
}

// A gitProcess is one that runs now.
type gitProcess struct {
	tracing.Event
	outer *gitProcess // the git that it is a step of

	decision *gitDecision // made at its first lazy fetch
	fetches  int
	noticed  time.Time // when its latest fetch or maintenance task started
}

// minSweep is how many entries the maps may hold before dead ones are looked for.
const minSweep = 256

// Open subscribes to the tracer, which must not have started.
func Open(options Options) *Watcher {
	w := &Watcher{
		options: options, running: map[bpf.Process]*gitProcess{}, loops: map[bpf.Process]*fetchLoop{}, sweepAt: minSweep,
		fetches: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tollrun_lazy_fetches_total", Help: "Lazy fetches in protected clones, by the class of the command behind them.",
		}, []string{"class"}),
	}
	// A series that starts at zero shows its first increase.
	for _, class := range []classifier.GitClass{classifier.GitUntouched, classifier.GitOwned, classifier.GitDenied} {
		w.fetches.WithLabelValues(string(class))
	}
	if options.Metrics != nil {
		options.Metrics.MustRegister(w.fetches)
	}
	w.subscription = options.Tracer.Subscribe(tracing.Subscriber{Event: w.handleEvent})
	options.Evidence.WaitFor(w.subscription)
	return w
}

// Close waits for an adoption that is under way. Jobs is not called afterwards.
func (w *Watcher) Close() { w.subscription.Close() }

func (w *Watcher) handleEvent(event tracing.Event) {
	if event.Exit {
		delete(w.running, event.Process)
		return
	}
	if event.Program != bpf.Git {
		return
	}
	g := &gitProcess{Event: event}
	switch above := w.running[event.Under]; {
	case above != nil && event.Under == event.Process: // one git has replaced itself with another
		g.outer = above.outer
	case event.StepOf != "":
		g.outer = above
	}
	w.running[event.Process] = g
	w.handleHiddenGit(g)
	w.forgetEnded()
}

// handleHiddenGit looks for the two children that give a costly command away.
func (w *Watcher) handleHiddenGit(g *gitProcess) {
	switch subcommand := verdict.Subcommand(g.Argv); {
	case g.Dir == "":
	case subcommand == "fetch" && slices.Contains(g.Argv, "--stdin"):
		if classifyWords(g).LazyFetch {
			w.handleLazyFetch(g)
		}
	case slices.Contains(maintenanceTasks, subcommand) && g.Parent != g.Under:
		w.handleMaintenance(g)
	}
}

// classifyWords reads no repository.
func classifyWords(g *gitProcess) classifier.GitVerdict {
	return classifier.ClassifyGit(classifier.Policy{}, tracing.View{}.Repositories(nil), g.Argv, g.Dir)
}

// requested is the git command that somebody asked for: g, or the one that g is a step of.
func (g *gitProcess) requested() *gitProcess {
	for g.outer != nil {
		g = g.outer
	}
	return g
}

// forgetEnded drops quiet loops, and processes whose exits were not reported.
func (w *Watcher) forgetEnded() {
	if len(w.running)+len(w.loops) <= w.sweepAt {
		return
	}
	maps.DeleteFunc(w.loops, func(_ bpf.Process, loop *fetchLoop) bool { return loop.isOver() })
	maps.DeleteFunc(w.running, func(p bpf.Process, _ *gitProcess) bool { return !proc.Process(p).Alive() })
	w.sweepAt = 2*(len(w.running)+len(w.loops)) + minSweep
}
