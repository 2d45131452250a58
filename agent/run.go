//go:build unix

package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/tollrun/tollrun/agent/internal/evidence"
	"github.com/tollrun/tollrun/agent/internal/gitwatch"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/peers"
	"github.com/tollrun/tollrun/agent/internal/runner"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/server"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/inherited"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

// daemon is the wiring of one run. Requests and kernel events go to the loop,
// which holds the scheduler; its effects come back to carryOut.
type daemon struct {
	mode    Mode
	home    home.Layout
	log     *slog.Logger
	started time.Time

	// ctx ends when the daemon is to exit. Jobs live on, for the next one.
	ctx       context.Context
	exit      context.CancelFunc
	maybeIdle chan struct{}
	lock      *os.File
	// inherited is what an on-demand daemon could not shed of its first caller. served is set once a client has left.
	inherited inherited.Remains
	served    atomic.Bool

	settings *settings.Source
	store    *store.Store
	host     *cgroup.Host
	machine  *cgroup.MachineReader
	tracer   *tracing.Tracer
	evidence *evidence.Recorder
	loop     *loop.Loop
	runner   *runner.Runner
	peers    *peers.Registry
	server   *server.Server
	metrics  *metrics
	watchdog *watchdog
	// noSignalGuard says why the kernel refuses no signals between sessions.
	noSignalGuard error
}

// Run serves until ctx ends, a client stops the daemon, or an on-demand daemon is
// idle. Running jobs are not harmed: the next daemon takes them over. SIGHUP
// reloads the config.
func Run(ctx context.Context, options Options) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	d := &daemon{mode: options.Mode, started: time.Now(), maybeIdle: make(chan struct{}, 1)}
	d.ctx, d.exit = context.WithCancel(ctx)
	defer d.exit()
	if d.mode == OnDemand {
		d.inherited = inherited.Find()
	}

	var err error
	if d.lock, err = d.claimHome(); errors.Is(err, errRunning) && d.mode == OnDemand {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { d.lock.Close() }()
	if err := d.loadSettings(); err != nil {
		return err
	}
	if d.store, err = store.Open(d.home.Store(), func(err error) { d.warn("read the store", err) }); err != nil {
		return err
	}
	defer d.store.Close()

	closeAll := d.wire()
	defer closeAll()
	if err := d.server.Listen(); err != nil {
		return err
	}
	if err := d.metrics.serve(d.ctx, options.MetricsAddr); err != nil {
		return err
	}
	d.announceReady()
	d.idleOrReload(hangups)
	d.log.Info("daemon exits")
	return nil
}

// loadSettings refuses a bad config, except in a daemon that some command is waiting for.
func (d *daemon) loadSettings() error {
	cores := runtime.NumCPU()
	d.machine = &cgroup.MachineReader{Whole: d.mode.shared()} // a shared daemon's jobs do not run under its own limits
	d.settings = &settings.Source{Home: d.home, Machine: func() (int64, int) {
		machine, _ := d.machine.Read() // zero sets no limit
		return machine.Total, cores
	}}
	problem := d.settings.Load().Problem
	if d.mode != OnDemand {
		return problem
	}
	d.warn("use the whole config", problem)
	return nil
}

