//go:build unix

package agent

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/gitdir"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
)

// record is what the store keeps of a job, as JSON. Later releases must go on reading it.
type record struct {
	Job  protocol.Job `json:"job"` // without what Life tells
	Life job.Life     `json:"life"`
	// Run is only needed until the job is completed, and is dropped then.
	Run run `json:"run,omitzero"`
}

// run is what a later daemon needs to take a job over.
type run struct {
	Boot    string         `json:"boot,omitempty"`
	Main    cgroup.Process `json:"main,omitzero"`
	Wrapper cgroup.Process `json:"wrapper,omitzero"`
	Tree    string         `json:"tree,omitempty"`
	InPlace bool           `json:"in_place,omitempty"` // it lies inside another job
	Limits  limits         `json:"limits,omitzero"`
	Packs   gitdir.Packs   `json:"packs,omitzero"` // at the start

	Command string    `json:"command,omitempty"` // the key of its learned size
	Size    int64     `json:"size,omitempty"`
	Since   time.Time `json:"since,omitzero"` // its place in the queue
	GiveUp  time.Time `json:"give_up,omitzero"`
	Urgent  bool      `json:"urgent,omitempty"`
	Group   string    `json:"group,omitempty"`
	Pipes   [2]uint64 `json:"pipes,omitzero"` // stdin's and stdout's

	Mailbox      string `json:"mailbox,omitempty"`
	Call         string `json:"call,omitempty"`
	Conversation string `json:"conversation,omitempty"` // where the owner does not name it
	Told         bool   `json:"told,omitempty"`
	Reminded     bool   `json:"reminded,omitempty"`
}

// A liveJob is a job that is not completed. The server's mutex guards it.
type liveJob struct {
	record
	tree      cgroup.Tree // set once, before supervision
	contain   func() (cgroup.Tree, error)
	wrapper   *attachment
	timer     *time.Timer // gives up in the queue, or on an exit status that does not come
	admitted  bool
	slot      bool // the queue knows it, as a waiter or a holder
	recovered bool
	leftovers int           // processes that outlived the main one
	treePeak  int64         // the kernel's, with page cache
	stopped   chan struct{} // closed when a stop is requested
	done      chan struct{} // closed when it is completed
}

func newLiveJob(r record) *liveJob {
	return &liveJob{record: r, stopped: make(chan struct{}), done: make(chan struct{})}
}

// Bounds on the text that a job keeps.
const (
	maxName    = 200
	maxPath    = 4096
	maxCommand = 4096
)

func newRecord(kind protocol.Kind, user principal, main cgroup.Process, owner, label, dir string, argv []string) record {
	now := time.Now()
	command := boundArgv(redact.Argv(argv))
	if label == "" {
		label = display.Cut(strings.Join(command, " "), 70)
	}
	if owner == "" {
		owner = user.userName()
	}
	return record{
		Life: job.New(now, kind != protocol.Adopted),
		Job: protocol.Job{
			ID: strings.ToLower(rand.Text()[:8]), Kind: kind, Created: now, PID: main.PID,
			User: user.userName(), UID: user.uid, Container: user.container,
			Owner: display.Cut(owner, maxName), Label: display.Cut(redact.Text(label), maxName),
			Command: command, Dir: display.Cut(dir, maxPath),
		},
		Run: run{Boot: cgroup.BootID(), Main: main, Since: now},
	}
}

func boundArgv(argv []string) []string {
	room := maxCommand
	for i, word := range argv {
		if room -= len(word) + 1; room < 0 {
			return append(argv[:i:i], display.Cut(word, 100), "…")
		}
	}
	return argv
}

func (r *record) principal() principal { return principal{r.Job.UID, r.Job.Container} }

func (r *record) ticket() queue.Ticket {
	return queue.Ticket{
		ID: r.Job.ID, Resource: r.Job.Resource, Owner: fmt.Sprint(r.principal(), r.Job.Owner),
		Group: r.Run.Group, Since: r.Run.Since, Size: r.Run.Size, Limit: r.Run.Limits.Memory, Urgent: r.Run.Urgent,
	}
}

// view is the job as its own user sees it. It shares nothing that later changes.
func (r *record) view() protocol.Job {
	view := r.Job
	view.State, view.Outcome, view.ExitCode = r.Life.State, r.Life.Outcome(), r.Life.ExitCode()
	view.Notes = slices.Clone(view.Notes)
	if view.Git != nil {
		view.Git = new(*view.Git)
	}
	if r.Life.Cause != nil {
		view.Explanation = r.Life.Cause.Explanation
	}
	return view
}

// viewFor hides all of another's job but its user, resource, state and age.
func (r *record) viewFor(p peer) protocol.Job {
	if p.mayUse(r.principal()) {
		return r.view()
	}
	return protocol.Job{User: r.Job.User, UID: r.Job.UID, Resource: r.Job.Resource, State: r.Life.State, Created: r.Job.Created, Foreign: true}
}

func (r *record) note(text string) {
	const maxNotes = 20
	if len(r.Job.Notes) < maxNotes && !slices.Contains(r.Job.Notes, text) {
		r.Job.Notes = append(r.Job.Notes, text)
	}
}

// save stores a job. A failure stops nothing: wrappers and `daemon status` tell of it. It needs mu.
func (s *server) save(r record) {
	live := r.Life.State != protocol.Completed
	if !live {
		r.Run = run{}
	}
	body, err := json.Marshal(r)
	if err == nil {
		err = s.store.SaveJob(store.Job{ID: r.Job.ID, UID: r.Job.UID, Container: r.Job.Container, Live: live, Body: body})
	}
	if s.storeError == nil {
		s.warn("save a job", err)
	}
	s.storeError = err
}

// decode passes over a row that it cannot read, so that one does not hide the rest.
func (s *server) decode(rows []store.Job) []record {
	records := make([]record, 0, len(rows))
	for _, row := range rows {
		var r record
		if err := json.Unmarshal(row.Body, &r); err != nil {
			s.warn("read job "+row.ID, err)
			continue
		}
		records = append(records, r)
	}
	return records
}
