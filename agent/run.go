//go:build unix

package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/watch"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/version"
)

// server is a running daemon. The watcher calls into it, so it calls the watcher only without mu.
type server struct {
	mode    Mode
	home    home.Layout
	log     *slog.Logger
	started time.Time
	host    *cgroup.Host
	store   *store.Store
	watcher *watch.Watcher
	metrics *metrics

	// ctx ends when the daemon is to exit. Jobs live on, for the next daemon.
	ctx       context.Context
	exit      context.CancelFunc
	unlisten  func()
	working   sync.WaitGroup // whatever still uses the store or the cgroups
	maybeIdle chan struct{}

	mailboxes mailboxes
	settings  settings

	mu          sync.Mutex
	queue       *queue.Queue
	jobs        map[string]*liveJob // all that are not completed
	byMain      map[cgroup.Process]*liveJob
	trees       map[*liveJob]bool // those that have a tree
	connections map[account]*allowance
	calls       expiring[callKey, toolCall]
	places      expiring[placeKey, time.Time]
	untold      []record // stopped adopted trees whose conversation has not heard of it
	machine     machineReading
	announced   time.Time // when waiters last heard of their places
	storeError  error
	completed   int
	stopping    bool
	stranded    bool // no client can find this daemon any more
}

// Run serves until ctx ends, a client stops the daemon, or an on-demand daemon is
// idle. Running jobs are not harmed: the next daemon takes them over. SIGHUP
// reloads the config.
func Run(ctx context.Context, options Options) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	s := &server{
		mode: options.Mode, started: time.Now(), maybeIdle: make(chan struct{}, 1),
		jobs: map[string]*liveJob{}, byMain: map[cgroup.Process]*liveJob{}, trees: map[*liveJob]bool{},
		connections: map[account]*allowance{},
	}
	s.ctx, s.exit = context.WithCancel(ctx)
	defer s.exit()

	lock, err := s.claimHome()
	if errors.Is(err, errRunning) && s.mode == OnDemand {
		return nil
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.loadSettings(); err != nil {
		return err
	}
	if s.store, err = store.Open(s.home.Store()); err != nil {
		return err
	}
	defer s.store.Close()

	s.metrics = newMetrics(s)
	closeAll := s.openKernel()
	defer closeAll()
	if err := s.listen(); err != nil {
		return err
	}
	defer s.unlisten()
	if err := s.metrics.serve(s.ctx, options.MetricsAddr); err != nil {
		return err
	}
	s.announceReady()
	s.idleOrReload(hangups)
	s.log.Info("daemon exits")
	return nil
}

// openKernel sets up containment and tracing, and takes over the last daemon's jobs.
func (s *server) openKernel() (closeAll func()) {
	portable := os.Getenv("TOLLRUN_PORTABLE") == "1"
	limits := s.settings.queueLimits()
	s.queue = queue.New(limits)
	s.host = cgroup.Open(cgroup.Options{Name: s.home.State, Pool: backstop(limits.Pool), Sidecar: s.mode == Sidecar, Portable: portable})
	s.watcher = watch.Open(watch.Options{
		Store: s.store, Jobs: gitJobs{s}, Home: s.home, Log: s.log, Metrics: s.metrics.registry,
		Config:   func() config.Config { return s.settings.current().Config },
		HostWide: s.mode.shared(), Portable: portable,
		Idle: s.checkIdle,
	})
	s.recoverJobs()
	return func() {
		s.exit()
		s.mailboxes.close()
		s.mu.Lock() // nothing joins working once it has seen ctx end
		s.stopping = true
		s.mu.Unlock()
		s.working.Wait()
		s.warn("close the tracer", s.watcher.Close())
		s.warn("remove the daemon's cgroups", s.host.Close())
	}
}

// work runs f beside the caller, unless the daemon is exiting. It needs mu.
func (s *server) work(f func()) {
	if s.ctx.Err() == nil {
		s.working.Go(f)
	}
}

func (s *server) announceReady() {
	tracer, _ := s.watcher.Tracer()
	s.log.Info("daemon is ready", "version", version.Release, "mode", s.mode, "socket", s.home.Socket,
		"containment", s.host.Kind(), "tracer", tracer, "pool", s.settings.current().pool)
	if s.store.Problem != "" {
		s.log.Warn(s.store.Problem)
	}
	if s.mode == OnDemand {
		releaseStarter(s.home)
	}
	_, err := daemon.SdNotify(false, daemon.SdNotifyReady)
	s.warn("notify systemd", err)
}

// idleOrReload returns when the daemon is to exit.
func (s *server) idleOrReload(hangups <-chan os.Signal) {
	const trimAfter = 2 * time.Second
	idle, trim := time.NewTimer(time.Hour), time.NewTimer(trimAfter)
	s.checkIdle()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-hangups:
			s.reload()
		case <-trim.C:
			debug.FreeOSMemory()
		case <-s.maybeIdle:
			idle.Stop()
			trim.Stop()
			if quiet, stranded := s.quiet(); quiet && stranded {
				return
			} else if quiet {
				trim.Reset(trimAfter)
				idle.Reset(time.Duration(s.settings.current().Jobs.IdleExit))
			}
		case <-idle.C:
			if quiet, _ := s.quiet(); quiet && s.mode == OnDemand && !s.watcher.Busy() {
				return
			}
		}
	}
}

func (s *server) quiet() (quiet, stranded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.jobs) == 0 && len(s.connections) == 0, s.stranded
}

func (s *server) checkIdle() {
	select {
	case s.maybeIdle <- struct{}{}:
	default:
	}
}

func (s *server) warn(action string, err error) {
	if err != nil {
		s.log.Warn(fmt.Sprintf("cannot %s", action), "error", err)
	}
}
