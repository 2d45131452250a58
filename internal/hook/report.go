package hook

import (
	"fmt"
	"os"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
)

// patience is how long the hook waits for the daemon. A conversation's start and a
// heavy check can spare the time that a daemon needs to start: the first command
// is then watched, and a sandboxed wrapper, which cannot start one, finds it.
func patience(c call, r *ruling) time.Duration {
	switch {
	case c.event == sessionStart || r.input != nil:
		return 3 * time.Second
	case c.event == beforeCommand:
		return time.Second / 2
	}
	return time.Second
}

// A teller sends the daemon one event.
type teller func(event protocol.HookEvent, limit time.Duration) (protocol.Reply, error)

// report tells the daemon of the call, and adds to the answer what the daemon wants the model to know.
func (h handler) report(tell teller, a adapter, c call, r *ruling) error {
	event := protocol.HookEvent{Moment: c.moment(), Adapter: c.harness, Session: c.session, Call: c.id, Records: r.records}
	if event.Moment == protocol.NoMoment && len(event.Records) == 0 {
		return nil
	}
	// News comes once, and a denial has no room for it.
	event.MovedOn = a.yieldsSilently && c.event == beforeCommand && r.denial == ""
	if a.sandboxed && canWrap {
		event.Mailbox = h.home.Mailbox
		// A sandbox cannot make the directory that it was granted, and any command
		// may call the wrapper: a git hook does. If this fails, the daemon says so.
		_ = os.MkdirAll(event.Mailbox, 0o700)
	}

	reply, absent := tell(event, patience(c, r))
	if absent == nil {
		r.inform(describeJobs(reply.Jobs, c.event == turnEnd))
		for _, notice := range reply.Notices {
			r.warn("tollrun: " + display.Text(notice))
		}
		return nil
	}
	// Said once, and not before every command: a wrapper says it again when it matters.
	if c.event == sessionStart && canWrap {
		r.warn(fmt.Sprintf("tollrun: %v. Commands are still denied, but may run with no queue and no limits. Run `tollrun doctor`.", absent))
	}
	for _, record := range event.Records {
		if err := spool.Append(h.home, record); err != nil {
			return fmt.Errorf("no record of this was kept: %w", err)
		}
	}
	return nil
}

func (c call) moment() protocol.Moment {
	switch c.event {
	case sessionStart:
		return protocol.SessionStart
	case beforeCommand:
		return protocol.BeforeCall
	case afterCommand:
		return protocol.AfterCall
	case sessionEnd:
		return protocol.SessionEnd
	case turnEnd:
		if !c.resumed {
			return protocol.Stop
		}
	}
	return protocol.NoMoment
}

func (c call) owner() string { return protocol.ConversationOwner(c.harness, c.session) }

// A line is the hook's connection to the daemon.
type line struct {
	agent client.Client
	conn  *protocol.Conn // nil if none was running
}

// openLine connects before there is anything to say, so that the daemon finds out
// who is calling while the command is judged.
func openLine(layout home.Layout) teller {
	l := line{agent: client.Client{Home: layout}}
	l.conn, _ = l.agent.Dial() // tell tries again
	return l.tell
}

// tell sends the event. It starts a daemon only for a conversation that goes on.
func (l line) tell(event protocol.HookEvent, limit time.Duration) (reply protocol.Reply, err error) {
	if err = client.ErrNoAgent; l.conn != nil {
		_ = l.conn.SetDeadline(time.Now().Add(limit)) // fails only on a closed connection, as exchange then does
		reply, err = exchange(l.conn, event)
	}
	// An idle daemon may exit just as we connect.
	if gone := l.conn == nil || client.Dropped(err); gone && event.Moment != protocol.SessionEnd && event.Moment != protocol.NoMoment {
		return l.agent.Ask(protocol.Request{Op: protocol.OpHook, Hook: &event}, limit)
	}
	return reply, err
}
