//go:build unix

package runner

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/agent/internal/gitdir"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// prepareDelay lets the hand-over that made a waiter first finish: a move holds up every other cgroup call.
	prepareDelay = 25 * time.Millisecond
	// exitGrace is how long an exiting daemon waits for a dismissed child, to remove its cgroup.
	exitGrace = time.Second
	// oomScoreAdj makes jobs the kernel's first choice, should it act before the daemon does.
	oomScoreAdj = 800
)

// A tree is the processes of one job. Its own goroutine carries out its orders.
type tree struct {
	runner *Runner
	id     string
	orders *loop.FIFO[scheduler.Effect]

	// These do not change once running is set. Others read them only after that.
	record  job.Record
	cgroup  cgroup.Tree
	gitDir  *gitdir.Dir // nil unless a repository is observed
	began   time.Time
	harness session.Harness // of its session, if any
	running atomic.Bool

	// outer is the tree whose memory includes this one's, if any.
	outer  atomic.Pointer[tree]
	frozen atomic.Bool
	// frozeMain and frozeAny say that the present freeze came before those had ended.
	frozeMain, frozeAny atomic.Bool
	mainEnded           atomic.Bool
	limit               int // on its processes
	lease               atomic.Int64
	urgent              atomic.Bool // it is to be sampled at once
	// lastCheck is the process of the call's last heavy step, once that was seen.
	lastCheck atomic.Pointer[proc.Process]
	// sizes are a shared server's members when it last kept its size.
	sizes  atomic.Pointer[map[proc.Process]int64]
	policy func() classifier.Policy // the project's, read when first needed

	// handingBack keeps the note of a hand-back ahead of the end that it may cause.
	handingBack sync.Mutex

	sampled sampledTree // only the sampler touches it
}

func (t *tree) post(event scheduler.Event) { t.runner.Loop.Post(event) }

func (t *tree) contains(p proc.Process) bool { return t.cgroup.Contains(cgroup.Process(p)) }

func (t *tree) members() []proc.Process {
	members, _ := t.cgroup.Members() // as many as could be read
	converted := make([]proc.Process, len(members))
	for i, member := range members {
		converted[i] = proc.Process(member)
	}
	return converted
}

// run takes a tree from its first order to its removal, unless the daemon exits first.
func (t *tree) run() {
	defer t.runner.removeTree(t)
	if later, ok := t.awaitStart(); ok {
		t.supervise(later)
	}
}

// awaitStart returns the orders that came after the one to start.
func (t *tree) awaitStart() (later []scheduler.Effect, started bool) {
	var prepare <-chan time.Time
	for exiting := false; !exiting; {
		select {
		case <-prepare:
			_ = t.contain() // StartTree tries again, and reports
		case <-t.orders.Ready():
		case <-t.runner.ctx.Done():
			exiting = true
		}
		orders := t.orders.Take()
		for i, order := range orders {
			switch order := order.(type) {
			case scheduler.PrepareTree:
				prepare = time.After(prepareDelay)
			case scheduler.DropTree:
				t.discard()
				return nil, false
			case scheduler.StartTree:
				t.record, prepare = order.Record, nil
				if !exiting && t.start() {
					return orders[i+1:], true
				}
			}
		}
	}
	return nil, false
}

// contain makes the tree, unless that was done ahead of time.
func (t *tree) contain() (err error) {
	if t.cgroup != nil {
		return nil
	}
	r, run := t.runner, &t.record.Run
	if t.record.Kind == protocol.Container {
		t.cgroup, err = r.findTree(&t.record)
		return err
	}
	spec := cgroup.Spec{
		ID: t.id, Main: cgroup.Process(run.Main), Caller: cgroup.Process(run.Wrapper), Memory: run.Limits.Memory,
		Running: run.Wrapper == proc.Process{}, InPlace: run.InPlace,
	}
	if run.Recovered {
		spec.ID += "-" + r.started.Format("150405")
	}
	t.limit = cmp.Or(int(r.Settings.Current().Jobs.MaxProcesses), run.Limits.Processes)
	if t.limit == 0 {
		t.limit = cgroup.DefaultMaxProcesses(spec.Main)
	}
	spec.MaxProcesses = t.limit
	if run.Server == "" || run.Server == job.BuildDaemon { // the user's own work may depend on any other server
		spec.OOMScoreAdj = oomScoreAdj
	}
	if spec.Running {
		spec.Spare = func(p cgroup.Process) bool { return r.isHarness(proc.Process(p)) }
		r.sweeping.Lock()
		defer r.sweeping.Unlock()
	} else {
		r.sweeping.RLock()
		defer r.sweeping.RUnlock()
		// A call has no limit of its own that its wrapper's job would have to stay under.
		for _, outer := range r.running() {
			if outer.contains(run.Main) {
				if outer.record.Kind == protocol.Call || outer.record.Kind == protocol.Helper {
					spec.Beside = outer.cgroup
				}
				break
			}
		}
	}
	made, err := r.Host.Contain(spec)
	if err == nil {
		t.cgroup = made
	}
	return err
}

