package hook

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

// A sender gives the daemon one event. If the call has to wait, show gets lines for the user.
type sender func(event protocol.HookEvent, p patience, show func(string)) (news, error)

// patience is how long the hook waits for the daemon's start and its first answer.
type patience struct {
	limit time.Duration
	// notIfStopped gives up at once on a daemon that is seen to be stopped.
	notIfStopped bool
	// interrupted, if set, ends a wait for a turn by returning true.
	interrupted func() bool
}

var errTooSlow = errors.New("the daemon did not answer")

// news is all that the daemon said about one event.
type news struct {
	jobs     []protocol.Job
	notices  []string // for the user
	messages []string // for the model
	waited   bool
	gaveUp   bool // the command must not run
}

// A daemon is the hook's connection to one.
type daemon struct {
	client client.Client
	conn   *protocol.Conn // nil while there is none
	lines  *bufio.Reader
	parent int // the harness, or the shell that it started for the hook line
}

// connect dials before there is anything to say, so that the daemon finds out
// who is calling while the command is judged.
func connect(layout home.Layout) sender {
	d := &daemon{client: client.Client{Home: layout}, parent: os.Getppid()}
	d.conn, _ = d.client.Dial() // send tries again
	return d.send
}

func (d *daemon) send(event protocol.HookEvent, p patience, show func(string)) (news, error) {
	if d.conn != nil && p.notIfStopped {
		if halt := client.Stopped(d.conn); halt != nil {
			return news{}, halt
		}
	}
	first, err := d.ask(event, p.limit)
	switch {
	case err != nil:
		return news{}, err
	case first.Event == protocol.EventWaiting && event.Command != nil:
		return d.awaitTurn(event, first, p.interrupted, show)
	}
	var all news
	all.add(first)
	return all, nil
}

// ask sends the event and reads the first reply. It starts a daemon only for a conversation that goes on.
func (d *daemon) ask(event protocol.HookEvent, patience time.Duration) (reply, error) {
	began := time.Now()
	deadline := began.Add(patience)
	if event.Harness != nil {
		event.Harness.Parent = d.parent
		if d.abandoned() { // its parent is then whoever inherits orphans
			event.Harness.Parent = -1
		}
	}
	line, err := json.Marshal(protocol.Request{Version: protocol.Version, Release: version.Release, Op: protocol.OpHook, Hook: &event})
	if err != nil {
		return reply{}, err
	}
	for attempt := 1; ; attempt++ {
		if d.conn == nil {
			if event.Moment == protocol.SessionEnd || event.Moment == protocol.NoMoment {
				return reply{}, client.ErrNoAgent
			}
			if d.conn, err = d.client.Connect(time.Until(deadline).Round(time.Millisecond)); err != nil {
				if time.Now().After(deadline) {
					err = fmt.Errorf("%w: %w", errTooSlow, err)
				}
				return reply{}, err
			}
		}
		// A check must not skip the queue because the daemon is slow. A stopped one ends the read early.
		if c := event.Command; c != nil && patience >= client.Patience {
			patience = max(patience, min(c.Wait, client.PatienceFor(d.conn)))
			deadline = began.Add(patience)
		}
		_ = d.conn.SetDeadline(deadline) // fails only on a closed connection, as Write then does
		d.lines = bufio.NewReader(d.conn)
		var first reply
		if _, err = d.conn.Write(append(line, '\n')); err == nil {
			first, err = d.read()
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			if halt := client.Stopped(d.conn); halt != nil {
				return first, halt
			}
			return first, fmt.Errorf("%w within %s", errTooSlow, patience)
		}
		if again, err := d.client.Retry(err); !again || attempt == 3 {
			return first, err
		}
		d.hangUp()
	}
}

// abandoned reports whether the harness has died, or has given up on the hook.
func (d *daemon) abandoned() bool { return os.Getppid() != d.parent || nobodyReads() }

func (d *daemon) hangUp() {
	d.conn.Close()
	d.conn = nil
}

// A reply is protocol.Reply with only what the hook needs, and the rare parts left
// raw: encoding/json would first prepare every type that the whole one can hold.
type reply struct {
	Error    *protocol.Error `json:"error"`
	Event    protocol.Event  `json:"event"`
	Turn     protocol.Turn   `json:"turn"`
	Notices  []string        `json:"notices"`
	Messages []string        `json:"messages"`
	Jobs     json.RawMessage `json:"jobs"`
}

func (d *daemon) read() (r reply, err error) {
	line, err := d.lines.ReadBytes('\n')
	if err != nil || string(line) == "{}\n" {
		return r, err
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return r, fmt.Errorf("%w: %w", protocol.ErrMalformed, err)
	}
	if r.Error != nil {
		return r, r.Error
	}
	return r, nil
}

// add takes in a last reply.
func (n *news) add(r reply) {
	n.gaveUp = r.Event == protocol.EventReturn
	if r.Turn.Message != "" {
		n.messages = append(n.messages, r.Turn.Message)
	} else if n.gaveUp {
		n.messages = append(n.messages, didNotRun)
	}
	n.messages, n.notices = append(n.messages, r.Messages...), append(n.notices, r.Notices...)
	if r.Jobs != nil {
		var jobs []protocol.Job
		if err := json.Unmarshal(r.Jobs, &jobs); err != nil {
			n.notices = append(n.notices, "cannot read the daemon's list of jobs: "+err.Error())
		}
		n.jobs = append(n.jobs, jobs...)
	}
}
