//go:build unix

package server

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Bounds on one account.
const (
	maxConnections = scheduler.MaxLiveJobs + 100
	// maxReceived is how much its open connections may have sent, all together.
	maxReceived = 32 << 20
	// maxReports is how many lists the daemon holds for it until they are read. More wait their turn.
	maxReports = 4
	// stallLimit is how long a client may take to send its request or read a report.
	stallLimit = 30 * time.Second
)

// An allowance is what an account uses while it has a connection.
type allowance struct {
	connections int // guarded by the server's mutex
	received    atomic.Int64
	reports     chan struct{}
}

// metered counts a connection against its account.
type metered struct {
	protocol.Transport
	*allowance
	own atomic.Int64
}

var errFlood = fmt.Errorf("%w: this user's open connections have sent more than %d MiB", protocol.ErrMalformed, maxReceived>>20)

// Read spares the start of each connection, so that a flood cannot fail its user's ordinary commands.
func (m *metered) Read(p []byte) (int, error) {
	const ordinary = 16 << 10
	if m.own.Load() >= ordinary && m.received.Load() >= maxReceived {
		return 0, errFlood
	}
	n, err := m.Transport.Read(p)
	m.own.Add(int64(n))
	m.received.Add(int64(n))
	return n, err
}

// meter counts a new connection. It returns nil if the account has all that it may, or the server is closing.
func (s *Server) meter(transport protocol.Transport, p peer) *metered {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := p.Account(s.Sidecar)
	a := s.connections[key]
	if s.ctx.Err() != nil || a != nil && a.connections >= maxConnections {
		return nil
	}
	if a == nil {
		a = &allowance{reports: make(chan struct{}, maxReports)}
		s.connections[key] = a
	}
	a.connections++
	s.working.Add(1)
	return &metered{Transport: transport, allowance: a}
}

func (s *Server) hangUp(m *metered, p peer) {
	m.received.Add(-m.own.Load())
	s.mu.Lock()
	m.connections--
	if m.connections == 0 {
		delete(s.connections, p.Account(s.Sidecar))
	}
	s.mu.Unlock()
	s.working.Done()
}

// Connections counts the clients that are connected now.
func (s *Server) Connections() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.connections {
		count += a.connections
	}
	return count
}