// wire opens the parts, and takes over the last daemon's jobs and sessions.
func (d *daemon) wire() (closeAll func()) {
	portable, shared, sidecar := os.Getenv("TOLLRUN_PORTABLE") == "1", d.mode.shared(), d.mode == Sidecar
	current := d.settings.Current()
	d.metrics = newMetrics(d)
	d.host = cgroup.Open(cgroup.Options{Name: d.home.State, Pool: scheduler.Backstop(current.Pool), Sidecar: sidecar, Portable: portable})
	d.tracer = tracing.Open(tracing.Options{Config: d.settings.Config, HostWide: shared, Portable: portable, GuardSignals: guardsSignals(), Log: d.log})
	d.evidence = evidence.Open(evidence.Options{
		Tracer: d.tracer, Store: d.store, Config: d.settings.Config, Home: d.home, HostWide: shared, Log: d.log, Metrics: d.metrics.registry,
	})

	options := scheduler.Options{
		Boot: proc.BootID(), Sidecar: sidecar, HasCgroups: d.host.Kind() != cgroup.ProcessGroup, HasFreezer: d.host.Kind() == cgroup.V2,
		CountsFetches: d.tracer.Marks(),
	}
	rand.Read(options.Seed[:])
	d.loop = loop.New(scheduler.New(options, current))
	d.settings.Changed = d.reconfigure
	d.runner = runner.New(runner.Options{
		Loop: d.loop, Host: d.host, MachineReader: d.machine, Tracer: d.tracer, Store: d.store, Settings: d.settings, Shared: shared, Sidecar: sidecar, Log: d.log,
		EnginePlaces: d.enginePlaces(), ContainersFile: d.home.Containers(),
	})
	d.openPeers()
	d.server = server.New(d.ctx, server.Options{
		Home: d.home, Loop: d.loop, Runner: d.runner, Store: d.store, Settings: d.settings, Tracer: d.tracer, Evidence: d.evidence, Log: d.log,
		Peers: d.peers, Shared: shared, Sidecar: sidecar, OnDemand: d.mode == OnDemand, Describe: d.describe, MaybeIdle: d.clientLeft, Exit: d.exit,
	})
	gitWatcher := gitwatch.Open(gitwatch.Options{
		Tracer: d.tracer, Evidence: d.evidence, Config: d.settings.Config, HostWide: shared, Log: d.log, Metrics: d.metrics.registry,
		Jobs: server.GitJobs{Server: d.server},
	})
	d.watchdog = &watchdog{daemon: d}

	live, err := d.store.Recover()
	d.warn("read what the last daemon left", err)
	d.tracer.Start()
	d.takeOver(live)
	d.loop.Start(d.carryOut)
	d.peers.Recover(func(id string) []protocol.Process { return d.runner.Processes(id, false) })

	return func() {
		d.exit()
		d.server.Close()
		gitWatcher.Close()
		// Only `daemon stop` leaves an on-demand daemon's jobs without a successor.
		load := loop.Read(d.loop, (*scheduler.Scheduler).Load)
		d.loop.Post(scheduler.Exiting{})
		d.loop.Close()
		d.runner.Close()
		if d.mode != OnDemand || load.Jobs == 0 || load.Stopping {
			d.watchdog.dismiss()
		}
		d.evidence.Close()
		d.warn("close the tracer", d.tracer.Close())
		d.warn("remove the daemon's cgroups", d.host.Close())
	}
}

func (d *daemon) reconfigure(loaded *settings.Settings) {
	if loaded.Problem != nil {
		d.log.Error("config refused; the old one stays", "error", loaded.Problem)
		return
	}
	d.loop.Post(scheduler.Reconfigured{Settings: loaded})
	d.log.Info("config reloaded", "pool", loaded.Pool)
}

func (d *daemon) describe() protocol.Agent {
	self := protocol.Agent{
		PID: os.Getpid(), Version: version.Release, Protocol: protocol.Version, Mode: string(d.mode),
		Socket: d.home.Socket, State: d.home.State, Config: d.home.Config(), Started: d.started,
		Containment: string(d.host.Kind()), Pool: d.settings.Current().JobMemory(), PoolEnforcer: "agent", Problems: slices.Clone(d.inherited.Problems),
	}
	self.Engines = d.runner.Engines()
	self.Tracer, self.TracerMissing = d.tracer.Name()
	if self.SignalGuard = d.noSignalGuard == nil; !self.SignalGuard {
		self.SignalGuardMissing = d.noSignalGuard.Error()
	}
	if d.host.EnforcesPool() {
		self.PoolEnforcer = "kernel"
	}
	if missing := d.host.Missing(); missing != nil {
		self.ContainmentMissing = missing.Error()
	}
	return self
}

func (d *daemon) announceReady() {
	self := d.describe()
	d.log.Info("daemon is ready", "version", self.Version, "mode", self.Mode, "socket", self.Socket,
		"containment", self.Containment, "tracer", self.Tracer, "pool", self.Pool)
	if d.store.Problem != "" {
		d.log.Warn(d.store.Problem)
	}
	if d.mode == OnDemand {
		releaseStarter(d.home)
	}
	_, err := systemd.SdNotify(false, systemd.SdNotifyReady)
	d.warn("notify systemd", err)
}

func (d *daemon) warn(action string, err error) {
	if err != nil {
		d.log.Warn("cannot "+action, "error", err)
	}
}
