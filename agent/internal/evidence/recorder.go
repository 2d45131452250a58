// Package evidence joins what the hook reports with what the tracer sees, and
// stores it, so that package verdict can tell whether each denial held. It also
// observes for the canary.
package evidence

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Options configure a Recorder.
type Options struct {
	Tracer   *tracing.Tracer
	Store    *store.Store
	Config   func() config.Config // the daemon's current one
	Home     home.Layout
	HostWide bool
	Log      *slog.Logger
	Metrics  prometheus.Registerer // may be nil
}

// Recorder is safe for concurrent use.
type Recorder struct {
	options  Options
	events   *tracing.Subscription
	writers  []*tracing.Subscription // the others that write notes
	observer verdict.Observer        // empty without a tracer
	metrics  metrics
	storage  storage
	started  time.Time

	ctx     context.Context
	cancel  context.CancelFunc
	working sync.WaitGroup

	changed     chan struct{} // asks for a checkpoint soon
	nextClosing *time.Timer   // the oldest open denial's window ends
	wantControl atomic.Bool
	catchingUp  sync.Mutex

	ledger ledger // only the subscription's goroutine touches it

	mu       sync.Mutex
	canaries map[*canary]bool
	grown    map[tracing.User]bool // whose evidence is to be trimmed
}

// Open subscribes to the tracer, which must not have started. A user's own daemon also takes in the spool.
func Open(options Options) *Recorder {
	r := &Recorder{
		options: options, observer: options.Tracer.Observer(), metrics: newMetrics(options.Metrics),
		storage: storage{store: options.Store, log: options.Log, denials: map[recordKey]verdict.Denial{}, periods: map[int64]verdict.Period{}},
		started: now(), changed: make(chan struct{}, 1), nextClosing: time.NewTimer(0),
		canaries: map[*canary]bool{}, grown: map[tracing.User]bool{},
	}
	r.nextClosing.Stop()
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.ledger = ledger{
		calls: map[*tracing.Tree]*callLog{}, checkpointed: time.Now(),
		period: verdict.Period{Observer: r.observer, From: r.started, To: r.started},
	}
	r.events = options.Tracer.Subscribe(tracing.Subscriber{Event: r.handleEvent, TreeEnded: r.checkpointSoon})
	r.working.Go(r.checkpointLoop)
	if !options.HostWide {
		r.working.Go(r.drainSpool)
	}
	return r
}

// WaitFor makes an audit wait for a subscriber that writes notes. It must be called before the tracer starts.
func (r *Recorder) WaitFor(writer *tracing.Subscription) { r.writers = append(r.writers, writer) }

// Close stores what is known of the open denials. The tracer and the store must still be open.
func (r *Recorder) Close() {
	r.catchUp()
	r.cancel()
	r.working.Wait()
	r.events.Close()
	for _, d := range r.ledger.open {
		r.storage.updateDenial(d.Denial)
	}
}

// Busy reports whether an exit now would lose denials that the store still refuses.
func (r *Recorder) Busy() bool {
	r.storage.retry()
	unsaved, _ := r.storage.unsavedDenials()
	return len(unsaved) > 0
}

func (r *Recorder) drainSpool() {
	self := tracing.Client{UID: os.Geteuid()}
	r.warn("take in the spool", spool.Drain(r.options.Home, func(record protocol.Record) (bool, error) {
		r.Hook(self, nil, protocol.HookEvent{Records: []protocol.Record{record}})
		return true, nil
	}))
}

func (r *Recorder) handleEvent(event tracing.Event) {
	switch {
	case event.Exit:
	case event.Program == bpf.Marker && event.FromDaemon():
		r.ledger.control = &event
	case event.Program == bpf.Git || event.Program == bpf.Kill || event.Program == bpf.Hook:
		r.checkpointSoon()
		if !r.showCanaries(event) && event.Tree != nil {
			r.addExec(event)
		}
	}
}

func (r *Recorder) sighting(event tracing.Event) *verdict.Sighting {
	return &verdict.Sighting{Time: event.Time.Round(0), Observer: r.observer, PID: event.Process.PID}
}

func (r *Recorder) warn(action string, err error) {
	if err != nil {
		r.options.Log.Warn("cannot "+action, "error", err)
	}
}

func userOf(origin verdict.Origin) tracing.User {
	return tracing.User{UID: origin.UID, Container: origin.Container}
}

// now has no monotonic reading, so that times compare as they do once stored.
func now() time.Time { return time.Now().Round(0) }
