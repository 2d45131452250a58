package scheduler

import (
	"maps"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const mib = 1 << 20

// A world plays the runner and the clock for one scheduler.
type world struct {
	*Scheduler
	t       testing.TB
	clock   time.Time
	machine Machine
	lastPID int
	replies map[Client][]protocol.Reply
	stored  map[string]job.Record
	pasts   map[string]job.Past
	frozen  map[string]bool
	stopped map[string]bool
	memory  map[string]int64 // of the trees that run
	cpu     map[string]time.Duration
}

func newWorld(t testing.TB, pool int64, capacity int) *world {
	current := &settings.Settings{Config: config.Default(), Pool: pool, Cores: 8, File: "FILE"}
	current.Admission.Resources = map[string]config.Resource{"build": {Capacity: config.Count(capacity)}}
	return &world{
		Scheduler: New(Options{}, current), t: t, clock: time.Unix(1e9, 0), machine: Machine{Total: 4 * pool, Available: 3 * pool},
		replies: map[Client][]protocol.Reply{}, stored: map[string]job.Record{}, pasts: map[string]job.Past{},
		frozen: map[string]bool{}, stopped: map[string]bool{}, memory: map[string]int64{}, cpu: map[string]time.Duration{},
	}
}

func (w *world) post(event Event) {
	var next []Event
	for _, effect := range w.Handle(w.clock, event) {
		switch e := effect.(type) {
		case Reply:
			w.replies[e.To] = append(w.replies[e.To], e.Reply)
		case SaveJob:
			w.stored[e.ID] = e.Record
		case DeleteJob:
			delete(w.stored, e.ID)
		case SavePast:
			w.pasts[e.Key] = e.Past
		case StartTree:
			w.memory[e.ID] = 0
			next = append(next, TreeStarted{ID: e.ID, Tree: "tree"})
		case FreezeTree:
			w.frozen[e.ID] = e.Frozen
		case StopTree:
			w.stopped[e.ID] = true
		}
	}
	for _, event := range next {
		w.post(event)
	}
}

// pass lets time go by, with a sample every 50 ms.
func (w *world) pass(d time.Duration) {
	for end := w.clock.Add(d); w.clock.Before(end); {
		w.clock = w.clock.Add(50 * time.Millisecond)
		sampled := Sampled{Machine: w.machine}
		for _, id := range slices.Sorted(maps.Keys(w.memory)) {
			sampled.Jobs = append(sampled.Jobs, Sample{ID: id, Memory: w.memory[id], Own: w.memory[id], CPU: w.cpu[id]})
			sampled.Machine.Available -= w.memory[id]
		}
		w.post(sampled)
		if next := w.NextTick(); !next.IsZero() && !next.After(w.clock) {
			w.post(Tick{})
			if again := w.NextTick(); !again.IsZero() && !again.After(w.clock) {
				w.post(Tick{})
			}
		}
	}
}

func (w *world) process() proc.Process {
	w.lastPID++
	return proc.Process{PID: w.lastPID, Start: 1}
}

func (w *world) last(client Client) (reply protocol.Reply) {
	if all := w.replies[client]; len(all) > 0 {
		return all[len(all)-1]
	}
	return reply
}

// submit enters a wrapper's job, whose client has the number of its process.
func (w *world) submit(user job.User, key string) (Client, string) {
	r := job.Record{Facts: job.Facts{Kind: protocol.Admitted, Resource: "build", User: user}, Run: job.Run{Main: w.process(), Past: w.pasts[key]}}
	r.Run.Key = key
	r.Run.Limits, _, _ = w.settings.Limits("build", protocol.Limits{}, protocol.Limits{})
	client := Client(r.Run.Main.PID)
	w.post(Submitted{Client: client, Viewer: job.Viewer{User: user}, Record: r})
	if reply := w.last(client); reply.Job != nil {
		return client, reply.Job.ID
	}
	return client, ""
}

// A harness is a session's side of the hook.
type harness struct {
	*world
	process proc.Process
	call    string // the latest
}

func (w *world) harness() *harness {
	h := &harness{world: w, process: w.process()}
	h.hook(protocol.HookEvent{Moment: protocol.SessionStart})
	return h
}

func (h *harness) hook(event protocol.HookEvent) Client {
	client := Client(h.world.process().PID)
	event.Adapter, event.Session, event.Harness = "codex", strconv.Itoa(h.process.PID), &protocol.Harness{}
	h.post(HookRan{Client: client, Event: event, Harness: session.Harness{Process: h.process}})
	return client
}

func (h *harness) begin(command protocol.Command) Client {
	h.call = strconv.Itoa(h.world.process().PID)
	command.Variable = "CALL=" + h.call
	return h.hook(protocol.HookEvent{Moment: protocol.BeforeCall, Call: h.call, Command: &command})
}

// startShell returns the job that the latest call's shell becomes.
func (h *harness) startShell() string {
	from := h.sessionOf(h.process)
	h.post(Found{Session: from.ID, Process: h.world.process(), Child: session.Child{Variable: "CALL=" + h.call, Started: h.clock}})
	return from.Call(h.call).Job
}

func (h *harness) run() string {
	h.begin(protocol.Command{})
	return h.startShell()
}

func (w *world) end(id string) {
	delete(w.memory, id)
	delete(w.frozen, id)
	w.post(MainEnded{ID: id})
	w.post(TreeEmptied{ID: id})
}

func (w *world) explanation(id string) string {
	r := w.stored[id]
	return r.View().Explanation
}
