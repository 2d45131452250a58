package scheduler

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/protocol"
)

// A walk sends a scheduler events in any order that hooks, users and the runner can cause.
type walk struct {
	*world
	dice      *rand.Rand
	harnesses []*harness
	clients   []Client
	trail     []string
}

func pick[T any](dice *rand.Rand, among []T) (one T) {
	if len(among) > 0 {
		one = among[dice.IntN(len(among))]
	}
	return one
}

func (w *walk) coin() bool { return w.dice.IntN(2) == 0 }

func (w *walk) moves(h *harness, tree, live string) map[string]func() {
	from := h.sessionOf(h.process)
	found := func(child session.Child, leftover bool) {
		child.Started = w.clock
		w.post(Found{Session: from.ID, Process: w.process(), Child: child, Leftover: leftover})
	}
	return map[string]func(){
		"call": func() {
			w.clients = append(w.clients, h.begin(protocol.Command{
				Text: "make", Digest: fmt.Sprint(w.dice.IntN(3)), Resource: "build", Wait: time.Minute, Heavy: w.coin(), Background: w.coin(), Batched: w.coin(),
			}))
		},
		"shell": func() {
			if call := from.Call(h.call); call != nil && !call.Began.IsZero() {
				found(session.Child{Variable: call.Variable}, false)
			}
		},
		"helper":   func() { found(session.Child{Argv: []string{"gopls"}, HasSessionVariable: true}, false) },
		"leftover": func() { found(session.Child{}, true) },
		"return": func() {
			h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: h.call, Exit: pick(w.dice, []*int{nil, new(0)})})
		},
		"stop": func() { h.heard(protocol.Stop) },
		"submit": func() {
			client, _ := w.submit(job.User{}, fmt.Sprint(w.dice.IntN(3)))
			w.clients = append(w.clients, client)
		},
		"disconnect": func() { w.post(Disconnected{pick(w.dice, w.clients)}) },
		"quit": func() {
			w.post(HarnessEnded{h.process})
			w.harnesses[slices.Index(w.harnesses, h)] = w.harness()
		},
		"program": func() { w.post(ProgramStarted{ID: tree, Program: h.process, Ties: Ties{Timer: w.coin()}}) },
		"program ends": func() {
			w.post(ProgramEnded{ID: tree, Program: h.process, Signalled: w.frozen[tree] && w.coin()})
		},
		"grow": func() {
			if tree != "" && !w.frozen[tree] {
				w.memory[tree] += w.dice.Int64N(400 * mib)
			}
		},
		"serve":     func() { w.post(Looked{tree, serving}) },
		"detach":    func() { w.post(FoundDetached{tree}) },
		"main ends": func() { w.post(MainEnded{ID: tree, Frozen: w.frozen[tree] && w.coin()}) },
		"end":       func() { w.end(tree) },
		"cancel":    func() { w.post(Watch{Client: Client(w.process().PID), ID: live, CancelBy: "someone"}) },
		"keep":      func() { w.post(Keep{ID: live}) },
		"front":     func() { w.post(MoveToFront{ID: live}) },
		"clean":     func() { w.post(Clean{Viewer: job.Viewer{Admin: true}, All: w.coin()}) },
		"pass":      func() { w.pass(pick(w.dice, []time.Duration{50 * time.Millisecond, time.Second})) },
		"sleep": func() {
			w.clock = w.clock.Add(pick(w.dice, []time.Duration{6 * time.Second, 2 * time.Hour}))
			w.pass(time.Millisecond)
		},
	}
}

func (w *walk) expect(holds bool, fault string, about ...any) {
	if !holds {
		w.t.Fatalf("%s: %+v\nafter %q", fault, about, w.trail)
	}
}

func (w *walk) expectConsistency() {
	w.tick()
	next := w.NextTick()
	w.expect(next.IsZero() || next.After(w.clock), "the timer spins")
	slots := map[string]slot{}
	for _, id := range w.queue.Holders("build") {
		slots[id] = hasSlot
	}
	for _, waiter := range w.queue.Waiters("build") {
		slots[waiter.ID] = wantsSlot
	}
	for id, j := range w.jobs {
		w.expect(j.slot == slots[id], "the queue has another slot for it", j)
		w.expect(w.frozen[id] == (j.freeze != nil), "its tree is not as frozen as it is", j)
		w.expect(j.freeze == nil || j.Life.Active(), "it is frozen while it is stopped", j)
		w.expect(j.slot != hasSlot || j.needsSlot() || j.phase == starting, "it has a slot for nothing", j)
		delete(slots, id)
	}
	w.expect(len(slots) == 0, "the queue has a job that is over", slots)
}

func TestInAnyOrderOfEventsNothingSpinsLeaksOrStaysFrozen(t *testing.T) {
	for seed := range uint64(100) {
		w := &walk{world: newMachine(t, Machine{Total: gib, Available: 900 * mib}, 1), dice: rand.New(rand.NewPCG(seed, 0))}
		w.trail = []string{fmt.Sprint("seed ", seed)}
		w.harnesses = []*harness{w.harness(), w.harness()}
		for range 80 {
			tree, live := pick(w.dice, slices.Sorted(maps.Keys(w.memory))), pick(w.dice, slices.Sorted(maps.Keys(w.jobs)))
			moves := w.moves(pick(w.dice, w.harnesses), tree, live)
			name := pick(w.dice, append(slices.Sorted(maps.Keys(moves)), "call", "call", "shell", "shell", "pass"))
			w.trail = append(w.trail, name+" "+tree)
			moves[name]()
			w.expectConsistency()
		}

		// Whatever is let run now comes to its end.
		for _, h := range w.harnesses {
			w.post(HarnessEnded{h.process})
		}
		for range 100 {
			for _, id := range slices.Sorted(maps.Keys(w.memory)) {
				if !w.frozen[id] {
					w.end(id)
				}
			}
			w.clock = w.clock.Add(2 * time.Second)
			w.pass(time.Millisecond)
		}
		w.expect(len(w.memory) == 0, "trees are left", w.memory, w.frozen)
		for _, client := range w.clients {
			w.post(Disconnected{client})
		}
		w.expect(w.Load().Idle() && len(w.started)+len(w.byMain)+len(w.queue.Resources()) == 0, "it is not idle", w.Jobs(job.Viewer{Admin: true}, ""))
		for _, r := range w.stored {
			w.expect(r.Life.State == protocol.Completed, "the store has a live job", r)
		}
	}
}
