package evidence

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

const (
	// maxRecords is more than one run of the hook makes.
	maxRecords = 32
	maxName    = 256
)

// Hook takes in one run of the hook, before it gets its reply. Harness is the tree of the
// process that ran it, or nil. The result is a notice for the user, or "".
func (r *Recorder) Hook(client tracing.Client, harness *tracing.Tree, event protocol.HookEvent) (notice string) {
	run := hookRun{user: client.User(), process: bpf.Process(client.Process), harness: harness, received: time.Now()}
	run.Moment, run.Harness = event.Moment, event.Harness
	run.Session, run.Call = display.Cut(event.Session, maxName), display.Cut(event.Call, maxName)

	canary := r.canaryAround(client)
	inCanary := canary != nil
	for _, record := range event.Records[:min(len(event.Records), maxRecords)] {
		record = spool.Accept(record)
		record.Time = record.Time.Round(0)
		if record.Time.After(now()) {
			record.Time = now()
		}
		if event.Moment == protocol.NoMoment {
			// A record that comes by way of the spool has only its own word for who wrote it.
			run.process, run.Session, run.Call = bpf.Process{PID: record.PID}, record.Session, record.Call
		}
		if r.keepForCanary(canary, client, record, run.process.PID) {
			inCanary = true
			continue
		}
		run.Records = append(run.Records, record)
		if record.Kind != protocol.RecordDenial {
			r.addNote(client, record)
		} else if run.denial == nil { // a call is denied once
			run.denial = r.addDenial(originOf(client, record), record)
		}
	}
	if run.denial == nil {
		if r.observer != "" && !inCanary {
			r.events.Post(func() { r.addHookRun(run) })
		}
		return ""
	}

	run.waiting = harness != nil && !harness.State().Marked.IsZero() && client.Process.Alive()
	r.events.Post(func() { r.addHookRun(run) })
	r.wantControl.Store(true)
	r.checkpointSoon()
	if unsaved, err := r.storage.unsavedDenials(); len(unsaved) > 0 && err != nil {
		return fmt.Sprintf("the record of this denial is only in the daemon's memory, because its store cannot be written: %v", err)
	}
	return ""
}

func originOf(client tracing.Client, record protocol.Record) verdict.Origin {
	return verdict.Origin{UID: client.UID, Container: client.Container, Adapter: record.Adapter, Owner: protocol.ConversationOwner(record.Adapter, record.Session)}
}

// addNote stores a record that gets no verdict. A pass is not stored.
func (r *Recorder) addNote(client tracing.Client, record protocol.Record) {
	note := verdict.Note{ID: record.ID, Time: record.Time, Origin: originOf(client, record), Rule: record.Rule, Command: record.Command, Dir: record.Dir, Reason: record.Reason}
	switch record.Kind {
	case protocol.RecordFault:
		note.Kind = verdict.Fault
		if r.Note(note) {
			r.metrics.faults.Inc()
		}
	case protocol.RecordOverride:
		note.Kind = verdict.Override
		r.Note(note)
	case protocol.RecordRewrite:
		note.Kind, note.ID = verdict.Unqueued, callNote(cmp.Or(record.Call, record.ID))
		note.Reason = "never reached the queue: its prompt was refused or is still open, the shell did not get that far, or the harness dropped the rewrite"
		r.Note(note)
	}
}

func callNote(call string) string { return "call:" + call }

// Submitted notes that a wrapper of a rewritten call reached the queue.
func (r *Recorder) Submitted(client tracing.Client, call string) {
	if call != "" {
		origin := verdict.Origin{UID: client.UID, Container: client.Container}
		r.warn("store evidence", r.options.Store.Queued(origin, callNote(display.Cut(call, maxName)), now()))
		r.grew(client.User())
	}
}

// Note stores a note in place of an older one with its ID, and reports whether it did.
func (r *Recorder) Note(note verdict.Note) bool {
	stored, err := r.options.Store.PutNote(note)
	r.warn("store evidence", err)
	r.grew(userOf(note.Origin))
	return stored
}

func (r *Recorder) grew(user tracing.User) {
	r.mu.Lock()
	r.grown[user] = true
	r.mu.Unlock()
	r.checkpointSoon()
}
