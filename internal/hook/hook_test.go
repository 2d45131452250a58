package hook

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
)

// listening returns a handler whose daemon only notes what it is told.
func listening(t testing.TB) (handler, *[]protocol.HookEvent) {
	layout, err := home.Private(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var told []protocol.HookEvent
	tell := func(event protocol.HookEvent, _ time.Duration) (protocol.Reply, error) {
		told = append(told, event)
		return protocol.Reply{}, nil
	}
	return handler{home: layout, judge: judge, connect: func(home.Layout) teller { return tell }, limit: time.Minute}, &told
}

func answerOf(h handler, adapter, command string, stdin io.Reader) Reading {
	return ReadReply(adapter, h.reply([]string{"--adapter", adapter}, stdin), 0, command)
}

func TestAPanicOrAHangFailsOpenWithARecord(t *testing.T) {
	const command = "git commit-tree HEAD"
	never, writer := io.Pipe()
	defer writer.Close()
	for _, name := range Adapters() {
		for cause, spoil := range map[string]func(*handler, *io.Reader){
			"(panic): boom": func(h *handler, _ *io.Reader) {
				h.judge = func(home.Layout, adapter, call) ruling { panic("boom") }
			},
			"time limit of 1ms": func(h *handler, stdin *io.Reader) { h.limit, *stdin = time.Millisecond, never },
			"time limit of 2ms": func(h *handler, _ *io.Reader) {
				h.limit, h.judge = 2*time.Millisecond, func(home.Layout, adapter, call) ruling { <-t.Context().Done(); return ruling{} }
			},
		} {
			h, told := listening(t)
			var stdin io.Reader = bytes.NewReader(Payload(name, command, t.TempDir()))
			spoil(&h, &stdin)
			if got := answerOf(h, name, command, stdin); got.Command != command || !strings.Contains(got.Diagnostic, cause) {
				t.Errorf("%s, %s: %+v", name, cause, got)
			}
			if len(*told) != 1 || len((*told)[0].Records) != 1 || !strings.Contains((*told)[0].Records[0].Reason, cause) {
				t.Errorf("%s, %s: recorded %+v", name, cause, *told)
			}
		}
	}
}

func TestAPanicWhileReportingKeepsTheDenial(t *testing.T) {
	const command = "git commit-tree HEAD"
	h, _ := listening(t)
	h.connect = func(home.Layout) teller {
		return func(protocol.HookEvent, time.Duration) (protocol.Reply, error) { panic("boom") }
	}
	if got := answerOf(h, "codex", command, bytes.NewReader(Payload("codex", command, t.TempDir()))); got.Runs || !strings.Contains(got.Diagnostic, "boom") {
		t.Errorf("%+v", got)
	}
}

func TestTheConfigKnowsEveryAdapter(t *testing.T) {
	if !slices.Equal(Adapters(), config.Adapters()) {
		t.Errorf("%v, but the config accepts %v", Adapters(), config.Adapters())
	}
}

func TestAFloodOfJobsIsCutShort(t *testing.T) {
	jobs := slices.Repeat([]protocol.Job{{ID: "a", Label: "x\x1b[2J\ny", State: protocol.Queued}}, maxDescribed+3)
	got := describeJobs(jobs, false)
	if strings.Count(got, "\n") != maxDescribed || strings.Contains(got, "\x1b") || !strings.HasSuffix(got, "lists 3 more.") {
		t.Errorf("%q", got)
	}
}

func validLines(out []byte) bool {
	for line := range bytes.Lines(out) {
		if !json.Valid(line) {
			return false
		}
	}
	return true
}
