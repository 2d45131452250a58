package evidence

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/verdict"
)

// These tests script what a real kernel cannot be made to do at will. test/evidence has the real one.

const hookPID = 100

// scriptedTracer reports the events and losses that a test gives it.
type scriptedTracer struct {
	events chan *bpf.Event // nil stands for a flush
	closed chan struct{}
	lost   atomic.Pointer[bpf.Losses]
}

func (t *scriptedTracer) Read() (bpf.Event, error) {
	select {
	case <-t.closed:
		return bpf.Event{}, os.ErrClosed
	case event := <-t.events:
		if event == nil {
			return bpf.Event{}, bpf.ErrFlushed
		}
		return *event, nil
	}
}

func (t *scriptedTracer) Flush() error                      { t.events <- nil; return nil }
func (t *scriptedTracer) Close() error                      { close(t.closed); return nil }
func (t *scriptedTracer) Mark(int, bpf.Tree) error          { return nil }
func (t *scriptedTracer) TreeOf(int) bpf.Tree               { return 0 }
func (t *scriptedTracer) Losses() (bpf.Losses, error)       { return *t.lost.Load(), nil }
func (t *scriptedTracer) Trees() (map[bpf.Tree]bool, error) { return nil, nil }

// The marks that the Tracer gives out first.
const daemonTree, harnessTree bpf.Tree = 1, 2

type rig struct {
	*Recorder
	t        *testing.T
	tracer   *scriptedTracer
	registry *prometheus.Registry
}

func newRig(t *testing.T) rig {
	layout, err := home.Private(t.TempDir())
	testutil.Must(t, err)
	// The real marker would start this test again.
	testutil.Must(t, os.WriteFile(filepath.Join(layout.State, bpf.MarkerName), nil, 0o600))
	db, err := store.Open(layout.Store(), func(err error) { t.Error(err) })
	testutil.Must(t, err)
	r := rig{t: t, tracer: &scriptedTracer{events: make(chan *bpf.Event, 1024), closed: make(chan struct{})}, registry: prometheus.NewRegistry()}
	r.tracer.lost.Store(&bpf.Losses{})
	log := slog.New(slog.DiscardHandler)
	tracer := tracing.New(tracing.Options{Config: config.Default, Log: log}, r.tracer, verdict.EBPF, "")
	r.Recorder = Open(Options{Tracer: tracer, Store: db, Config: config.Default, Home: layout, Log: log, Metrics: r.registry})
	tracer.Start()
	tracer.WatchHarness(proc.Process{PID: os.Getpid()}, tracing.Client{}, "")
	t.Cleanup(func() {
		r.Close()
		testutil.Must(t, tracer.Close())
		db.Close()
	})
	return r
}

func (r rig) see(program bpf.Program, in bpf.Tree, argv ...string) {
	r.tracer.events <- &bpf.Event{Time: time.Now(), Program: program, Tree: in, Process: bpf.Process{PID: hookPID}, Argv: argv}
}

// attempt returns the record of a hook that the tracer saw.
func (r rig) attempt(id string) protocol.HookEvent {
	r.see(bpf.Hook, harnessTree)
	return protocol.HookEvent{Records: []protocol.Record{{
		ID: id, Kind: protocol.RecordDenial, Time: now(), PID: hookPID, Rule: "git/commit-tree",
		Classifier: config.Default().Policy().Identity(), Argv: []string{"git", "commit-tree", id}, Exact: true,
	}}}
}

func (r rig) want(id string, want verdict.Verdict, reason string) {
	r.t.Helper()
	r.see(bpf.Marker, daemonTree)
	var lines []verdict.Line
	testutil.Must(r.t, r.sendRecords(tracing.Client{Root: true}, protocol.EvidenceRequest{}, func(page []verdict.Line) error {
		lines = append(lines, page...)
		return nil
	}))
	records, err := verdict.FromLines(lines)
	testutil.Must(r.t, err)
	findings := verdict.Audit(records).Denials
	found := findings[slices.IndexFunc(findings, func(f verdict.Finding) bool { return f.ID == id })]
	if found.Verdict != want || !strings.Contains(strings.Join(found.Reasons, "\n"), reason) {
		r.t.Errorf("want %s with %q: %+v", want, reason, found)
	}
}

func TestLossesInTheKernel(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Hook(tracing.Client{}, nil, r.attempt("first"))
	r.want("first", verdict.Proven, "")

	r.tracer.lost.Store(&bpf.Losses{Events: 7})
	r.want("first", verdict.Inconclusive, "lost 7 events")
	r.Hook(tracing.Client{}, nil, r.attempt("second"))
	r.want("second", verdict.Proven, "")
	families, err := r.registry.Gather()
	testutil.Must(t, err)
	lost := 0.0
	for _, family := range families {
		if family.GetName() == "tollrun_tracer_lost_events_total" {
			lost = family.GetMetric()[0].GetCounter().GetValue()
		}
	}
	if lost != 7 {
		t.Errorf("the metric counts %v lost events", lost)
	}

	// A process without the mark stays unseen for as long as it lives.
	r.tracer.lost.Store(&bpf.Losses{Events: 7, Marks: 1})
	r.catchUp()
	r.Hook(tracing.Client{}, nil, r.attempt("third"))
	r.want("third", verdict.Inconclusive, "could not pass the tracer's mark on")
}

func TestAnotherUsersHookIsNoAttempt(t *testing.T) {
	r := newRig(t)
	r.Hook(tracing.Client{UID: 1001}, nil, r.attempt("user"))
	r.Hook(tracing.Client{Container: "other"}, nil, r.attempt("container"))
	r.want("user", verdict.Inconclusive, "the attempt was not observed")
	r.want("container", verdict.Inconclusive, "the attempt was not observed")
}

func TestARecordThatComesAfterItsExecsAreForgotten(t *testing.T) {
	r := newRig(t)
	late := r.attempt("late")
	r.see(bpf.Git, harnessTree, "git", "commit-tree", "late")
	r.see(bpf.Git, harnessTree, "git", "status", strings.Repeat("x", recentBytes))
	r.see(bpf.Hook, harnessTree) // the pid is used again
	r.Hook(tracing.Client{}, nil, late)
	r.want("late", verdict.Inconclusive, "the attempt was not observed")
}

func TestOpenDenialsAreBounded(t *testing.T) {
	r := newRig(t)
	for i := range maxOpen + 1 {
		r.Hook(tracing.Client{}, nil, r.attempt(fmt.Sprint(i)))
	}
	r.see(bpf.Git, harnessTree, "git", "commit-tree", "1")
	r.want("0", verdict.Inconclusive, "stopped looking")
	r.want("1", verdict.Violated, "ran")
	r.want("2", verdict.Proven, "")
}
