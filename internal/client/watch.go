package client

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

// A slow daemon is not a dead one, and it is slowest when its queue is needed most. So a
// client judges by the daemon's process, and the clock only guards against a deadlock.
const (
	// seenPatience is how long a daemon may take to answer while its process is seen to run.
	seenPatience = 5 * time.Minute
	// unseenPatience holds where that cannot be seen, as from a container or a sandbox.
	unseenPatience = time.Minute
	// stoppedLooks is how many looks in a row, a second apart, must find the daemon stopped.
	// A short stop, as by a debugger, then lets no waiter past the queue.
	stoppedLooks = 6
	// Silence is normal in a queue, and a thousand may wait there, so looks come ever more rarely.
	firstLook, rarestLook = 5 * time.Second, 30 * time.Second
)

// StoppedError means that the daemon is there, and that waiting for it is of no use.
type StoppedError struct {
	PID    int // 0 if its process cannot be seen
	Frozen bool
	// Silent is how long it ignored a question, if it is not known to be stopped or frozen.
	Silent time.Duration
}

func (e *StoppedError) Error() string {
	switch {
	case e.PID == 0:
		return fmt.Sprintf("the daemon did not answer within %s; run `tollrun doctor` where it runs", e.Silent)
	case e.Silent > 0:
		return fmt.Sprintf("the daemon, pid %d, did not answer within %s; after `kill -KILL %[1]d` the next one takes its jobs over", e.PID, e.Silent)
	case e.Frozen:
		return fmt.Sprintf("the daemon, pid %d, did not answer: its cgroup is frozen; thaw the one that /proc/%[1]d/cgroup names", e.PID)
	}
	return fmt.Sprintf("the daemon, pid %d, did not answer: it is stopped; `kill -CONT %[1]d` lets it go on", e.PID)
}

// Stopped says why the daemon at the other end cannot answer now. It is nil if it can, or if that cannot be seen.
func Stopped(conn *protocol.Conn) *StoppedError { return stoppedNow(PID(conn)) }

// PID is the daemon's, as the kernel tells it. It is 0 if that process cannot be seen.
func PID(conn *protocol.Conn) int {
	if w, ok := conn.Transport.(*watched); ok {
		return w.pid()
	}
	return 0
}

// PatienceFor is how long to wait for a reply that the daemon could give at once.
// A read fails sooner, with a [*StoppedError], if the daemon is stopped.
func PatienceFor(conn *protocol.Conn) time.Duration {
	return patienceFor(PID(conn))
}

func patienceFor(pid int) time.Duration {
	if pid > 0 {
		return seenPatience
	}
	return unseenPatience
}

// A watched transport looks at the daemon while a read waits for it.
type watched struct {
	protocol.Transport
	pid func() int // 0 if the daemon's process cannot be seen
	// redial opens a second connection to the same daemon.
	redial   func() (protocol.Transport, error)
	deadline atomic.Pointer[time.Time]

	// The rest is the reader's. It outlasts a read that ends at its deadline.
	silentSince, nextLook time.Time
	foundStopped          int
}

func (w *watched) SetReadDeadline(t time.Time) error {
	w.deadline.Store(&t)
	return w.Transport.SetReadDeadline(t)
}

// within reports whether the read deadline comes before t.
func (w *watched) within(t time.Time) bool {
	deadline := w.deadline.Load()
	return deadline != nil && !deadline.IsZero() && deadline.Before(t)
}

func (w *watched) Read(p []byte) (int, error) {
	if w.silentSince.IsZero() {
		w.silentSince = time.Now()
		w.nextLook, w.foundStopped = w.silentSince.Add(firstLook), 0
	}
	for {
		until, last := w.nextLook, w.within(w.nextLook)
		if last {
			until = *w.deadline.Load()
		}
		_ = w.Transport.SetReadDeadline(until) // fails only on a closed connection, as Read then does
		n, err := w.Transport.Read(p)
		switch {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			w.silentSince = time.Time{}
			return n, err
		case last:
			return n, err
		}
		if err := w.look(); err != nil {
			return 0, err
		}
	}
}

func (w *watched) look() error {
	silent := time.Since(w.silentSince)
	if stopped := stoppedNow(w.pid()); stopped != nil {
		w.nextLook = time.Now().Add(time.Second)
		w.foundStopped++
		if w.foundStopped >= stoppedLooks {
			return stopped
		}
		return nil
	}
	defer func() { w.nextLook, w.foundStopped = time.Now().Add(min(silent, rarestLook)), 0 }()
	if patience := patienceFor(w.pid()); silent > patience/2 && !w.within(time.Now().Add(patience)) {
		if !w.answers(patience) {
			return &StoppedError{PID: w.pid(), Silent: patience}
		}
		w.silentSince = time.Now()
	}
	return nil
}

// answers is false only for a daemon that is there and silent. One that is gone shows on the first connection.
func (w *watched) answers(patience time.Duration) bool {
	transport, err := w.redial()
	if err == nil {
		conn := protocol.NewConn(transport)
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(patience)) // fails only on a closed connection
		_, err = conn.Call(protocol.Request{Op: protocol.OpAgent})
	}
	return !errors.Is(err, os.ErrDeadlineExceeded)
}
