//go:build linux

package containers

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/events"

	"github.com/tollrun/tollrun/internal/testutil"
)

// TestMain is also the mock's client: `docker run [-d] --name NAME image` waits until the engine lets it go.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) != "docker" {
		os.Exit(m.Run())
	}
	conn, err := net.Dial("unix", strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://"))
	if err != nil {
		panic(err)
	}
	fmt.Fprintf(conn, "POST /wait/%s HTTP/1.0\r\n\r\n", os.Args[slices.Index(os.Args, "--name")+1])
	_, _ = io.Copy(io.Discard, conn) // to its end, whatever that is
}

// An engine is a mock of Docker's, on a socket of the test's own. Its containers are in a VM: only it can tell their memory.
type engine struct {
	t      *testing.T
	socket string
	server *http.Server
	// hung keeps every request waiting while it is locked.
	hung sync.RWMutex

	mu        sync.Mutex
	requests  []string
	listeners []chan events.Message
	running   map[string]*container
	clients   map[string]chan struct{}
}

type container struct{ port, mebibytes int }

func startEngine(t *testing.T) *engine {
	dir, err := os.MkdirTemp("", "engine") // a socket's path must be short
	testutil.Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	e := &engine{t: t, socket: dir + "/docker.sock", running: map[string]*container{}, clients: map[string]chan struct{}{}}
	e.listen()
	return e
}

func (e *engine) listen() {
	mux := http.NewServeMux()
	mux.HandleFunc("/_ping", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.41") })
	mux.HandleFunc("GET /v1.41/version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	mux.HandleFunc("GET /v1.41/events", e.serveEvents)
	mux.HandleFunc("/v1.41/containers/{id}/{what}", e.serveContainer)
	mux.HandleFunc("POST /wait/{name}", e.serveClient)
	listener, err := net.Listen("unix", e.socket)
	testutil.Must(e.t, err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.mu.Lock()
		e.requests = append(e.requests, r.Method+" "+r.URL.Path)
		e.mu.Unlock()
		e.hung.RLock()
		e.hung.RUnlock() //nolint:staticcheck // it only waits
		mux.ServeHTTP(w, r)
	})}
	e.server = server
	go server.Serve(listener) //nolint:errcheck // it ends with Close
	e.t.Cleanup(func() { server.Close() })
}

func (e *engine) serveEvents(w http.ResponseWriter, r *http.Request) {
	listener := make(chan events.Message, 100)
	e.mu.Lock()
	e.listeners = append(e.listeners, listener)
	e.mu.Unlock()
	for http.NewResponseController(w).Flush() == nil {
		select {
		case event := <-listener:
			_ = json.NewEncoder(w).Encode(event) // the next flush fails too
		case <-r.Context().Done():
			return
		}
	}
}

func (e *engine) serveContainer(w http.ResponseWriter, r *http.Request) {
	e.mu.Lock()
	c := e.running[r.PathValue("id")]
	e.mu.Unlock()
	switch what := r.PathValue("what"); {
	case c == nil:
		fmt.Fprint(w, `{"State": {"StartedAt": "once"}}`)
	case what == "json":
		fmt.Fprintf(w, `{"State": {"Running": true, "StartedAt": "once"}, "NetworkSettings": {"Ports": {"80/tcp": [{"HostPort": "%d"}]}}}`, c.port)
	case what == "stats":
		fmt.Fprintf(w, `{"memory_stats": {"usage": 9000000000, "stats": {"anon": %d, "file": 8000000000}}}`, c.mebibytes<<20)
	case what == "stop":
		e.stop(r.PathValue("id"))
	}
}

func (e *engine) serveClient(_ http.ResponseWriter, r *http.Request) {
	leave := make(chan struct{})
	e.mu.Lock()
	e.clients[r.PathValue("name")] = leave
	e.mu.Unlock()
	select {
	case <-leave:
	case <-r.Context().Done():
	}
}

// awaitClient returns what lets that client exit.
func (e *engine) awaitClient(name string) (dismiss func()) {
	e.t.Helper()
	var leave chan struct{}
	testutil.Eventually(e.t, "the client of "+name, func() bool {
		e.mu.Lock()
		defer e.mu.Unlock()
		leave = e.clients[name]
		delete(e.clients, name)
		return leave != nil
	})
	return func() { close(leave) }
}

func (e *engine) emit(action events.Action, name string, at time.Time) {
	for _, listener := range e.listeners {
		listener <- events.Message{Type: events.ContainerEventType, Action: action, TimeNano: at.UnixNano(),
			Actor: events.Actor{ID: name, Attributes: map[string]string{"name": name, "image": "image"}}}
	}
}

// run dates the start ahead, so that no look at the clients is too late, however slow the machine.
func (e *engine) run(name string, c container) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running[name] = &c
	e.emit(events.ActionCreate, name, time.Now())
	e.emit(events.ActionStart, name, time.Now().Add(time.Hour))
}

func (e *engine) stop(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.running, name)
	e.emit(events.ActionDie, name, time.Now())
}

func (e *engine) runs(name string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.running[name] != nil
}

// asked lists the requests that have the text.
func (e *engine) asked(text string) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(e.requests), func(request string) bool { return !strings.Contains(request, text) })
}
