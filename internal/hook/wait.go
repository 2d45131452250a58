package hook

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// checkEvery is how often a waiting hook makes sure that the daemon still answers.
	checkEvery = 10 * time.Second
	// overtime is how long after the wait's end the daemon may take to say so.
	overtime = 5 * time.Second
	// maxRestarts keeps a daemon that this very call crashes from being started for ever.
	maxRestarts = 5

	didNotRun = "tollrun: the command did NOT run: it waited for its turn for as long as this harness allows. Run it again to go on waiting."
)

var (
	errWaitOver    = errors.New("the wait is over")
	errInterrupted = errors.New("the user interrupted the wait")
)

// awaitTurn follows a call from the reply that queued it to the one that admits it or gives up.
// If the daemon dies meanwhile, the call goes to the next one.
func (d *daemon) awaitTurn(event protocol.HookEvent, latest reply, interrupted func() bool, show func(string)) (all news, err error) {
	all.waited = true
	end := time.Now().Add(event.Command.Wait)
	// Without this, a system daemon that restarts would be replaced by one of the user's own, with another queue.
	if conn, same, err := d.client.Pin(client.Patience); err == nil {
		conn.Close()
		d.client = same
	}
	for restarts := 0; latest.Event == protocol.EventWaiting; {
		// That it waits is no news afterwards, so these lines are shown now or never.
		for _, notice := range latest.Notices {
			show("tollrun: " + display.Text(notice))
		}
		all.add(reply{Messages: latest.Messages, Jobs: latest.Jobs})

		latest, err = d.next(end.Add(overtime), interrupted)
		if client.Dropped(err) && restarts < maxRestarts {
			restarts++
			d.hangUp()
			command := *event.Command
			command.Wait, event.Command = max(time.Until(end), time.Millisecond), &command
			latest, err = d.ask(event, client.Patience)
		}
		switch {
		case errors.Is(err, errInterrupted):
			latest = reply{Event: protocol.EventReturn, Turn: protocol.Turn{Message: "tollrun: the user interrupted the wait, so the command did NOT run."}}
		case errors.Is(err, errWaitOver):
			latest.Event = protocol.EventReturn
		case err != nil:
			return all, fmt.Errorf("while the command waited: %w", err)
		}
	}
	all.add(latest)
	return all, nil
}

// next waits for the daemon's next reply, for as long as the daemon and the harness are there.
func (d *daemon) next(limit time.Time, interrupted func() bool) (reply, error) {
	nextCheck := time.Now().Add(checkEvery)
	for {
		_ = d.conn.SetReadDeadline(time.Now().Add(time.Second)) // fails only on a closed connection, as Peek then does
		if _, err := d.lines.Peek(1); !errors.Is(err, os.ErrDeadlineExceeded) {
			_ = d.conn.SetReadDeadline(time.Now().Add(client.Patience))
			return d.read()
		}
		over := time.Now().After(limit)
		if d.abandoned() { // nobody is left to run the command
			return reply{}, errWaitOver
		}
		if interrupted != nil && interrupted() {
			return reply{}, errInterrupted
		}
		if over || time.Now().After(nextCheck) {
			if err := d.ping(limit); err != nil {
				return reply{}, err
			}
			nextCheck = time.Now().Add(checkEvery)
		}
		if over {
			return reply{}, errWaitOver
		}
	}
}

// ping fails only for a daemon that is there and silent. One that is gone shows on the call's own connection.
func (d *daemon) ping(limit time.Time) error {
	conn, err := d.client.Dial()
	if err != nil {
		return nil //nolint:nilerr // see above
	}
	defer conn.Close()
	patience := min(client.PatienceFor(conn), max(time.Until(limit), client.Patience))
	_ = conn.SetDeadline(time.Now().Add(patience)) // fails only on a closed connection
	_, err = conn.Call(protocol.Request{Op: protocol.OpAgent})
	if stopped, ok := errors.AsType[*client.StoppedError](err); ok {
		return stopped
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("%w within %s", errTooSlow, patience.Round(time.Second))
	}
	return nil
}
