package scheduler

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/agent/internal/settings"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

// A world plays the runner and the clock for one scheduler.
type world struct {
	*Scheduler
	t              testing.TB
	clock          time.Time
	machine        Machine
	lastPID        int
	replies        map[Client][]protocol.Reply
	stored         map[string]job.Record
	pasts          map[string]job.Past
	frozen         map[string]bool
	stopped        map[string]bool
	memory         map[string]int64 // of the trees that run
	cpu            map[string]time.Duration
	ties           map[string]Ties
	clients        map[string][]string
	spared         map[string]int
	leases         map[string]int64
	pagedOut       map[string]bool
	cores          map[string]int
	callsEndAtOnce bool // before their trees are made
}

// newWorld has a pool, on a machine with room to spare.
func newWorld(t testing.TB, pool int64, capacity int) *world {
	w := newMachine(t, Machine{Total: 4 * pool, Available: 3 * pool}, 8)
	w.settings.Pool = pool
	w.settings.Admission.Resources = map[string]config.Resource{"build": {Capacity: config.Count(capacity)}}
	w.post(Reconfigured{w.settings})
	return w
}

// newMachine has the default settings. The machine is as it is without any job.
func newMachine(t testing.TB, machine Machine, cores int) *world {
	current := &settings.Settings{Config: config.Default(), Memory: machine.Total, Cores: cores, File: "FILE"}
	w := &world{
		Scheduler: New(Options{HasFreezer: true}, current), t: t, clock: time.Unix(1e9, 0), machine: machine,
		replies: map[Client][]protocol.Reply{}, stored: map[string]job.Record{}, pasts: map[string]job.Past{},
		frozen: map[string]bool{}, stopped: map[string]bool{}, memory: map[string]int64{}, cpu: map[string]time.Duration{},
		clients: map[string][]string{}, spared: map[string]int{},
		ties: map[string]Ties{}, leases: map[string]int64{}, pagedOut: map[string]bool{}, cores: map[string]int{},
	}
	w.post(Sampled{Machine: machine})
	return w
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
			next = append(next, TreeStarted{ID: e.ID, Tree: "tree", MainEnded: w.callsEndAtOnce})
		case FreezeTree:
			w.frozen[e.ID] = e.Frozen
			delete(w.pagedOut, e.ID)
		case StopAllBut:
			next = append(next, Spared{StopAllBut: e, Spared: w.spared[e.ID], Ended: 1})
		case StopBranch:
			next = append(next, BranchStopped{e, "`hog`"})
		case PageOutTree:
			w.pagedOut[e.ID] = e.On
		case SetLease:
			w.leases[e.ID] = e.Bytes
		case LimitCores:
			w.cores[e.ID] = e.Cores
		case StopTree:
			w.stopped[e.ID] = true
		}
	}
	for _, event := range next {
		w.post(event)
	}
}

// pass lets time go by, with a sample every 50 ms, or a hundred in all.
func (w *world) pass(d time.Duration) {
	for end := w.clock.Add(d); w.clock.Before(end); {
		w.clock = w.clock.Add(min(max(50*time.Millisecond, d/100), end.Sub(w.clock)))
		sampled := Sampled{Machine: w.machine}
		for _, id := range slices.Sorted(maps.Keys(w.memory)) {
			sampled.Jobs = append(sampled.Jobs, Sample{ID: id, Usage: cgroup.Usage{Memory: w.memory[id], CPU: w.cpu[id]}, Ties: w.ties[id], Clients: w.clients[id]})
			sampled.Machine.Available -= w.memory[id]
		}
		w.post(sampled)
		w.tick()
	}
}

func (w *world) tick() {
	for range 2 {
		if next := w.NextTick(); !next.IsZero() && !next.After(w.clock) {
			w.post(Tick{})
		}
	}
}

// work keeps jobs busy for a while, unless they are frozen.
func (w *world) work(d time.Duration, ids ...string) {
	step := max(50*time.Millisecond, d/100)
	for end := w.clock.Add(d); w.clock.Before(end); w.pass(step) {
		for _, id := range ids {
			if !w.frozen[id] {
				w.cpu[id] += step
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
	process      proc.Process
	conversation string
	call         string // the latest
}

func (w *world) harness() *harness {
	h := &harness{world: w, process: w.process()}
	h.conversation = strconv.Itoa(h.process.PID)
	h.hook(protocol.HookEvent{Moment: protocol.SessionStart})
	return h
}

func (h *harness) hook(event protocol.HookEvent) Client {
	client := Client(h.world.process().PID)
	event.Adapter, event.Session, event.Harness = "codex", h.conversation, &protocol.Harness{}
	ran := HookRan{Client: client, Event: event, Harness: session.Harness{Process: h.process}}
	if event.Command != nil {
		ran.Job.Label = event.Command.Label
		ran.Past = h.pasts[event.Command.Digest]
		ran.Past.Key = event.Command.Digest
	}
	h.post(ran)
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

// heard is all that the hook at a moment tells the model.
func (h *harness) heard(moment protocol.Moment) string {
	reply := h.last(h.hook(protocol.HookEvent{Moment: moment, Call: h.call}))
	for _, j := range reply.Jobs {
		reply.Messages = append(reply.Messages, j.Explanation)
	}
	return strings.Join(reply.Messages, "\n")
}

func (w *world) explanation(id string) string {
	r := w.stored[id]
	return r.View().Explanation
}
