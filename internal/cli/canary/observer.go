package canary

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// An observer is the daemon, or nothing but the spool and the markers where there is none.
type observer struct {
	client client.Client
	word   string
	conn   *protocol.Conn
	protocol.Observation
}

func observe(c client.Client, word string) *observer {
	o := &observer{client: c, word: word}
	var err error
	// An idle daemon may exit just as we connect.
	for attempt := 0; attempt == 0 || attempt < 3 && client.Dropped(err); attempt++ {
		if o.conn, err = c.Connect(client.Patience); err == nil {
			if err = o.ask(); err != nil {
				o.close()
			}
		}
	}
	if err != nil {
		o.conn, o.Observation = nil, protocol.Observation{Observer: verdict.Marker, Missing: "no daemon observes: " + err.Error()}
	}
	return o
}

func (o *observer) ask() error {
	_ = o.conn.SetDeadline(time.Now().Add(client.Patience)) // fails only when Call does
	reply, err := o.conn.Call(protocol.Request{Op: protocol.OpEvidence, Evidence: &protocol.EvidenceRequest{Observe: o.word}})
	if err != nil {
		return err
	}
	if reply.Evidence == nil || reply.Evidence.Observation == nil {
		return errors.New("the daemon sent no observation")
	}
	o.Observation = *reply.Evidence.Observation
	return nil
}

// finish collects what was seen. Spooled records are taken if they are the experiment's, so that no audit lists them.
func (o *observer) finish(hooks []int, since time.Time) error {
	var lost error
	if o.conn != nil {
		if err := o.ask(); err != nil {
			lost = fmt.Errorf("the daemon's observation was lost: %w", err)
		}
	}
	return errors.Join(lost, spool.Drain(o.client.Home, func(record protocol.Record) (bool, error) {
		ours := strings.Contains(record.Command, o.word) || record.Time.After(since) && slices.Contains(hooks, record.PID)
		if ours {
			o.Records = append(o.Records, record)
		}
		return ours, nil
	}))
}

func (o *observer) close() {
	if o.conn != nil {
		o.conn.Close()
	}
}

func (o *observer) record(kind protocol.RecordKind, matches func(protocol.Record) bool) (protocol.Record, bool) {
	i := slices.IndexFunc(o.Records, func(r protocol.Record) bool { return r.Kind == kind && matches(r) })
	if i < 0 {
		return protocol.Record{}, false
	}
	return o.Records[i], true
}
