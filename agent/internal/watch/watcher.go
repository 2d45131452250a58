package watch

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Watcher is safe for concurrent use.
type Watcher struct {
	options  Options
	stream   *stream
	observer verdict.Observer // empty without a tracer
	missing  string
	metrics  metrics

	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	changed     chan struct{} // something is to be settled soon
	nextClosing *time.Timer   // the oldest open denial's window ends
	wantControl atomic.Bool
	settling    sync.Mutex

	// Only the stream's goroutine touches these.
	ledger ledger
	gits   gits

	mu          sync.Mutex
	lastTree    bpf.Tree
	trees       map[bpf.Tree]*tree
	harnesses   map[cgroup.Process]*tree // the living ones
	experiments map[*experiment]bool
	grown       map[principal]bool // whose evidence is to be trimmed
}

// A principal is one user in one container.
type principal struct {
	uid       int
	container string
}

func (p Peer) principal() principal { return principal{p.UID, p.Container} }

func (p principal) origin(adapter, owner string) verdict.Origin {
	return verdict.Origin{UID: p.uid, Container: p.container, Adapter: adapter, Owner: owner}
}

func principalOf(origin verdict.Origin) principal { return principal{origin.UID, origin.Container} }

// Open starts the strongest tracer that works here, if any.
func Open(options Options) *Watcher {
	tracer, observer, missing := openTracer(options)
	return start(options, tracer, observer, missing)
}

func start(options Options, tracer bpf.Tracer, observer verdict.Observer, missing string) *Watcher {
	w := &Watcher{
		options: options, stream: &stream{Tracer: tracer}, observer: observer, missing: missing, metrics: newMetrics(options.Metrics),
		changed: make(chan struct{}, 1), nextClosing: time.NewTimer(0),
		lastTree: controlTree, trees: map[bpf.Tree]*tree{}, harnesses: map[cgroup.Process]*tree{},
		experiments: map[*experiment]bool{}, grown: map[principal]bool{},
	}
	w.nextClosing.Stop()
	w.ctx, w.cancel = context.WithCancel(context.Background())
	began := now()
	w.ledger.period = verdict.Period{Observer: observer, From: began, To: began}
	w.ledger.forgotten = began
	w.gits = gits{running: map[bpf.Process]*git{}, loops: map[bpf.Process]*loop{}}
	w.warn("mark the daemon", tracer.Mark(os.Getpid(), controlTree))
	w.working.Go(func() { w.stream.read(w.event, w.unreadable) })
	w.working.Go(w.keepSettled)
	if !options.HostWide {
		w.working.Go(w.takeSpool)
	}
	return w
}

func (w *Watcher) takeSpool() {
	self := Peer{UID: os.Geteuid()}
	w.warn("take in the spool", spool.Drain(w.options.Home, func(record protocol.Record) (bool, error) {
		w.Hook(self, protocol.HookEvent{Records: []protocol.Record{record}})
		return true, nil
	}))
}

// Tracer names the tracer, and says why there is no stronger one.
func (w *Watcher) Tracer() (name, missing string) {
	if w.observer == "" {
		return noTracer, w.missing
	}
	return string(w.observer), w.missing
}

// Busy reports whether a watched harness still lives.
func (w *Watcher) Busy() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.harnesses) > 0
}

// Close stores what is known of the open denials, and detaches the tracer.
func (w *Watcher) Close() error {
	w.settle()
	w.cancel()
	err := w.stream.Close()
	w.working.Wait()
	return err
}

// event takes in what the tracer saw.
func (w *Watcher) event(e bpf.Event) {
	switch {
	case e.Exit:
		delete(w.gits.running, e.Process)
		return
	case e.Program == bpf.Marker && e.Tree == controlTree:
		w.ledger.control = w.sighting(e)
		return
	}
	w.settleSoon()
	if e.Program != bpf.Git && e.Program != bpf.Hook {
		return
	}
	w.mu.Lock()
	exec := seenExec{Event: e, tree: w.trees[e.Tree]}
	experimental := w.showExperiments(exec)
	w.mu.Unlock()
	if experimental {
		return
	}
	if e.Program == bpf.Git {
		started := w.gits.add(exec)
		exec.stepOf = started.stepOf
		w.net(started)
	}
	if exec.tree != nil {
		w.enter(exec)
	}
}

func (w *Watcher) sighting(e bpf.Event) *verdict.Sighting {
	return &verdict.Sighting{Time: e.Time, Observer: w.observer, PID: e.Process.PID}
}

// unreadable counts an event that the kernel delivered as lost.
func (w *Watcher) unreadable(err error) {
	w.ledger.unreadable++
	w.warn("read from the tracer", err)
	w.settleSoon()
}

func (w *Watcher) warn(action string, err error) {
	if err != nil {
		w.options.Log.Warn("cannot "+action, "error", err)
	}
}

// now has no monotonic reading, so that times compare as they do once stored.
func now() time.Time { return time.Now().Round(0) }
