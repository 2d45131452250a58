//go:build unix

// Package server is the daemon's front: the socket and the mailboxes, who a
// client is, the bounds on it, and its requests. It has no policy. It reads what
// a request needs from the kernel and the store, and hands the scheduler an event.
package server

import (
	"context"
	"io/fs"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/tollrun/tollrun/agent/internal/evidence"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/peers"
	"github.com/tollrun/tollrun/agent/internal/runner"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Options are what a Server works with.
type Options struct {
	Home     home.Layout
	Loop     *loop.Loop
	Runner   *runner.Runner
	Store    *store.Store
	Settings *settings.Source
	Tracer   *tracing.Tracer
	Evidence *evidence.Recorder
	Peers    *peers.Registry
	Log      *slog.Logger
	// Shared is true if the daemon serves several users, and Sidecar if those are containers.
	Shared, Sidecar bool
	// OnDemand reloads an edited config by itself, so that its user need not know of a daemon.
	OnDemand bool

	// Describe fills in what only the daemon as a whole knows of itself.
	Describe func() protocol.Agent
	// MaybeIdle is called when a client has gone. It has not asked if it only tried whether the daemon listens.
	MaybeIdle func(asked bool)
	// Exit is called when a client has stopped the daemon.
	Exit func()
}

// Server is safe for concurrent use.
type Server struct {
	Options
	ctx       context.Context
	working   sync.WaitGroup
	mailboxes mailboxes
	pausedBy  atomic.Pointer[peers.Session] // nil for a person

	mu          sync.Mutex
	connections map[job.Account]*allowance
	listener    *net.UnixListener
	socket      fs.FileInfo
}

// New returns a server that serves until ctx ends, once it listens.
func New(ctx context.Context, options Options) *Server {
	return &Server{Options: options, ctx: ctx, connections: map[job.Account]*allowance{}}
}

// Close waits for the open connections, which end with the context.
func (s *Server) Close() {
	s.Unlisten()
	s.mailboxes.close()
	s.working.Wait()
}

func (s *Server) warn(action string, err error) {
	if err != nil {
		s.Log.Warn("cannot "+action, "error", err)
	}
}

func refusal(code protocol.Code, message string) protocol.Reply {
	return protocol.Reply{Error: &protocol.Error{Code: code, Message: message}}
}
