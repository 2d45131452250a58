package evidence

import (
	"cmp"
	"strings"

	"github.com/tollrun/tollrun/agent/internal/tracing"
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

// Hook takes in one run of the hook. Harness is the tree of the process that ran it, or nil.
func (r *Recorder) Hook(client tracing.Client, harness *tracing.Tree, event protocol.HookEvent) {
	canary := r.canaryAround(client)
	for _, record := range event.Records[:min(len(event.Records), maxRecords)] {
		record = spool.Prepare(record)
		if record.Time = record.Time.Round(0); record.Time.After(now()) {
			record.Time = now()
		}
		// A record that comes by way of the spool has only its own word for who wrote it.
		hookPID := record.PID
		if event.Moment != protocol.NoMoment {
			hookPID = client.Process.PID
		}
		if !r.keepForCanary(canary, client, record, hookPID) {
			r.record(client.User(), harness, record, hookPID)
		}
	}
}

func (r *Recorder) record(user tracing.User, harness *tracing.Tree, record protocol.Record, hookPID int) {
	origin := verdict.Origin{UID: user.UID, Container: user.Container, Adapter: record.Adapter, Owner: protocol.ConversationOwner(record.Adapter, record.Session)}
	note := verdict.Note{ID: record.ID, Time: record.Time, Origin: origin, Rule: record.Rule, Command: record.Command, Dir: record.Dir, Reason: record.Reason}
	switch record.Kind {
	case protocol.RecordDenial:
		r.deny(origin, harness, record, hookPID)
	case protocol.RecordFault:
		if note.Kind = verdict.Fault; r.Note(note) {
			r.metrics.faults.Inc()
		}
	case protocol.RecordOverride:
		note.Kind = verdict.Override
		r.allow(harness, record)
		r.Note(note)
	case protocol.RecordRewrite:
		note.Kind, note.ID = verdict.Unqueued, callNote(cmp.Or(record.Call, record.ID))
		note.Reason = "never reached the queue: its prompt was refused or is still open, the shell did not get that far, or the harness dropped the rewrite"
		if strings.Contains(record.Text, "git") {
			r.allow(harness, record)
		}
		r.Note(note)
	case protocol.RecordPass:
		r.allow(harness, record)
	}
}

func callNote(call string) string { return "call:" + call }

// Submitted notes that a wrapper of a rewritten call reached the queue.
func (r *Recorder) Submitted(client tracing.Client, call string) {
	if call != "" {
		r.warn("store evidence", r.options.Store.Queued(verdict.Origin{UID: client.UID, Container: client.Container}, callNote(display.Cut(call, maxName)), now()))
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
