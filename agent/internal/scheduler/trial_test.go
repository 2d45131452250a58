package scheduler

import (
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/protocol"
)

func shortMachine(t *testing.T) *world {
	w := newWorld(t, 750*mib, 0)
	w.machine = Machine{Total: gib, Available: 720 * mib}
	w.pass(50 * time.Millisecond)
	return w
}

// find starts a call's shell, and holds it if the scheduler says so, as the runner does.
func (w *world) find(command protocol.Command) (id string, held bool) {
	h := w.harness()
	h.begin(command)
	held = w.MustHold(Found{Session: w.sessionOf(h.process).ID, Child: session.Child{Variable: "CALL=" + h.call, Started: w.clock}})
	id = h.startShell()
	if held {
		w.post(HeldEarly{id})
	}
	return id, held
}

// compute lets time pass in which the jobs that are not frozen use the CPU, and grow to a size.
func (w *world) compute(d time.Duration, size int64) {
	const step = 50 * time.Millisecond
	for end := w.clock.Add(d); w.clock.Before(end); w.pass(step) {
		for id := range w.memory {
			if !w.frozen[id] {
				w.cpu[id], w.memory[id] = w.cpu[id]+step, min(w.memory[id]+100*mib, size)
			}
		}
	}
}

func TestUnknownCallsOnAShortMachineAllPassInTurn(t *testing.T) {
	for size, together := range map[int64]int{400 * mib: 1, 250 * mib: 2, mib: 6} {
		w := shortMachine(t)
		for range 6 {
			w.find(protocol.Command{})
		}
		for len(w.memory) > 0 {
			w.compute(10*time.Second, size)
			var running []string
			for id := range w.memory {
				if !w.frozen[id] {
					running = append(running, id)
				}
			}
			if len(running) != together || len(w.stopped) > 0 {
				t.Fatalf("of %d MiB each, %d run and %d were stopped, want %d and none", size/mib, len(running), len(w.stopped), together)
			}
			for _, id := range running {
				w.end(id)
			}
		}
	}
}

func TestOnlyAnUnknownCallBesideAnotherOnAShortMachineIsHeld(t *testing.T) {
	roomy := newWorld(t, 8*gib, 0)
	roomy.pass(50 * time.Millisecond)
	roomy.find(protocol.Command{})
	if _, held := roomy.find(protocol.Command{}); held {
		t.Error("a call was held on a machine with room")
	}

	w := shortMachine(t)
	if _, held := w.find(protocol.Command{}); held {
		t.Error("the first call was held")
	}
	if _, held := w.find(protocol.Command{Trivial: true}); held {
		t.Error("a call that only looks at files was held")
	}
	next, held := w.find(protocol.Command{})
	w.pass(300 * time.Millisecond)
	if !held || w.frozen[next] {
		t.Errorf("behind a call that sleeps, the next was held: %t, and is still frozen: %t", held, w.frozen[next])
	}
}

func TestAJobThatWasPausedAtTheBrinkIsNotEnded(t *testing.T) {
	w := shortMachine(t)
	first, _ := w.find(protocol.Command{})
	w.compute(2*time.Second, 400*mib)
	second, _ := w.find(protocol.Command{})
	w.memory[second] = 270 * mib // 14 MiB into the reserve
	w.pass(time.Second)
	if !w.frozen[second] || len(w.stopped) > 0 {
		t.Fatalf("frozen %v, stopped %v", w.frozen, w.stopped)
	}
	w.end(first)
	w.pass(time.Second)
	if w.frozen[second] {
		t.Error("it stays frozen although there is room")
	}
}

func TestASmallCallDoesNotWaitOutALargeOneThatItStartedWith(t *testing.T) {
	w := shortMachine(t)
	large, _ := w.find(protocol.Command{})
	small, held := w.find(protocol.Command{})
	w.jobs[small].Label = "another script"
	w.memory[large] = 400 * mib
	w.work(large, longestHold+2*time.Second)
	if !held || w.frozen[small] {
		t.Errorf("held: %t, still frozen: %t", held, w.frozen[small])
	}
}
