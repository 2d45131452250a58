//go:build unix

// Package runner carries the scheduler's effects out on process trees, and tells
// it what becomes of them. Each tree has a goroutine that waits for its end. One
// sampler reads them all, and finds the processes that a session starts.
package runner

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/agent/internal/containers"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
)

// Options are what a Runner works with.
type Options struct {
	Loop          *loop.Loop
	Host          *cgroup.Host
	MachineReader *cgroup.MachineReader
	Tracer        *tracing.Tracer
	Store         *store.Store
	Settings      *settings.Source
	// Shared is true if the daemon serves several users, and Sidecar if those are containers.
	Shared, Sidecar bool
	// EnginePlaces is where container engines are, and ContainersFile keeps what sessions made there.
	EnginePlaces   containers.Places
	ContainersFile string
	Log            *slog.Logger
}

// Runner is safe for concurrent use.
type Runner struct {
	Options
	ctx       context.Context
	cancel    context.CancelFunc
	working   sync.WaitGroup
	started   time.Time
	sampler   *sampler
	available atomic.Int64 // the machine's memory at the last reading
	unleased  unleased
	engines   *containers.Watcher
	table     proc.Table // of all processes, as of the sampler's last tick

	// sweeping keeps a sweep from moving a held child back out of the cgroup that it was just given.
	sweeping sync.RWMutex

	// owners are the harnesses that have a session, and awaited those whose end is waited for.
	owners, awaited sync.Map

	mu        sync.Mutex
	trees     map[string]*tree
	harnesses map[proc.Process]session.Harness // the living ones
	// handedBack has the sessions that let a process go, whose descendants still carry their mark.
	handedBack map[string]bool
}

// New returns a Runner whose sampler waits for something to sample.
func New(options Options) *Runner {
	r := &Runner{
		Options: options, started: time.Now(),
		trees: map[string]*tree{}, harnesses: map[proc.Process]session.Harness{}, handedBack: map[string]bool{},
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.engines = containers.Open(containers.Options{Sockets: r.EnginePlaces.Sockets, OwnerOf: r.callOf, Found: r.containerFound, MadeFile: r.ContainersFile, Log: r.Log})
	r.available.Store(math.MaxInt64)
	r.Machine()
	r.sampler = newSampler(r)
	r.working.Go(r.sampler.run)
	return r
}

// Close leaves the trees running for the next daemon, and none of them frozen.
func (r *Runner) Close() {
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.working.Wait()
	r.engines.Close()
}

// spawn runs work beside the caller, unless the daemon is exiting.
func (r *Runner) spawn(work func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() == nil {
		r.working.Go(work)
	}
}

// CarryOut starts on an effect that concerns processes, and ignores any other. It does not block.
func (r *Runner) CarryOut(effect scheduler.Effect) {
	switch e := effect.(type) {
	case scheduler.PrepareTree:
		r.treeFor(e.Record).orders.Send(e)
	case scheduler.StartTree:
		r.treeFor(e.Record).orders.Send(e)
	case scheduler.TreeOrder:
		if t := r.tree(e.JobID()); t != nil {
			t.orders.Send(e)
		}
	case scheduler.StopHarness:
		r.spawn(func() { r.stopHarness(e) })
	case scheduler.LimitPool:
		r.warn("change the pool's limit", r.Host.SetPool(e.Bytes))
	case scheduler.SampleSoon:
		r.sampler.reschedule()
	}
}

func (r *Runner) tree(id string) *tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trees[id]
}

func (r *Runner) treeFor(record job.Record) *tree {
	if t := r.tree(record.ID); t != nil {
		return t
	}
	t := r.addTree(record)
	r.spawn(t.run)
	return t
}

func (r *Runner) addTree(record job.Record) *tree {
	t := &tree{runner: r, id: record.ID, record: record, orders: loop.NewFIFO[scheduler.Effect]()}
	t.policy = sync.OnceValue(t.readPolicy)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trees[t.id] = t
	return t
}

func (r *Runner) removeTree(t *tree) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.trees, t.id)
}

// running lists the trees that have started, the youngest first: of two that hold a process, that is the inner one.
func (r *Runner) running() []*tree {
	r.mu.Lock()
	defer r.mu.Unlock()
	var trees []*tree
	for _, t := range r.trees {
		if t.running.Load() {
			trees = append(trees, t)
		}
	}
	slices.SortFunc(trees, func(a, b *tree) int { return proc.ByAge(b.record.Run.Main, a.record.Run.Main) })
	return trees
}

// Enclosing lists the jobs that hold a process, or whose main process is among its ancestors, innermost first.
func (r *Runner) Enclosing(p proc.Process, ancestors []proc.Process) (within []scheduler.Enclosing) {
	for _, t := range r.running() {
		if main := t.record.Run.Main; main == p || slices.Contains(ancestors, main) || t.contains(p) {
			within = append(within, scheduler.Enclosing{ID: t.id, MainAlive: main.Alive()})
		}
	}
	return within
}

// Holder returns the innermost job that holds a process.
func (r *Runner) Holder(p proc.Process) (id string, kind protocol.Kind) {
	for _, t := range r.running() {
		if t.contains(p) {
			return t.id, t.record.Kind
		}
	}
	return "", ""
}

// Processes describes a job's living members: to their owner with whole commands, which are never stored, and to others by name.
func (r *Runner) Processes(id string, toOwner bool) (listed []protocol.Process) {
	const maxProcesses, maxCommand = 500, 4096
	t := r.tree(id)
	if t == nil || !t.running.Load() {
		return nil
	}
	members := t.members()
	for _, member := range members[:min(len(members), maxProcesses)] {
		var command string
		if toOwner {
			command = display.Cut(strings.Join(member.Argv(), " "), maxCommand)
		}
		if command = cmp.Or(command, nameProcess(member)); command != "" {
			listed = append(listed, protocol.Process{PID: member.PID, Command: command})
		}
	}
	return listed
}

// nameProcess gives a name that anyone may read. It is empty for a process that is gone.
func nameProcess(p proc.Process) string {
	command := redact.Public("", redact.Argv(p.Argv()))
	if command == "" {
		status, _ := p.Status()
		command = status.Name
	}
	return command
}

// describe sets what a job shows of a command. It keeps the names of files only where the daemon may look for those.
func (r *Runner) describe(facts *job.Facts, user job.User, dir string, argv []string) {
	var files redact.Files
	if r.SharesOurView(user) {
		files = redact.In(dir)
	}
	facts.DescribeMasked("", dir, files.Argv(argv))
}

// SharesOurView reports whether the daemon can open a user's paths as its own.
func (r *Runner) SharesOurView(user job.User) bool {
	return user.Container == "" && (!r.Shared || user.UID == 0 && !r.Sidecar)
}

func (r *Runner) warn(action string, err error) {
	if err != nil && !errors.Is(err, proc.ErrGone) {
		r.Log.Warn("cannot "+action, "error", err)
	}
}
