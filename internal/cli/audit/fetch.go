// Package audit gets evidence from the daemon and shows it to a person.
package audit

import (
	"errors"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// Fetch returns the caller's records since a time. It starts a daemon if need be.
func Fetch(c client.Client, since time.Time) (verdict.Records, error) {
	// A system daemon cannot read a user's spool.
	err := spool.Drain(c.Home, func(record protocol.Record) (bool, error) {
		event := protocol.HookEvent{Records: []protocol.Record{spool.Prepare(record)}}
		_, err := c.Ask(protocol.Request{Op: protocol.OpHook, Hook: &event}, client.Patience)
		return err == nil, err
	})
	if err != nil {
		return verdict.Records{}, fmt.Errorf("hand the spooled records to the daemon: %w", err)
	}
	for attempt := 1; ; attempt++ {
		conn, err := c.Connect(client.Patience)
		if err != nil {
			return verdict.Records{}, err
		}
		// An idle daemon may exit just as we connect.
		if records, err := receive(conn, protocol.EvidenceRequest{Since: since}); !client.Dropped(err) || attempt == 3 {
			return records, err
		}
	}
}

// Recent returns the newest denials since a time with their verdicts, oldest first. It starts no daemon.
func Recent(c client.Client, since time.Time, limit int) ([]verdict.Finding, error) {
	conn, err := c.Dial()
	if err != nil {
		return nil, err
	}
	records, err := receive(conn, protocol.EvidenceRequest{Since: since, Newest: limit})
	return verdict.Audit(records).Denials, err
}

func receive(conn *protocol.Conn, request protocol.EvidenceRequest) (verdict.Records, error) {
	defer conn.Close()
	if err := conn.Send(protocol.Request{Op: protocol.OpEvidence, Evidence: &request}); err != nil {
		return verdict.Records{}, err
	}
	var lines []verdict.Line
	for len(lines) == 0 || lines[len(lines)-1].End == nil {
		_ = conn.SetDeadline(time.Now().Add(client.Patience)) // fails only when Receive does
		reply, err := conn.Receive()
		if err != nil {
			return verdict.Records{}, fmt.Errorf("read the daemon's evidence: %w", err)
		}
		if reply.Evidence == nil {
			return verdict.Records{}, errors.New("the daemon sent no evidence; run `tollrun daemon stop` and try again")
		}
		lines = append(lines, reply.Evidence.Lines...)
	}
	return verdict.FromLines(lines)
}
