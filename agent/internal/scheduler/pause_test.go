package scheduler

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/protocol"
)

const gib = 1 << 30

// work keeps a job busy for a while.
func (w *world) work(id string, d time.Duration) {
	for end := w.clock.Add(d); w.clock.Before(end); w.pass(time.Second) {
		w.cpu[id] += time.Second
	}
}

// pauseOne has two calls grow together in a small pool, until the younger is paused.
func pauseOne(t *testing.T, prepare func(h *harness, id string)) (w *world, h *harness, id string) {
	w = newWorld(t, 700*mib, 0)
	older := w.harness().run()
	h = w.harness()
	id = h.run()
	prepare(h, id)
	for !w.frozen[id] {
		if w.memory[older] > 300*mib {
			t.Fatal("nothing was paused")
		}
		w.memory[older], w.memory[id] = w.memory[older]+20*mib, w.memory[id]+20*mib
		w.pass(50 * time.Millisecond)
	}
	w.memory[older] = 600 * mib
	return w, h, id
}

func TestASmallCallIsNotPausedBesideALargeJob(t *testing.T) {
	for name, large := range map[string]func(w *world){
		"a check that is yet to reach its size": func(w *world) {
			w.pasts["k"] = job.Past{History: queue.History{Size: 7 * gib}}
			_, id := w.submit(job.User{}, "k")
			w.memory[id] = 300 * mib
			w.work(id, 70*time.Second)
		},
		"a first build that grows": func(w *world) {
			id := w.harness().run()
			for range 50 {
				w.memory[id] += 50 * mib
				w.pass(50 * time.Millisecond)
			}
		},
	} {
		w := newWorld(t, 8*gib, 0)
		large(w)
		small := w.harness().run()
		w.pass(50 * time.Millisecond)
		w.memory[small] = 40 * mib
		w.pass(100 * time.Millisecond)
		if w.jobs[small].Pauses > 0 {
			t.Errorf("beside %s, 40 MiB were paused with %d MiB free", name, w.headroom()/mib)
		}
	}
}

func TestWithGigabytesFreeAPauseEndsWhenTheOtherStopsGrowing(t *testing.T) {
	w := newWorld(t, 12*gib, 0)
	large, other := w.harness().run(), w.harness().run()
	for w.memory[large] < 7*gib {
		w.memory[large] += 100 * mib
		if !w.frozen[other] {
			w.memory[other] += 20 * mib
		}
		w.pass(50 * time.Millisecond)
	}
	if !w.frozen[other] {
		t.Fatal("nothing was paused")
	}
	w.work(large, time.Second)
	if w.frozen[other] {
		t.Errorf("it stays paused with %d MiB free", w.headroom()/mib)
	}
}

func TestAHolderOfTheIndexLockIsNotTheOneToPause(t *testing.T) {
	w := newWorld(t, 700*mib, 0)
	older, git := w.harness().run(), w.harness().run()
	w.post(Sampled{Machine: w.machine, Jobs: []Sample{{ID: older, Own: 100 * mib}, {ID: git, Own: 100 * mib, HoldsIndexLock: true}}})
	if w.frozen[git] || !w.frozen[older] {
		t.Errorf("frozen: %v, of which %s holds the lock", w.frozen, git)
	}
}

func TestOnlyAnEndUnderTheFreezeIsAnInterrupt(t *testing.T) {
	shellEnds := func(h *harness, id string) {
		h.post(MainEnded{ID: id})
		h.post(TreeChanged{ID: id, Leftovers: 1})
	}
	for _, test := range []struct {
		name        string
		prepare     func(*harness, string)
		frozen      bool
		interrupted bool
	}{
		{"its harness killed its shell", func(*harness, string) {}, true, true},
		{"its shell ended just before the freeze", func(*harness, string) {}, false, false},
		{"its shell had ended long before", shellEnds, true, false},
	} {
		w, _, id := pauseOne(t, test.prepare)
		w.post(MainEnded{ID: id, Frozen: test.frozen})
		if w.stopped[id] != test.interrupted {
			t.Errorf("%s: stopped is %t: %s", test.name, w.stopped[id], w.explanation(id))
		}
	}
}

func TestAPauseThatACrashEndedMovesTheDeadlineAndIsTold(t *testing.T) {
	w := newWorld(t, gib, 1)
	w.submit(job.User{}, "holder")
	h := w.harness()
	h.begin(protocol.Command{Resource: "build", Heavy: true, Background: true})
	id := h.startShell()
	before := w.stored[id].Deadline

	next := newWorld(t, gib, 1)
	next.clock = w.clock.Add(2 * time.Hour)
	next.post(Recovered{State: w.state(), Jobs: []RecoveredJob{{Record: w.stored[id]}}})
	next.pass(time.Second)
	if got := next.jobs[id].Deadline.Sub(before); next.stopped[id] || got != 2*time.Hour {
		t.Errorf("after a pause of two hours its deadline has moved by %s: %s", got, next.explanation(id))
	}
	h.world = next
	if said := h.last(h.hook(protocol.HookEvent{Moment: protocol.Stop})).Messages; !strings.Contains(strings.Join(said, ""), "was paused for 2h") {
		t.Errorf("the model hears %q", said)
	}
}

func TestAHeldJobStaysPausedOnlyIfItsSizeIsUnknown(t *testing.T) {
	w := newWorld(t, 700*mib, 0)
	unknown, known := w.harness().run(), w.harness().run()
	w.jobs[known].Run.History.Size = 100 * mib
	w.post(HeldEarly{unknown})
	w.post(HeldEarly{known})
	if want := map[string]bool{unknown: true, known: false}; !maps.Equal(w.frozen, want) {
		t.Errorf("frozen: %v, want %v", w.frozen, want)
	}
	w.pass(time.Second)
	if slices.Contains(slices.Collect(maps.Values(w.frozen)), true) {
		t.Errorf("with nothing else growing, %v stay frozen", w.frozen)
	}
}
