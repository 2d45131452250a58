package hook

import (
	"fmt"
	"os"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
)

const oldLineWarning = "tollrun: this hook line begins no session, so no check waits in it, and commands have no limits. " + runInit

// report tells the daemon of the call, waits if the daemon says so, and adds the daemon's news to the answer.
func (h handler) report(send sender, f flags, c harness.Call, r *result, show func(string)) error {
	event := h.event(f, c, r)
	if event.Moment == protocol.NoMoment && len(event.Records) == 0 {
		return nil
	}
	if c.Event == harness.SessionStart && !f.session && !f.refused && hasDaemon {
		r.warn(oldLineWarning)
	}

	var known outage
	if f.session {
		known = outageOf(h.home, c)
	}
	answer, failure := send(event, patienceFor(f, c, r, known.cause), show)
	switch {
	case !hasDaemon:
	case f.session && (c.Event == harness.SessionStart || c.Event == harness.BeforeCommand || c.Event == harness.AfterCommand):
		known.tell(r, failure) // at other events the model hears nothing, or would have to go on
	case failure != nil && c.Event == harness.SessionStart:
		r.warn(fmt.Sprintf("tollrun: %v. Commands are still denied, but may run with no queue and no limits. Run `tollrun doctor`.", failure))
	}
	r.add(answer, c)
	if f.session && f.adapter.DropsEarlyContext {
		r.Context = deferContext(h.home, c, r)
	}
	if failure == nil {
		return nil
	}
	if answer.waited || r.isCheck() { // audit lists each check that took no turn
		r.record(c, protocol.Record{Kind: protocol.RecordFault, Reason: reasonOf(failure)})
	}
	for _, record := range r.records {
		if err := spool.Append(h.home, record); err != nil {
			return fmt.Errorf("no record of this was kept: %w", err)
		}
	}
	return nil
}

func (h handler) event(f flags, c harness.Call, r *result) protocol.HookEvent {
	if f.session && c.Unique {
		r.nameRecords(c)
	}
	event := protocol.HookEvent{
		Moment: moment(c), Adapter: c.Harness, Session: c.Session, Subagent: c.Subagent, Call: c.ID, Records: r.records, Command: r.command,
		// Jobs are reported once, so they wait for a call that is not denied.
		MovedOn: c.MovedOn && r.Denial == "",
	}
	if f.session && event.Moment != protocol.NoMoment {
		event.Harness, event.Exit = &protocol.Harness{Project: c.Project, Variables: c.Variables}, c.Exit
		if c.Project == "" {
			event.Harness.Project = c.Dir
		}
	}
	if f.adapter.Sandboxed && hasDaemon {
		event.Mailbox = h.home.Mailbox
		// A sandbox cannot make the directory that it was granted, and any command
		// may call the wrapper: a git hook does. If this fails, the daemon says so.
		_ = os.MkdirAll(event.Mailbox, 0o700)
	}
	return event
}

func moment(c harness.Call) protocol.Moment {
	switch c.Event {
	case harness.SessionStart:
		return protocol.SessionStart
	case harness.BeforeCommand:
		return protocol.BeforeCall
	case harness.AfterCommand:
		return protocol.AfterCall
	case harness.SessionEnd:
		return protocol.SessionEnd
	case harness.TurnEnd:
		if !c.Resumed {
			return protocol.Stop
		}
	}
	return protocol.NoMoment
}

// patienceFor spares a conversation that knows of an outage the wait for a daemon that will not answer.
// One that is slow may yet answer a check, and the end of a turn, which is the last chance for its news.
func patienceFor(f flags, c harness.Call, r *result, known cause) patience {
	p := patience{limit: usualPatience(f, c, r), notIfStopped: known != "", interrupted: c.Interrupted}
	if known == silent || known == slow && !r.isCheck() && c.Event != harness.TurnEnd {
		p.limit = briefly
	}
	return p
}

func usualPatience(f flags, c harness.Call, r *result) time.Duration {
	const enoughToStart = 3 * time.Second
	switch {
	case r.isCheck():
		// The daemon is slowest when the queue matters most.
		return max(enoughToStart, min(f.wait, client.Patience))
	case c.Event == harness.SessionEnd:
		return time.Second
	case c.Event == harness.SessionStart, f.session, r.Input != nil, r.Denial != "":
		return enoughToStart
	case c.Event == harness.BeforeCommand:
		return time.Second / 2
	}
	return time.Second
}

// add passes on what the daemon said.
func (r *result) add(answer news, c harness.Call) {
	for _, notice := range answer.notices {
		r.warn("tollrun: " + display.Text(notice))
	}
	for _, message := range answer.messages {
		r.inform(display.Text(message))
	}
	r.inform(describeJobs(answer.jobs, c.Event == harness.TurnEnd))
	if answer.gaveUp || r.Denial != "" { // a denial's reason is all that the model gets
		r.Denial, r.Context = addLine(r.Denial, r.Context), ""
	}
}
