package scheduler

import (
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

// freezeOne has two calls grow together in a small pool, until the younger is frozen.
func freezeOne(t *testing.T, prepare func(h *harness, id string)) (h *harness, older, id string) {
	w := newWorld(t, 700*mib, 0)
	older = w.harness().run()
	h = w.harness()
	id = h.run()
	prepare(h, id)
	for !w.frozen[id] {
		if w.memory[older] > 500*mib {
			t.Fatal("nothing was frozen")
		}
		w.memory[older] += 20 * mib
		w.memory[id] += 15 * mib
		w.work(50*time.Millisecond, older, id)
	}
	return h, older, id
}

func asIs(*harness, string) {}

func TestASmallCallIsNotFrozenBesideALargeJob(t *testing.T) {
	w := newWorld(t, 8*gib, 0)
	w.pasts["k"] = job.Past{History: queue.History{Size: 8 * gib}}
	_, large := w.submit(job.User{}, "k")
	w.memory[large] = 7 * gib
	w.work(time.Second, large)
	small := w.harness().run()
	for range 10 {
		w.memory[small] += 10 * mib
		w.work(50*time.Millisecond, large, small)
	}
	if w.jobs[small].Pauses > 0 {
		t.Errorf("100 MiB were frozen: %+v", w.jobs[small].Decisions)
	}
}

func TestARunThatFailedAfterAFreezeNextWaitsForItsWholeClaim(t *testing.T) {
	h, older, frozen := freezeOne(t, asIs)
	for _, c := range []struct {
		id      string
		outcome queue.Outcome
		usual   int
	}{{older, queue.Failed, 25}, {frozen, queue.Succeeded, 25}, {frozen, queue.Failed, 0}} {
		run := queue.Run{Peak: 400 * mib, Duration: time.Second, Held: 100 * mib, Outcome: c.outcome}
		if got := h.after(h.jobs[c.id], job.Past{}, run).History.Usual; got != c.usual {
			t.Errorf("%+v: %d%%", c, got)
		}
	}
}

func TestAJobThatSleepsPastItsLeaseIsNotSteady(t *testing.T) {
	var seen trend
	usage, now := cgroup.Usage{Memory: gib}, time.Unix(1, 0)
	seen.observe(usage, now, false)
	for _, step := range []struct{ stall, flat time.Duration }{{time.Second, 0}, {time.Second, 0}, {0, time.Second}, {time.Second / 4, 7 * time.Second / 4}} {
		usage.Stalled += step.stall
		now = now.Add(time.Second)
		if seen.observe(usage, now, false); seen.flat() != step.flat {
			t.Errorf("after %v, of which it stalled %v, it has been flat for %v", seen.age, usage.Stalled, seen.flat())
		}
	}
}

func TestAKillTeachesNoTwinThatAlreadyRuns(t *testing.T) {
	w := newWorld(t, 8*gib, 0)
	_, twin := w.submit(job.User{}, "k")
	w.work(time.Second, twin)
	for _, c := range []struct {
		killed bool
		want   int64
	}{{true, 0}, {false, gib}} {
		w.remember(job.Past{Key: "k", History: queue.History{Size: gib}, Killed: c.killed})
		if got := w.jobs[twin].past().History.Size; got != c.want {
			t.Errorf("%+v: its size is %d", c, got)
		}
	}
}

func TestAFreezeRecordsItsFiguresAndEndsWithTheOtherJob(t *testing.T) {
	h, older, id := freezeOne(t, asIs)
	h.work(2*time.Second, older)
	want := protocol.Decision{Action: "frozen", Memory: h.memory[id], Claim: 420 * mib, Capacity: 700 * mib, Free: 700*mib - h.memory[id] - h.memory[older]}
	got := h.Jobs(job.Viewer{Admin: true}, id)[0].Decisions[0]
	if got.Time = (time.Time{}); got != want {
		t.Errorf("recorded %+v, want %+v", got, want)
	}
	h.end(older)
	h.pass(50 * time.Millisecond)
	if h.frozen[id] {
		t.Error("it stays frozen")
	}
}

func TestAFalseTimeoutIsWarnedOfOnlyWhileItCanBeOne(t *testing.T) {
	for exit, warned := range map[int]bool{0: false, 1: true} {
		h, older, id := freezeOne(t, asIs)
		h.work(time.Second, older)
		h.end(older)
		h.pass(50 * time.Millisecond)
		h.jobs[id].Life.Report(job.Exit{Code: exit})
		h.end(id)
		if said := h.heard(protocol.Stop); strings.Contains(said, "may be false") != warned {
			t.Errorf("after exit status %d, the end of the turn hears %q", exit, said)
		}
	}
}

func TestAFreezeBreaksNoLockAndNoTimer(t *testing.T) {
	for _, ties := range []Ties{{Lock: true}, {Timer: true}} {
		h, older, id := freezeOne(t, asIs)
		h.ties[id] = ties
		h.work(100*time.Millisecond, older)
		if h.frozen[id] {
			t.Errorf("with %+v it stays frozen for memory", ties)
		}

		w := newWorld(t, gib, 1)
		w.submit(job.User{}, "holder")
		script := func() string {
			h := w.harness()
			h.begin(protocol.Command{Resource: "build"})
			return h.startShell()
		}
		early, late := script(), script()
		w.post(ProgramStarted{ID: early, Program: w.process(), Ties: ties})
		w.post(ProgramStarted{ID: late, Program: w.process()})
		if w.jobs[early].Pauses > 0 || !w.frozen[late] {
			t.Fatalf("with %+v for %s, frozen at the start are %v", ties, early, w.frozen)
		}
		w.ties[late] = ties
		w.pass(50 * time.Millisecond)
		if w.frozen[late] {
			t.Errorf("with %+v it stays frozen for its turn", ties)
		}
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
		{"its harness killed its shell", asIs, true, true},
		{"its shell ended just before the freeze", asIs, false, false},
		{"its shell had ended long before", shellEnds, true, false},
	} {
		h, _, id := freezeOne(t, test.prepare)
		h.post(MainEnded{ID: id, Frozen: test.frozen})
		if h.stopped[id] != test.interrupted {
			t.Errorf("%s: stopped is %t: %s", test.name, h.stopped[id], h.explanation(id))
		}
	}
}

func TestAFreezeThatACrashEndedMovesTheDeadlineAndIsTold(t *testing.T) {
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
		t.Errorf("after a freeze of two hours its deadline has moved by %s: %s", got, next.explanation(id))
	}
	h.world = next
	if said := h.heard(protocol.Stop); !strings.Contains(said, "was paused for 2h") {
		t.Errorf("the model hears %q", said)
	}
}

