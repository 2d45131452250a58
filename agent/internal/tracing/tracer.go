// Package tracing runs the exec tracer for the daemon. It marks the process
// trees of harnesses and jobs, and hands each traced exec to its subscribers.
//
// One goroutine reads from the kernel and does nothing that can wait. Each
// subscriber has a queue and a goroutine of its own, so a slow disk or an
// adoption delays only that subscriber.
package tracing

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Client is a process that talks to the daemon, as the kernel names it.
type Client struct {
	Process   proc.Process
	UID       int
	Container string
	Root      bool // sees everyone's evidence
}

// User is one uid in one container. Users never see each other's evidence.
type User struct {
	UID       int
	Container string
}

// User returns who the client runs as.
func (c Client) User() User { return User{c.UID, c.Container} }

// Options configure a Tracer.
type Options struct {
	Config func() config.Config // the daemon's current one
	// HostWide also reports processes outside the marked trees. Portable turns tracing off.
	HostWide, Portable bool
	// GuardSignals prepares for [Tracer.GuardSignals].
	GuardSignals bool
	Log          *slog.Logger
}

// Tracer is safe for concurrent use.
type Tracer struct {
	options  Options
	kernel   bpf.Tracer
	observer verdict.Observer // empty without a tracer
	missing  string
	guard    *signalGuard // nil if the kernel refuses no signals

	subscribers []*Subscription // fixed by Start
	working     sync.WaitGroup
	flushes     flushQueue
	gits        runningGits // only the reader touches it
	unreadable  atomic.Uint64
	sweepDue    atomic.Bool

	// closing keeps Close from detaching the tracer under a sweep that a timer started.
	closing sync.RWMutex
	closed  bool

	mu        sync.Mutex
	lostMarks uint64 // as of the last sweep
	lastTree  bpf.Tree
	trees     map[bpf.Tree]*Tree
	harnesses map[proc.Process]*Tree // the living ones
}

// Open attaches the strongest tracer that works here. If none does, the Tracer reports nothing.
func Open(options Options) *Tracer {
	if options.Portable {
		return New(options, newNoTracer(), "", "TOLLRUN_PORTABLE=1 turns the tracers off")
	}
	settings := options.Config().Evidence
	var reasons []string
	if settings.Tracer != "auto" && settings.Tracer != string(verdict.EBPF) {
		reasons = append(reasons, `the config says evidence.tracer = "`+settings.Tracer+`"`)
	}
	for _, choice := range []struct {
		observer verdict.Observer
		open     func(bpf.Options) (bpf.Tracer, error)
	}{{verdict.EBPF, bpf.Open}, {verdict.Connector, bpf.OpenConnector}} {
		if settings.Tracer != "auto" && settings.Tracer != string(choice.observer) {
			continue
		}
		kernel, err := choice.open(bpf.Options{
			HostWide: options.HostWide, GuardSignals: options.GuardSignals, BufferSize: int(settings.Buffer.Of(bpf.DefaultBufferSize)),
		})
		if err == nil {
			return New(options, kernel, choice.observer, strings.Join(reasons, "; "))
		}
		reasons = append(reasons, err.Error())
	}
	return New(options, newNoTracer(), "", strings.Join(reasons, "; "))
}

// New is Open for a tracer that is already attached. Missing says why there is no stronger one.
func New(options Options, kernel bpf.Tracer, observer verdict.Observer, missing string) *Tracer {
	t := &Tracer{
		options: options, kernel: kernel, observer: observer, missing: missing,
		flushes: flushQueue{flush: kernel.Flush}, gits: runningGits{byProcess: map[bpf.Process]runningGit{}, sweepAt: 1024},
		lastTree: daemonTree, trees: map[bpf.Tree]*Tree{}, harnesses: map[proc.Process]*Tree{},
	}
	t.warn("mark the daemon", kernel.Mark(os.Getpid(), daemonTree))
	return t
}

// Start begins to read events. Every subscriber must be attached by then.
func (t *Tracer) Start() { t.working.Go(t.readLoop) }

// Close detaches the tracer. Its subscribers are closed first.
func (t *Tracer) Close() error {
	t.closing.Lock()
	t.closed = true
	t.closing.Unlock()
	err := t.kernel.Close()
	t.working.Wait()
	return err
}

// Name names the tracer, and says why there is no stronger one.
func (t *Tracer) Name() (name, missing string) {
	if t.observer == "" {
		return "none", t.missing
	}
	return string(t.observer), t.missing
}

// Observer is the tracer's name in evidence. It is empty if none runs.
func (t *Tracer) Observer() verdict.Observer { return t.observer }

// Marks reports whether a tracer runs, so that processes inherit their tree's mark at fork.
func (t *Tracer) Marks() bool { return t.observer != "" }

func (t *Tracer) readLoop() {
	for {
		switch event, err := t.kernel.Read(); {
		case err == nil:
			t.publish(event)
		case errors.Is(err, bpf.ErrFlushed):
			t.flushes.runDue()
		case errors.Is(err, os.ErrClosed):
			return
		default:
			t.unreadable.Add(1)
			t.warn("read from the tracer", err)
			time.Sleep(100 * time.Millisecond) // the error may persist
		}
	}
}

func (t *Tracer) publish(raw bpf.Event) {
	event := Event{Event: raw, StepOf: t.gits.update(raw)}
	t.mu.Lock()
	event.Tree = t.trees[raw.Tree]
	t.mu.Unlock()
	for _, s := range t.subscribers {
		s.enqueueEvent(event)
	}
}

func (t *Tracer) warn(action string, err error) {
	if err != nil {
		t.options.Log.Warn("cannot "+action, "error", err)
	}
}
