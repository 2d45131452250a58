//go:build unix

package agent

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

// Bounds on one account.
const (
	maxLiveJobs    = 2000
	maxConnections = maxLiveJobs + 100
	// maxReceived is how much its open connections may have sent, all together.
	maxReceived = 32 << 20
	// maxReports is how many lists the daemon holds for it until they are read. More wait their turn.
	maxReports = 4
	// stallLimit is how long a client may take to send its request or read a report.
	stallLimit = 30 * time.Second
)

// An account is what bounds are counted by. It is coarser than a principal:
// root in a container can be any user there, and a user can make containers.
type account principal

func (p principal) account(mode Mode) account {
	if mode == Sidecar && p.container != "" {
		return account{container: p.container}
	}
	return account{uid: p.uid}
}

// An allowance is what an account uses while it has a connection.
type allowance struct {
	connections int // needs the server's mutex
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

// meter returns nil if the account has all the connections that it may. It needs mu.
func (s *server) meter(transport protocol.Transport, p peer) *metered {
	key := p.account(s.mode)
	a := s.connections[key]
	if a == nil {
		a = &allowance{reports: make(chan struct{}, maxReports)}
		s.connections[key] = a
	}
	if a.connections >= maxConnections {
		return nil
	}
	a.connections++
	s.working.Add(1)
	return &metered{Transport: transport, allowance: a}
}

func (s *server) hangUp(m *metered, p peer) {
	m.received.Add(-m.own.Load())
	s.mu.Lock()
	if m.connections--; m.connections == 0 {
		delete(s.connections, p.account(s.mode))
	}
	s.mu.Unlock()
	s.working.Done()
	s.checkIdle()
}

// hasAllItsJobs needs mu.
func (s *server) hasAllItsJobs(user principal) bool {
	if len(s.jobs) < maxLiveJobs {
		return false
	}
	count := 0
	for _, j := range s.jobs {
		if j.principal().account(s.mode) == user.account(s.mode) {
			count++
		}
	}
	return count >= maxLiveJobs
}