// start reports to the scheduler whether the tree now runs.
func (t *tree) start() bool {
	r, run := t.runner, &t.record.Run
	if wrapper, err := run.Wrapper.Status(); err == nil && wrapper.Stopped && t.record.Resource != "" {
		t.post(scheduler.WaiterSuspended{ID: t.id, Suspended: true})
		return false
	}
	if err := t.contain(); err != nil {
		t.post(scheduler.TreeFailed{ID: t.id, Reason: err.Error()})
		return false
	}
	if run.Wrapper != (proc.Process{}) {
		r.Tracer.WatchJob(tracing.Client{Process: run.Wrapper, UID: t.record.UID, Container: t.record.Container}, run.Main, t.record.Owner)
	}
	event := scheduler.TreeStarted{ID: t.id, Containment: string(t.cgroup.Kind()), Enforced: t.cgroup.Limited(), Processes: t.limit}
	if missing := t.cgroup.Missing(); missing != nil {
		event.Missing = missing.Error()
	}
	if t.record.Cores > 0 {
		if err := t.cgroup.SetCores(t.record.Cores); err != nil {
			event.Notes = append(event.Notes, "its cores could not be limited: "+err.Error())
		}
	}
	if err := t.openRepository(); err != nil {
		event.Notes = append(event.Notes, "the repository's growth and locks were not observed: "+err.Error())
	} else if t.gitDir != nil {
		event.Packs, event.MaxGrowth = job.Packs(t.gitDir.Packs()), settings.MaxGrowth(run.Limits, t.gitDir.Free())
	}
	event.Tree = t.cgroup.Save()
	t.sampled.saved = event.Tree
	t.harness = r.sessionOf(func(s scheduler.WatchedSession) bool { return s.ID == t.record.Session }).Harness
	t.markRunning()
	event.MainEnded = t.record.Run.Call != "" && t.record.Life.Unwrapped && run.Main.PID != 0 && !run.Main.Alive()
	t.post(event)
	r.sampler.reschedule()
	if t.record.Orphan {
		t.reportDetached()
	}
	return true
}

// markRunning hands the tree to the sampler, and finds the trees that it lies in or around.
func (t *tree) markRunning() {
	t.began = time.Now()
	main := t.record.Run.Main
	for _, other := range t.runner.running() {
		switch {
		case other.id == t.record.Parent || other.record.Life.Unwrapped && other.record.Session == t.record.Session && !t.record.Life.Unwrapped:
			if t.outer.Load() == nil && other.contains(main) {
				t.outer.Store(other)
			}
		case t.record.Life.Unwrapped && other.outer.Load() == nil && !other.record.Life.Unwrapped && t.contains(other.record.Run.Main):
			other.outer.Store(t)
		}
	}
	t.running.Store(true)
}

// discard removes the tree of a job that never started. A child that is never released exits.
func (t *tree) discard() {
	if t.cgroup == nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(t.runner.ctx, func() { time.AfterFunc(exitGrace, cancel) })()
	if t.cgroup.Wait(ctx) == nil {
		t.runner.warn("remove a cgroup", t.cgroup.Remove())
	}
}

func (t *tree) openRepository() (err error) {
	git := t.record.Git
	if git == nil {
		return nil
	}
	if t.runner.SharesOurView(t.record.User) {
		t.gitDir, err = gitdir.Open(git.Dir)
		return err
	}
	members := t.members()
	if len(members) == 0 {
		return errors.New("the job had ended")
	}
	t.gitDir, err = gitdir.OpenAs(members[0].PID, t.record.UID, git.Dir)
	return err
}
