package evidence

import (
	"time"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// stallLimit is how long a client may take to read one part of an answer.
const stallLimit = 30 * time.Second

// Answer sends the records behind an audit on conn, or observes for a canary.
func (r *Recorder) Answer(client tracing.Client, request protocol.EvidenceRequest, conn *protocol.Conn) error {
	if request.Observe != "" {
		return r.observe(client, request.Observe, conn)
	}
	until := now()
	for _, writer := range r.writers {
		r.warn("wait for notes", writer.Await(func() {}))
	}
	r.catchUp()
	periods, err := r.options.Store.Periods(request.Since)
	if err != nil {
		return err
	}

	records := -1 // the header is none
	send := func(lines []verdict.Line) error {
		records += len(lines)
		return reply(conn, protocol.EvidenceReply{Lines: lines})
	}
	opening := verdict.Records{Since: request.Since, Now: until, Periods: periods}.Lines()
	if err := send(opening[:len(opening)-1]); err != nil {
		return err
	}
	viewer := store.Viewer{UID: client.UID, Container: client.Container, All: client.Root}
	if request.Newest > 0 {
		var lines []verdict.Line
		if lines, err = r.options.Store.NewestDenials(viewer, request.Since, until, request.Newest); err == nil {
			err = send(lines)
		}
	} else {
		err = r.options.Store.Evidence(viewer, request.Since, until, send)
	}
	if err != nil {
		return err
	}
	return send([]verdict.Line{{End: &verdict.End{Records: records}}})
}

func reply(conn *protocol.Conn, evidence protocol.EvidenceReply) error {
	_ = conn.SetDeadline(time.Now().Add(stallLimit)) // fails only when the write does
	return conn.WriteReply(protocol.Reply{Evidence: &evidence})
}
