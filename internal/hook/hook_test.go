package hook

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/harness"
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
	send := func(event protocol.HookEvent, _ patience, _ func(string)) (news, error) {
		told = append(told, event)
		return news{}, nil
	}
	return handler{home: layout, judge: judge, connect: func(home.Layout) sender { return send }, byPerson: func() bool { return false }, limit: time.Minute}, &told
}

func (h handler) output(stdin io.Reader, args ...string) []byte {
	var out bytes.Buffer
	ended := make(chan struct{}, 2)
	h.exit = func() { ended <- struct{}{} }
	go func() {
		h.run(args, stdin, &out)
		h.exit()
	}()
	<-ended
	return out.Bytes()
}

func answerOf(h handler, adapter, command string, stdin io.Reader) Reading {
	return ReadReply(adapter, h.output(stdin, "--adapter", adapter), 0, command)
}

func TestAPanicOrAHangFailsOpenWithARecord(t *testing.T) {
	const command = "git commit-tree HEAD"
	never, writer := io.Pipe()
	defer writer.Close()
	for _, name := range Adapters() {
		for cause, spoil := range map[string]func(*handler, *io.Reader){
			"(panic): boom": func(h *handler, _ *io.Reader) {
				h.judge = func(home.Layout, flags, harness.Call) result { panic("boom") }
			},
			"time limit of 1ms": func(h *handler, stdin *io.Reader) { h.limit, *stdin = time.Millisecond, never },
			"time limit of 2ms": func(h *handler, _ *io.Reader) {
				h.limit, h.judge = 2*time.Millisecond, func(home.Layout, flags, harness.Call) result { <-t.Context().Done(); return result{} }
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
	h.connect = func(home.Layout) sender {
		return func(protocol.HookEvent, patience, func(string)) (news, error) { panic("boom") }
	}
	if got := answerOf(h, "codex", command, bytes.NewReader(Payload("codex", command, t.TempDir()))); got.Runs || !strings.Contains(got.Diagnostic, "boom") {
		t.Errorf("%+v", got)
	}
}

func TestAFloodOfJobsIsCutShort(t *testing.T) {
	jobs := slices.Repeat([]protocol.Job{{ID: "a", Label: "x\x1b[2J\ny", State: protocol.Queued}}, maxDescribed+3)
	got := describeJobs(jobs, false)
	if strings.Count(got, "\n") != maxDescribed || strings.Contains(got, "\x1b") || !strings.HasSuffix(got, "lists 3 more.") {
		t.Errorf("%q", got)
	}
}

func TestAStoppedJobIsNeverCrowdedOutByLiveOnes(t *testing.T) {
	jobs := slices.Repeat([]protocol.Job{{ID: "live", State: protocol.Queued}}, maxDescribed)
	jobs = append(jobs, protocol.Job{ID: "hog", Kind: protocol.Call, State: protocol.CancelRequested, Explanation: "took 3GiB."})
	if first, _, _ := strings.Cut(describeJobs(jobs, false), "\n"); !strings.Contains(first, "stopped job hog") || !strings.Contains(first, "it took 3GiB. D") {
		t.Errorf("%q", first)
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
