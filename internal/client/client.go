// Package client reaches the daemon, and starts one when there is none.
package client

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Patience is how long anything but the hook waits for a daemon that shows no sign of life.
// As a limit it stretches while a daemon is seen to start or to run: see [PatienceFor].
const Patience = 20 * time.Second

// ErrNoAgent means that nothing listens.
var ErrNoAgent = errors.New("no daemon is running")

// Client knows where to look for a daemon.
type Client struct {
	Home home.Layout
}

// New returns the calling user's client.
func New() (Client, error) {
	layout, err := home.User()
	return Client{Home: layout}, err
}

// Two reasons to go on waiting for a daemon.
var (
	errRestarting = errors.New("the system daemon is restarting")
	errStarting   = errors.New("a daemon is starting")
)

// Dial reaches a running daemon: the system's if this user may use it, else the user's own.
// Where a sandbox blocks sockets it goes through the mailbox.
func (c Client) Dial() (*protocol.Conn, error) {
	conn, _, err := c.dial(false)
	return conn, err
}

// dial also returns a Client that only ever reaches the same daemon or its successor.
func (c Client) dial(awaitSystem bool) (*protocol.Conn, Client, error) {
	if c.Home.SystemSocket != "" && c.Home.SystemSocket != c.Home.Socket {
		conn, err := DialSocket(c.Home.SystemSocket)
		switch {
		case err == nil:
			c.Home.Socket = c.Home.SystemSocket
			return conn, c, nil
		case awaitSystem && errors.Is(err, syscall.EAGAIN): // it is there, with a full backlog
			return nil, c, err
		case awaitSystem && c.systemRestarts(err):
			return nil, c, errRestarting
		}
		c.Home.SystemSocket = ""
	}
	conn, err := DialSocket(c.Home.Socket)
	if errors.Is(err, syscall.EPERM) {
		conn, err = DialMailbox(c.Home.Mailbox)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		err = ErrNoAgent
	}
	return conn, c, err
}

// Connect is Dial, but starts a daemon if need be and waits up to limit for it to listen.
// A daemon that is too late goes on starting.
func (c Client) Connect(limit time.Duration) (*protocol.Conn, error) {
	conn, _, err := c.Pin(limit)
	return conn, err
}

// Pin is Connect, and also returns a Client that finds the same queue again after a crash.
func (c Client) Pin(limit time.Duration) (*protocol.Conn, Client, error) {
	began, forSystem, forStart := time.Now(), limit/2, limit
	if limit >= Patience {
		forSystem, forStart = Patience, seenPatience
	}
	deadline := began.Add(limit)
	for pause := time.Millisecond; ; {
		waited := time.Since(began)
		conn, pinned, err := c.dial(waited < forSystem)
		switch {
		case errors.Is(err, errRestarting):
		case !errors.Is(err, ErrNoAgent) && !errors.Is(err, syscall.EAGAIN):
			return conn, pinned, err
		case time.Now().After(deadline):
			return nil, c, fmt.Errorf("no daemon listened within %s; see %s", limit, c.Home.AgentLog())
		// A system daemon is brought back by its service manager.
		case errors.Is(err, ErrNoAgent) && c.Home.Socket != c.Home.SystemSocket:
			err = startDaemon(c.Home, began.Add(forStart), 0)
			if err != nil && !errors.Is(err, errStarting) {
				return nil, c, err
			}
		}
		// Hundreds may wait here, and must leave the CPU to the daemon that they wait for.
		time.Sleep(pause)
		pause = min(2*pause, max(100*time.Millisecond, waited/8), time.Second)
		if limit >= Patience && waited < forStart && (errors.Is(err, errRestarting) || errors.Is(err, errStarting)) {
			deadline = time.Now().Add(limit)
		}
	}
}

// Ask sends one request, starting a daemon if need be, and returns its first reply.
// The limit covers both; zero leaves the reply as long as it needs.
func (c Client) Ask(request protocol.Request, limit time.Duration) (protocol.Reply, error) {
	conn, reply, err := c.begin(request, limit)
	if err == nil {
		conn.Close()
	}
	return reply, err
}

// Stream is Ask for a request that may have several replies. It hands each to a function as it comes.
func (c Client) Stream(request protocol.Request, each func(protocol.Reply) error) error {
	conn, reply, err := c.begin(request, Patience)
	if err != nil {
		return err
	}
	defer conn.Close()
	for {
		if err := each(reply); err != nil || !reply.More {
			return err
		}
		_ = conn.SetDeadline(time.Now().Add(PatienceFor(conn))) // fails only on a closed connection, as Receive then does
		if reply, err = conn.Receive(); err != nil {
			return explain(err)
		}
	}
}

// begin returns the first reply, and unless that is an error the open connection.
func (c Client) begin(request protocol.Request, limit time.Duration) (*protocol.Conn, protocol.Reply, error) {
	var deadline time.Time
	if limit > 0 {
		deadline = time.Now().Add(limit)
	} else {
		limit = Patience
	}
	for attempt := 1; ; attempt++ {
		conn, err := c.Connect(limit)
		if err != nil {
			return nil, protocol.Reply{}, err
		}
		if !deadline.IsZero() && limit >= Patience {
			deadline = time.Now().Add(max(limit, PatienceFor(conn)))
		}
		_ = conn.SetDeadline(deadline) // fails only on a closed connection, as Call then does
		reply, err := conn.Call(request)
		if err == nil {
			return conn, reply, nil
		}
		conn.Close()
		if again, err := c.Retry(err); !again || attempt == 3 {
			return nil, reply, explain(err)
		}
	}
}