// On 1 GiB, one session has five idle helpers of 130 MiB.
func TestBesideIdleHelpersACheckPassesOrBothHearWhy(t *testing.T) {
	for size, fits := range map[int64]bool{150: true, 300: false} {
		w := newMachine(t, Machine{Total: gib, Available: 900 * mib}, 2)
		a, b := w.harness(), w.harness()
		var helper string
		for range 5 {
			helper = w.jobOf(a.child("gopls")).ID
			w.memory[helper] = 130 * mib
		}
		w.pass(time.Minute)
		b.begin(protocol.Command{Resource: "build", Heavy: true, Wait: time.Hour})
		check := b.startShell()
		for range 100 {
			if !w.frozen[check] && !w.stopped[check] {
				w.memory[check] = min(w.memory[check]+10*mib, size*mib)
			}
			w.work(50*time.Millisecond, check)
		}
		toA, toB := a.heard(protocol.AfterCall), b.heard(protocol.AfterCall)
		if fits && (len(w.stopped) > 0 || w.jobs[check].Pauses > 0) {
			t.Errorf("%d MiB fit, but: %s %s", size, toA, toB)
		}
		if !fits && (len(w.stopped) != 1 || !strings.Contains(toB, "(130MiB), 2 more (260MiB)") || !strings.Contains(toB, "a retry will not help") ||
			!strings.Contains(toA, "while you hold 650MiB")) {
			t.Errorf("the helpers' model hears %q, and the check's %q", toA, toB)
		}
	}
}

func TestWhatEarlyoomWouldKillAtIsNotCapacity(t *testing.T) {
	w := newMachine(t, Machine{Total: gib, Available: 900 * mib, EarlyoomAt: 100 * mib}, 2)
	if got := w.Pool(w.machine).Size; got != 736*mib {
		t.Errorf("jobs may have %d MiB", got/mib)
	}
}
