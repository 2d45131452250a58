package evidence

import (
	"maps"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

const (
	// stallLimit is how long a client may take to read one part of an answer.
	stallLimit = 30 * time.Second
	// farFuture is past any record's time, however far the clock was set back.
	farFuture = 100 * 365 * 24 * time.Hour
)

// Answer sends the records behind an audit on conn, or observes for a canary. The client reads the commands of those that it owns.
func (r *Recorder) Answer(client tracing.Client, request protocol.EvidenceRequest, owns func(verdict.Origin) bool, conn *protocol.Conn) error {
	if request.Observe != "" {
		return r.observe(client, request.Observe, conn)
	}
	return r.sendRecords(client, request, func(lines []verdict.Line) error {
		for i, line := range lines {
			if line.Denial != nil && !owns(line.Denial.Origin) {
				lines[i].Denial = new(line.Denial.Public())
			}
			if line.Note != nil && !owns(line.Note.Origin) {
				lines[i].Note = new(line.Note.Public())
			}
		}
		return reply(conn, protocol.EvidenceReply{Lines: lines})
	})
}

// sendRecords hands over a bundle, a few lines at a time.
func (r *Recorder) sendRecords(client tracing.Client, request protocol.EvidenceRequest, send func([]verdict.Line) error) error {
	until := now()
	if request.Newest == 0 {
		for _, writer := range r.writers {
			r.warn("wait for notes", writer.Await(func() {}))
		}
		r.storage.check(client.User())
	}
	open := r.catchUp()
	// The store is behind on open denials, and lacks those that it refused.
	newer, _ := r.storage.unsavedDenials()
	for _, d := range open {
		newer[keyOf(d)] = d.Masked()
	}
	periods, err := r.storage.periodsSince(request.Since)
	if err != nil {
		return err
	}
	opening := verdict.Records{Since: request.Since, Now: until, Periods: periods, Doubts: r.doubts(request.Since)}.Lines()
	if err := send(opening[:len(opening)-1]); err != nil {
		return err
	}

	count := len(periods)
	sendPage := func(lines []verdict.Line) error {
		lines = slices.DeleteFunc(lines, func(line verdict.Line) bool {
			if line.Denial == nil {
				return false
			}
			if d, ok := newer[keyOf(*line.Denial)]; ok {
				*line.Denial = d
				delete(newer, keyOf(d))
			}
			// One that came while this request was served has not been watched yet.
			return line.Denial.Time.After(until) && !line.Denial.Time.After(now())
		})
		count += len(lines)
		return send(lines)
	}
	viewer, end := store.Viewer{UID: client.UID, Container: client.Container, All: client.Root}, until.Add(farFuture)
	if request.Newest > 0 {
		var lines []verdict.Line
		if lines, err = r.options.Store.NewestDenials(viewer, request.Since, end, request.Newest); err == nil {
			err = sendPage(lines)
		}
	} else if err = r.options.Store.Evidence(viewer, request.Since, end, sendPage); err == nil {
		for _, d := range slices.SortedFunc(maps.Values(newer), func(a, b verdict.Denial) int { return a.Time.Compare(b.Time) }) {
			if err == nil && !d.Time.Before(request.Since) && (client.Root || userOf(d.Origin) == client.User()) {
				err = sendPage([]verdict.Line{{Denial: &d}})
			}
		}
	}
	if err != nil {
		return err
	}
	return send([]verdict.Line{{End: &verdict.End{Records: count}}})
}

// doubts say why an audit may lack denials.
func (r *Recorder) doubts(since time.Time) []string {
	doubts := r.storage.doubts(since)
	if problem := r.options.Store.Problem; problem != "" && since.Before(r.started) {
		doubts = append(doubts, "what an earlier daemon saw may be missing: "+problem)
	}
	return doubts
}

func reply(conn *protocol.Conn, evidence protocol.EvidenceReply) error {
	_ = conn.SetDeadline(time.Now().Add(stallLimit)) // fails only when the write does
	return conn.WriteReply(protocol.Reply{Evidence: &evidence})
}
