//go:build unix

// Package containers finds the containers that Docker or Podman runs for a
// session, measures them and stops them.
//
// An engine does not record who asked for a container. So its events are
// followed, and when it makes or starts one, the processes that could have asked
// are looked at. Unless they are all one session's, the container is nobody's,
// and this package never reports or touches it. Nothing is ever removed.
//
// Only [Container.Stop] waits for an engine.
package containers

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
)

// retryEvery is how often an engine that is missing or dead is looked for.
const retryEvery = 2 * time.Second

// Owner is the call that asked for a container.
type Owner struct {
	Session string
	Call    proc.Process // its main process
}

// Options are what a Watcher needs.
type Options struct {
	// Sockets lists where an engine may listen now.
	Sockets func() []string
	// OwnerOf names the call that a process belongs to. It is zero for any other process.
	OwnerOf func(proc.Process) Owner
	// Found is told of each container that a session has started. It may go on to [Watcher.Track] that.
	Found func(Run, Owner)
	// MadeFile keeps the containers that sessions made, for the next daemon.
	MadeFile string
	Log      *slog.Logger
}

// A Watcher follows the engines while it is wanted, or has a container to look after.
type Watcher struct {
	options Options
	ctx     context.Context
	close   context.CancelFunc
	wake    chan struct{}
	running sync.WaitGroup
	made    *madeList

	mu      sync.Mutex
	wanted  bool
	engines map[string]*engine // by socket
}

// Open connects to nothing until [Watcher.SetWanted] or [Watcher.Track].
func Open(options Options) *Watcher {
	w := &Watcher{options: options, wake: make(chan struct{}, 1), engines: make(map[string]*engine), made: openMadeList(options.MadeFile, options.Log)}
	w.ctx, w.close = context.WithCancel(context.Background())
	w.running.Go(w.run)
	return w
}

// Close leaves every container as it is.
func (w *Watcher) Close() {
	w.close()
	w.running.Wait()
}

// SetWanted says whether there is a session that could start a container.
func (w *Watcher) SetWanted(wanted bool) {
	w.mu.Lock()
	changed := w.wanted != wanted
	w.wanted = wanted
	w.mu.Unlock()
	if changed {
		w.reconsider()
	}
}

// Track looks after a run that this or an earlier daemon found. If it is over, its Done is soon closed.
func (w *Watcher) Track(run Run) *Container {
	w.mu.Lock()
	e := w.engineAt(run.Socket)
	w.mu.Unlock()
	c := e.container(run)
	e.mu.Lock()
	e.tracked[run.ID] = c
	e.mu.Unlock()
	go c.refresh()
	w.reconsider()
	return c
}

// Following lists the sockets of the engines whose events arrive now.
func (w *Watcher) Following() (sockets []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for socket, e := range w.engines {
		if e.connected.Load() {
			sockets = append(sockets, socket)
		}
	}
	slices.Sort(sockets)
	return sockets
}

func (w *Watcher) reconsider() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Watcher) run() {
	for {
		var retry <-chan time.Time
		if w.followWhatIsNeeded() {
			retry = time.After(retryEvery)
		}
		select {
		case <-w.ctx.Done():
			return
		case <-w.wake:
		case <-retry:
		}
	}
}

// followWhatIsNeeded reports whether anything is.
func (w *Watcher) followWhatIsNeeded() (needed bool) {
	w.mu.Lock()
	needed = w.wanted
	w.mu.Unlock()
	var sockets []string
	if needed {
		sockets = w.options.Sockets()
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	for _, socket := range sockets {
		w.engineAt(socket)
	}
	for socket, e := range w.engines {
		if slices.Contains(sockets, socket) || len(e.containers()) > 0 {
			needed = true
			e.startFollowing()
		} else {
			e.stopFollowing()
		}
	}
	return needed
}

func (w *Watcher) engineAt(socket string) *engine {
	if w.engines[socket] == nil {
		w.engines[socket] = &engine{watcher: w, socket: socket, tracked: make(map[string]*Container)}
	}
	return w.engines[socket]
}
