//go:build linux

package compat

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tollrun/tollrun/internal/testutil"
)

// A reply holds what the released client acts on. It shares no type with
// package protocol, so that a renamed field shows.
type reply struct {
	Error  *struct{ Code string }
	Event  string
	Stop   string
	Job    *job
	Jobs   []job
	Agent  *struct{ Mode string }
	Status *struct {
		Resources []struct {
			Name             string
			Capacity         int
			Holders, Waiters []job
		}
	}
	Evidence *struct{}
}

type job struct {
	Owner                                     owner
	ID, Label, State, Outcome, Kind, Resource string
	Place                                     int
	ExitCode                                  *int `json:"exit_code"`
}

type owner string

// sameOwner allows for another user than root, who made the recording and owns the jobs of no conversation.
func sameOwner(a, b owner) bool {
	return a == b || a != "" && b != "" && !strings.Contains(string(a+b), ":")
}

// A replay says again what the released client said.
type replay struct {
	*testutil.Env
	clients map[string]*caller
	ids     map[string]string // of jobs: then, and now
}

type caller struct {
	requests io.WriteCloser
	replies  *bufio.Reader
}

func newReplay(e *testutil.Env) *replay {
	e.Agent()
	return &replay{e, map[string]*caller{}, map[string]string{}}
}

var mailboxField = regexp.MustCompile(`"mailbox":"[^"]*"`)

func (r *replay) send(name, request string) {
	if r.clients[name] == nil {
		r.clients[name] = r.connect()
	}
	request = mailboxField.ReplaceAllLiteralString(request, fmt.Sprintf(`"mailbox":%q`, r.Home.Mailbox))
	for then, now := range r.ids {
		request = strings.ReplaceAll(request, then, now)
	}
	_, err := io.WriteString(r.clients[name].requests, request)
	testutil.Must(r.T, err)
}

func (r *replay) connect() *caller {
	self, err := os.Executable()
	testutil.Must(r.T, err)
	cmd := r.Command(self, relayArgument)
	cmd.Stderr = os.Stderr
	requests, err := cmd.StdinPipe()
	testutil.Must(r.T, err)
	replies, err := cmd.StdoutPipe()
	testutil.Must(r.T, err)
	testutil.Must(r.T, cmd.Start())
	hung := time.AfterFunc(testutil.Patience, func() { _ = cmd.Process.Kill() })
	r.T.Cleanup(func() {
		requests.Close()
		_ = cmd.Wait() // it has said on stderr what failed
		hung.Stop()
	})
	return &caller{requests, bufio.NewReader(replies)}
}

func (r *replay) receive(name string) (got reply) {
	line, err := r.clients[name].replies.ReadBytes('\n')
	testutil.Must(r.T, err)
	testutil.Must(r.T, json.Unmarshal(line, &got))
	return got
}

func (r *replay) expect(name, recorded string) {
	var want reply
	testutil.Must(r.T, json.Unmarshal([]byte(recorded), &want))
	// A waiter may hear of its place any number of times, and the script waits only for the first.
	if _, heard := r.ids[want.id()]; heard && want.Event == "waiting" {
		return
	}
	got := r.receive(name)
	for got.Event == "waiting" && want.Event != "waiting" {
		got = r.receive(name)
	}
	if want.id() != "" {
		r.ids[want.id()] = got.id()
	}
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(job{}, "ID"), cmp.Comparer(sameOwner), cmpopts.EquateEmpty()); diff != "" {
		r.T.Fatalf("the reply to %s (-released +now):\n%s", name, diff)
	}
}

func (r reply) id() string {
	if r.Job == nil {
		return ""
	}
	return r.Job.ID
}

func TestTheReleasedRequestsGetTheReleasedReplies(t *testing.T) {
	t.Parallel()
	r := newReplay(newEnv(t, "none"))
	for line := range strings.Lines(read(t, fixture("wire.txt"))) {
		if fields := strings.SplitN(line, " ", 3); fields[1] == ">" {
			r.send(fields[0], fields[2])
		} else {
			r.expect(fields[0], fields[2])
		}
	}
}
