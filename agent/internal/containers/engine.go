//go:build unix

package containers

import (
	"context"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/moby/moby/api/types/events"
	"github.com/moby/moby/api/types/system"
	moby "github.com/moby/moby/client"

	"github.com/tollrun/tollrun/internal/proc"
)

// patience bounds each request to an engine.
const patience = 30 * time.Second

// An engine is whatever listens on one socket.
type engine struct {
	watcher   *Watcher
	socket    string
	connected atomic.Bool
	podman    atomic.Bool

	// inspecting keeps a late answer from overwriting a newer one.
	inspecting sync.Mutex

	mu      sync.Mutex
	tracked map[string]*Container
	hangUp  context.CancelFunc // nil unless follow runs
	lastErr string
}

// call makes requests with a client of its own, so that an upgraded engine is met afresh.
func (e *engine) call(ctx context.Context, requests func(context.Context, *moby.Client) error) error {
	api, err := e.newClient(func(*net.UnixConn) {})
	if err != nil {
		return err
	}
	defer api.Close()
	return requests(ctx, api)
}

func (e *engine) newClient(dialed func(*net.UnixConn)) (*moby.Client, error) {
	return moby.New(moby.WithHost("unix://"+e.socket), moby.WithDialContext(func(context.Context, string, string) (net.Conn, error) {
		conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: e.socket}) // it never waits
		if err != nil {
			return nil, err
		}
		dialed(conn)
		return conn, nil
	}))
}

func (e *engine) startFollowing() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.hangUp != nil {
		return
	}
	ctx, hangUp := context.WithCancel(e.watcher.ctx)
	e.hangUp = hangUp
	e.watcher.running.Go(func() {
		defer hangUp()
		err := e.follow(ctx)
		e.connected.Store(false)
		e.mu.Lock()
		if ctx.Err() == nil && err.Error() != e.lastErr {
			e.lastErr = err.Error()
			e.watcher.options.Log.Info("a container engine is out of reach", "socket", e.socket, "error", err)
		}
		e.hangUp = nil
		e.mu.Unlock()
		e.refreshAll() // its containers may have died with it
	})
}

func (e *engine) stopFollowing() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.hangUp != nil {
		e.hangUp()
	}
}

// follow returns when the events end, always with an error.
func (e *engine) follow(ctx context.Context) error {
	finder := &finder{socket: e.socket}
	api, err := e.newClient(finder.dialed)
	if err != nil {
		return err
	}
	defer api.Close()
	greeting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	version, err := api.ServerVersion(greeting, moby.ServerVersionOptions{})
	if err != nil {
		return err
	}
	finder.podman = slices.ContainsFunc(version.Components, func(c system.ComponentVersion) bool { return strings.HasPrefix(c.Name, "Podman") })
	e.podman.Store(finder.podman)

	stream := api.Events(ctx, moby.EventsListOptions{})
	early, _ := finder.clients(false)
	judge := newJudge(e.watcher.options.OwnerOf, early)
	e.refreshAll()
	e.connected.Store(len(stream.Err) == 0)
	for {
		select {
		case err := <-stream.Err:
			return err
		case event := <-stream.Messages:
			e.handle(event, finder, judge)
		}
	}
}

// handle asks the engine nothing: the next look must not be late.
func (e *engine) handle(event events.Message, finder *finder, judge *judge) {
	id, made := event.Actor.ID, e.watcher.made
	switch string(event.Type) + " " + string(event.Action) {
	case "container create":
		s := subjectOf(id, event.Actor.Attributes)
		clients, over := finder.clients(false)
		judge.making(s, clients, over)
		judge.forgetEnded(proc.Process.Alive)
	case "network connect", "container init": // the last events before a start, of Docker and of Podman
		if event.Type == events.NetworkEventType {
			id = event.Actor.Attributes["container"]
		}
		s, known := made.find(id)
		if r := judge.pending[id]; r != nil {
			s, known = r.subject, true
		}
		if known {
			clients, over := finder.clients(s.TestRun != "")
			judge.starting(s, clients, over)
		}
	case "container start":
		s, by := judge.started(id, time.Unix(0, event.TimeNano))
		go e.started(id, s, by)
	case "container destroy", "container remove":
		delete(judge.pending, id)
		go made.forget(id)
		fallthrough
	case "container die", "container died":
		if c := e.find(id); c != nil {
			go c.refresh()
		}
	}
}

// started reports a session's container, unless this is its engine's restart of a tracked one.
func (e *engine) started(id string, s subject, by look) {
	if c := e.find(id); c != nil && c.refresh() || by.owner == (Owner{}) {
		return
	}
	e.watcher.made.add(s)
	c := e.container(Run{Socket: e.socket, ID: id, Name: s.Name, Image: s.Image, Stack: s.Dir + s.TestRun, Detached: by.detaches})
	if c.refresh() {
		e.watcher.options.Found(c.Run(), by.owner)
	}
}

func (e *engine) container(run Run) *Container {
	return &Container{engine: e, run: run, done: make(chan struct{})}
}

// find is nil for a container that is not tracked.
func (e *engine) find(id string) *Container {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.tracked[id]
}

func (e *engine) containers() []*Container {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Values(e.tracked))
}

func (e *engine) refreshAll() {
	for _, c := range e.containers() {
		go c.refresh()
	}
}
