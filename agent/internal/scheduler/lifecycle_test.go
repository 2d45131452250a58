package scheduler

import (
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

func TestARunawayLosesWhatIsLeftOfItsGrace(t *testing.T) {
	w := newMachine(t, Machine{Total: gib, Available: 900 * mib}, 2)
	id := w.harness().run()
	w.post(Watch{Client: 999, ID: id, CancelBy: "someone"})
	kills := 0
	for range 3 {
		full := Sampled{Machine: Machine{Total: gib, Available: 10 * mib}, Jobs: []Sample{{ID: id, Usage: cgroup.Usage{Memory: 890 * mib}}}}
		for _, effect := range w.Handle(w.clock, full) {
			if effect == (StopTree{ID: id}) {
				kills++
			}
		}
	}
	if said := w.jobs[id].Life.Cause.Explanation; kills != 1 || !strings.Contains(said, "cancelled by someone") {
		t.Errorf("it was killed %d times, and %s", kills, said)
	}
}

func TestAJobThatCannotBeKilledShieldsNoRunaway(t *testing.T) {
	w := newMachine(t, Machine{Total: gib, Available: 900 * mib}, 2)
	w.pasts["k"] = job.Past{History: queue.History{Size: 10 * mib}}
	_, unkillable := w.submit(job.User{}, "k")
	w.memory[unkillable] = 600 * mib
	w.post(Watch{Client: 999, ID: unkillable, CancelBy: "someone"})
	w.pass(time.Minute)
	id := w.harness().run()
	w.memory[id] = 280 * mib
	w.work(2*time.Minute, id)
	if !w.stopped[id] {
		t.Errorf("it was not ended, and frozen is %t", w.frozen[id])
	}
}

func TestACheckWhoseWorkIsDoneElsewhereIsNotHung(t *testing.T) {
	w := newWorld(t, 8*gib, 0)
	engine, launcher := w.harness().runCheck("engine"), w.harness().runCheck("launcher")
	w.post(Looked{engine, Activity{HandsOff: true}})
	w.post(HookRan{
		Event:   protocol.HookEvent{Moment: protocol.SessionStart, Harness: &protocol.Harness{}},
		Harness: session.Harness{Process: w.process()}, Within: []Enclosing{{ID: launcher}},
	})
	w.pass(2 * time.Hour)
	w.post(Looked{engine, Activity{}})
	w.pass(59 * time.Minute)
	if len(w.stopped) > 0 {
		t.Fatalf("one %q, and the other %q", w.explanation(engine), w.explanation(launcher))
	}
	if w.pass(2 * time.Minute); !w.stopped[engine] {
		t.Error("an hour after its container it is not hung")
	}
}

func TestWhatIsKeptHasNoDeadlineAndKeepsItsContainers(t *testing.T) {
	w := newWorld(t, 8*gib, 0)
	h := w.harness()
	detached, named := h.runCheck("nohup"), h.run()
	w.post(ContainerFound{Call: w.jobs[named].Run.Main})
	w.post(Keep{ID: named})
	w.post(FoundDetached{detached})
	w.post(HarnessEnded{h.process})
	w.spared[detached] = 1
	w.pass(30 * time.Minute)
	delete(w.spared, detached) // a check is no service
	w.pass(2 * fullDay)
	for id := range w.stopped {
		t.Errorf("a job of kind %s %s", w.jobs[id].Kind, w.explanation(id))
	}
	w.post(Clean{Viewer: job.Viewer{Admin: true}, All: true})
	if len(w.stopped) != 3 {
		t.Errorf("clean --all ended %v", w.stopped)
	}
}

func TestANewDaemonGivesAnOrphanedServiceItsGraceAgain(t *testing.T) {
	w := newWorld(t, gib, 0)
	h := w.harness()
	id := h.runCheck("dev")
	inUse := serving
	inUse.Connected = true
	w.post(Looked{id, inUse})
	w.post(HarnessEnded{h.process})
	w.pass(time.Hour)

	next := newWorld(t, gib, 0)
	next.clock = w.clock
	next.post(Recovered{State: w.state(), Jobs: []RecoveredJob{{Record: w.stored[id]}}})
	next.pass(9 * time.Minute)
	early := next.stopped[id]
	if next.pass(2 * time.Minute); early || !next.stopped[id] {
		t.Errorf("it was ended within the grace: %t, and after it: %t", early, next.stopped[id])
	}
}

func TestAWrongGuessOfItsShellDoesNotCostACallItsPlace(t *testing.T) {
	w := newWorld(t, gib, 1)
	h := w.harness()
	h.begin(protocol.Command{Text: "make", Digest: "make", Resource: "build", Heavy: true, Wait: time.Hour})
	for uid := range 4 {
		w.submit(job.User{UID: uid + 1}, "later")
	}
	w.pass(time.Second)
	w.post(Found{Session: h.sessionOf(h.process).ID, Child: session.Child{Argv: []string{"gopls"}, Started: w.clock, HasSessionVariable: true}, Process: w.process()})
	if id, next := h.startShell(), w.queue.Next(); w.jobs[id].waits() && next[0] != id {
		t.Errorf("the next is %v, and not %s", next, id)
	}
}

func TestARetryIsSaidToWaitOnlyIfItWill(t *testing.T) {
	for _, command := range []protocol.Command{{Digest: "k", Resource: "build"}, {Digest: "k", Resource: "build", GitDir: "/repo"}, {}} {
		w := newMachine(t, Machine{Total: gib, Available: 900 * mib}, 2)
		peer, h := w.harness().run(), w.harness()
		command.Wait = time.Hour
		h.begin(command)
		id := h.startShell()
		w.memory[peer], w.memory[id] = 200*mib, 300*mib
		w.work(time.Second, peer, id)
		w.post(LimitHit{Sample{ID: id, Usage: cgroup.Usage{Memory: 700 * mib, OOM: cgroup.MachineLimit}}})
		said := w.explanation(id)
		w.end(id)
		h.begin(command)
		if waits := w.sessionOf(h.process).Call(h.call).IsHeavy; !strings.Contains(said, "Run it again") || strings.Contains(said, "and waits") != waits {
			t.Errorf("%+v: the retry takes a turn: %t. It %s", command, waits, said)
		}
	}
}
