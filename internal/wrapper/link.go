//go:build unix

package wrapper

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// maxFruitless is how many daemons in a row may die on us before a waiter stops asking.
	maxFruitless = 5
	// waitMargin is how late the daemon may be in ending a wait.
	waitMargin = 5 * time.Second
)

var errWaitOver = errors.New("the wait is over")

// A message is the daemon's reply, or the reason why none will come.
type message struct {
	protocol.Reply
	err error
}

// A link keeps one job's conversation going, from one daemon to the next if need be.
type link struct {
	client     client.Client
	submission protocol.Submission
	giveUp     time.Time // zero if never
	messages   chan message
	reported   chan struct{}
	running    string // the job's id, once it is admitted

	mu   sync.Mutex
	conn *protocol.Conn
	exit *protocol.Exit
}

func newLink(c client.Client, submission protocol.Submission) *link {
	l := &link{client: c, submission: submission, messages: make(chan message), reported: make(chan struct{})}
	if submission.Wait != nil {
		l.giveUp = time.Now().Add(*submission.Wait)
	}
	return l
}

// run ends with a last event or an error.
func (l *link) run() {
	agent, fruitless := l.client, 0
	for {
		conn, pinned, err := agent.Pin(client.Patience)
		heard := false
		if err == nil {
			agent = pinned
			heard, err = l.converse(conn)
		} else if l.running == "" && agent.Home.Socket != l.client.Home.Socket {
			agent = l.client // the system daemon is gone for good, so the user's own takes over
			continue
		}
		fruitless++
		if heard {
			fruitless = 0
		}
		_, refused := errors.AsType[*protocol.Error](err)
		if refused && fruitless < maxFruitless {
			var again bool
			if again, err = agent.Retry(err); again {
				continue
			}
		}
		switch {
		case err == nil:
			return
		case refused, l.hasExit() && !client.Dropped(err), l.running == "" && (!client.Dropped(err) || fruitless >= maxFruitless):
			l.messages <- message{err: err}
			return
		}
		// A running command needs a daemon for its deadline, so it never stops asking.
		time.Sleep(min(time.Duration(fruitless*fruitless)*20*time.Millisecond, 5*time.Second))
	}
}

// converse passes on one daemon's replies. The error is nil after the last event.
func (l *link) converse(conn *protocol.Conn) (heard bool, err error) {
	defer conn.Close()
	patience := client.PatienceFor(conn)
	// A caller that bounds its wait is not held past that bound by a slow daemon either.
	bounded := l.running == "" && !l.giveUp.IsZero() && time.Until(l.giveUp)+client.Patience < patience
	if bounded {
		patience = max(time.Until(l.giveUp), 0) + client.Patience
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	if err := l.open(conn); err != nil {
		return false, err
	}
	for {
		reply, err := conn.Receive()
		_, stopped := errors.AsType[*client.StoppedError](err)
		switch {
		case stopped && l.running != "" && !l.hasExit():
			continue // the command does not wait for it, and hanging up would tell it that the wrapper is gone
		case errors.Is(err, os.ErrDeadlineExceeded) && (heard || bounded):
			return heard, errWaitOver
		case errors.Is(err, os.ErrDeadlineExceeded):
			return heard, fmt.Errorf("the daemon did not answer within %s", patience)
		case err != nil:
			return heard, err
		case reply.Job == nil:
			return heard, errors.New("the daemon's reply names no job")
		}
		var deadline time.Time
		heard = true
		if reply.Event == protocol.EventAdmitted {
			l.running = reply.Job.ID
		} else if l.running == "" && !l.giveUp.IsZero() {
			deadline = l.giveUp.Add(waitMargin)
		}
		_ = conn.SetDeadline(deadline)
		l.messages <- message{Reply: reply}
		if reply.Event == protocol.EventReturn || reply.Event == protocol.EventNested {
			return heard, nil
		}
	}
}

// open enters the job, or finds it again.
func (l *link) open(conn *protocol.Conn) error {
	request := protocol.Request{Op: protocol.OpAttach, ID: l.running}
	if l.running == "" {
		if !l.giveUp.IsZero() {
			l.submission.Wait = new(max(time.Until(l.giveUp), 0))
		}
		request = protocol.Request{Op: protocol.OpSubmit, Submit: &l.submission}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conn = conn
	if err := conn.Send(request); err != nil {
		// A daemon that turns us away does so without reading.
		if _, refusal := conn.Receive(); refusal != nil && !client.Dropped(refusal) {
			return refusal
		}
		return err
	}
	l.sendExit()
	return nil
}

// report tells this daemon how the command ended, and any later one.
func (l *link) report(exit protocol.Exit) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.exit = &exit
	close(l.reported)
	l.sendExit()
}

func (l *link) sendExit() {
	if l.exit != nil {
		_ = l.conn.Send(protocol.Request{Op: protocol.OpExit, Exit: l.exit}) // the reader notices a dead daemon
	}
}

func (l *link) hasExit() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.exit != nil
}

// verdict collects what the daemon says of a running job. A silent daemon does not hold the caller for ever.
func (l *link) verdict() (last message) {
	var silent <-chan time.Time
	var patience time.Duration
	for reported := l.reported; ; {
		select {
		case <-reported:
			l.mu.Lock()
			patience = client.PatienceFor(l.conn)
			l.mu.Unlock()
			reported, silent = nil, time.After(patience)
		case <-silent:
			last.err = fmt.Errorf("the daemon did not answer within %s", patience)
			return last
		case next := <-l.messages:
			if next.err != nil {
				last.err = next.err
				return last
			}
			if next.Event != protocol.EventAdmitted { // a new daemon repeats that, with its notices
				last = next
			}
			if next.Event == protocol.EventReturn {
				return last
			}
		}
	}
}
