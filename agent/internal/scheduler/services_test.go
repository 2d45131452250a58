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

const fullDay = 24 * time.Hour

func (h *harness) runCheck(key string) string {
	h.begin(protocol.Command{Label: key, Digest: key, Resource: "build", Heavy: true, Wait: time.Hour})
	return h.startShell()
}

var serving = Activity{Step: "npm start", AfterCheck: true, Serves: true, Listens: true, Ports: []int{3000}}

func TestAServerAfterACheckHasNoSlotNoDeadlineAndTeachesNoSize(t *testing.T) {
	w := newWorld(t, 8*gib, 1)
	id := w.harness().runCheck("build")
	w.memory[id] = 200 * mib
	w.work(5*time.Second, id)
	w.post(Looked{id, Activity{Step: "npm run build", Checks: true}})
	w.memory[id] = 600 * mib // the server is quicker than the next look
	w.pass(time.Second)
	w.post(Looked{id, Activity{Step: "npm start", AfterCheck: true}})
	w.memory[id] = gib
	w.pass(time.Second)
	w.post(Looked{id, serving})
	w.pass(3 * fullDay)
	view := w.view(w.jobs[id])
	if w.stopped[id] || view.Kind != protocol.Service || view.Label != "npm start" || len(view.Ports) != 1 || len(w.queue.Holders("build")) > 0 {
		t.Errorf("after three days: %+v", view)
	}
	w.end(id)
	w.pass(time.Minute)
	if size := w.pasts["build"].History.Size; size != 220*mib {
		t.Errorf("learned %d MiB", size/mib)
	}
}

func TestTheDefaultDeadlineIsForHangs(t *testing.T) {
	w := newWorld(t, 8*gib, 0)
	w.settings.Cores = 1
	w.post(Reconfigured{w.settings})
	hangs, works := w.harness(), w.harness()
	hung := hangs.runCheck("hangs")
	w.pass(59 * time.Minute)
	busy := works.runCheck("works")
	if w.stopped[hung] {
		t.Fatal(w.explanation(hung))
	}
	w.work(2*time.Hour, busy)
	if !strings.Contains(w.explanation(hung), "as hung, after 1h") || w.stopped[busy] || !strings.Contains(works.heard(protocol.AfterCall), "has run for 1h") {
		t.Fatalf("one was told %q, and the other %q", w.explanation(hung), w.explanation(busy))
	}
	w.end(hung)
	if next, _ := w.submit(job.User{}, "next"); w.last(next).Event != protocol.EventAdmitted {
		t.Errorf("a check of two hours holds another back: %+v", w.last(next))
	}
	w.work(fullDay, busy)
	if !strings.Contains(w.explanation(busy), "deadline of 24h") {
		t.Errorf("after a day: %q", w.explanation(busy))
	}
}

func TestADeadlineEndsTheCheckAndNotItsServiceNorAKeptJob(t *testing.T) {
	w := newWorld(t, 8*gib, 0)
	h := w.harness()
	kept := w.harness().runCheck("kept")
	w.post(Keep{ID: kept})
	id := h.runCheck("test")
	w.spared[id] = 1
	w.pass(2 * fullDay)
	if said := h.heard(protocol.AfterCall); len(w.stopped) > 0 || w.jobs[id].Kind != protocol.Service || !strings.Contains(said, "service that it started runs on") {
		t.Errorf("stopped %v, and the model hears %q", w.stopped, said)
	}
}

func TestAnOrphanedServiceLivesWhileItIsUsedOrItsConversationIsBack(t *testing.T) {
	for _, reason := range []string{"none", "connected", "resumed", "resumed early"} {
		w := newWorld(t, 8*gib, 0)
		h := w.harness()
		id := h.runCheck("dev")
		activity := serving
		activity.Connected = reason == "connected"
		w.post(Looked{id, activity})
		back := &harness{world: w, process: w.process(), conversation: h.conversation}
		if reason == "resumed early" {
			back.hook(protocol.HookEvent{Moment: protocol.SessionStart})
		}
		w.post(HarnessEnded{h.process})
		w.pass(9 * time.Minute)
		if reason == "resumed" {
			back.hook(protocol.HookEvent{Moment: protocol.SessionStart})
		}
		w.pass(fullDay)
		if w.stopped[id] != (reason == "none") {
			t.Fatalf("%s: %+v", reason, w.jobs[id].View())
		}
		w.post(Looked{id, serving})
		w.post(HarnessEnded{back.process})
		w.pass(9 * time.Minute)
		early := w.stopped[id]
		w.pass(2 * time.Minute)
		if early != (reason == "none") || !w.stopped[id] {
			t.Errorf("%s: once that was over, it was ended within the grace: %t, and after it: %t", reason, early, w.stopped[id])
		}
	}
}

func TestWhatDetachedUnseenIsStillKept(t *testing.T) {
	w := newWorld(t, gib, 0)
	h := w.harness()
	id := h.run()
	w.post(HarnessEnded{h.process})
	w.spared[id] = 1
	w.pass(fullDay)
	if w.stopped[id] || !w.jobs[id].Kept {
		t.Errorf("%+v", w.jobs[id].View())
	}
}

func (h *harness) server(kind job.Server) string {
	process := h.world.process()
	h.post(ServerFound{Process: process, Server: kind, Session: h.sessionOf(h.process).ID})
	return h.byMain[process].ID
}

func TestASharedServerOutlivesItsOwnerAndARunawayInside(t *testing.T) {
	w := newMachine(t, Machine{Total: gib, Available: 900 * mib}, 2)
	h := w.harness()
	tmux := h.server(job.Multiplexer)
	w.memory[tmux] = 850 * mib
	w.pass(50 * time.Millisecond)
	w.memory[tmux] = 10 * mib
	if said := h.heard(protocol.AfterCall); !strings.Contains(said, "`hog` was killed because the machine") {
		t.Errorf("the model hears %q", said)
	}
	w.post(HarnessEnded{h.process})
	w.pass(fullDay)
	w.post(Clean{Viewer: job.Viewer{Admin: true}, All: true})
	w.post(StopDaemon{Force: true})
	if w.stopped[tmux] {
		t.Error(w.explanation(tmux))
	}
}

func TestABuildDaemonsWorkIsItsClientsAndOnceIdleItGivesWay(t *testing.T) {
	w := newMachine(t, Machine{Total: gib, Available: 900 * mib}, 2)
	h := w.harness()
	client, daemon := h.runCheck("gradle"), h.server(job.BuildDaemon)
	w.clients[daemon] = []string{client}
	w.memory[daemon] = 500 * mib
	w.work(20*time.Second, daemon)
	w.post(Clean{Viewer: job.Viewer{Admin: true}, All: true})
	w.end(client)
	delete(w.clients, daemon)
	w.pass(10 * time.Second)
	if past := w.pasts["gradle"].History; past.Size != 550*mib || past.LargestCPU != 20*time.Second || w.stopped[daemon] {
		t.Fatalf("learned %+v; the daemon: %s", past, w.explanation(daemon))
	}
	check := h.runCheck("test")
	w.memory[check] = 400 * mib
	w.work(time.Second, check)
	if !w.stopped[daemon] || w.stopped[check] {
		t.Errorf("stopped %v, of which %s is the daemon", w.stopped, daemon)
	}
}

func TestANarrowRunStartsAtOnceAndAMissedTurnIsNext(t *testing.T) {
	w := newWorld(t, gib, 0)
	w.settings.Cores = 1
	w.post(Reconfigured{w.settings})
	w.pasts["suite"] = job.Past{History: queue.History{Size: 100 * mib, Cores: 1, Duration: time.Minute}}
	suite := protocol.Command{Digest: "suite", Resource: "build", Heavy: true, Wait: time.Hour}
	prompted := w.harness()
	prompted.begin(suite)
	_, holder := w.submit(job.User{}, "suite")
	w.submit(job.User{UID: 1}, "suite")
	w.work(grantLifetime+time.Second, holder)

	narrow := w.harness()
	narrow.begin(protocol.Command{Resource: "build", Narrow: true, Wait: time.Hour})
	id := narrow.startShell()
	w.post(ProgramStarted{ID: id, Program: w.process()})
	if w.jobs[id].inQueue() {
		t.Errorf("a narrow run takes a turn: %+v", w.jobs[id].View())
	}
	late := prompted.startShell()
	if next := w.queue.Next(); !w.frozen[late] || next[0] != late {
		t.Errorf("the next is %v, and not %s", next, late)
	}
}

func TestNewsGoesToTheSubagentWhoseCallItWas(t *testing.T) {
	w := newWorld(t, gib, 0)
	h := w.harness()
	h.hook(protocol.HookEvent{Moment: protocol.BeforeCall, Call: "1", Subagent: "a", Command: &protocol.Command{Variable: "CALL=1"}})
	h.call = "1"
	id := h.startShell()
	h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: "1", Subagent: "a"})
	w.post(Watch{Client: 999, ID: id, CancelBy: "someone"})
	for _, subagent := range []string{"b", "", "a"} {
		if told := w.last(h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: "2", Subagent: subagent})).Jobs; len(told) > 0 != (subagent == "a") {
			t.Errorf("%q heard of %+v", subagent, told)
		}
	}
}

func TestAServiceOutlivesEachKillOfAWorker(t *testing.T) {
	w := newMachine(t, Machine{Total: 8 * gib, Available: 6 * gib}, 2)
	h := w.harness()
	id := h.runCheck("build")
	w.post(Looked{id, serving})
	for i, step := range []struct{ kills, told int }{{1, 1}, {0, 0}, {1, 0}, {2, 1}} { // a sample may be older than the last
		w.post(LimitHit{Sample{ID: id, Usage: cgroup.Usage{OOM: cgroup.MachineLimit, Kills: step.kills}}})
		if said := h.heard(protocol.AfterCall); w.stopped[id] || strings.Count(said, "was killed") != step.told {
			t.Fatalf("sample %d: stopped: %t, and the model heard %q", i, w.stopped[id], said)
		}
	}
}

func TestAKillEndsACheckAndAServiceThatHasALimit(t *testing.T) {
	unlimited, pooled := newMachine(t, Machine{Total: 8 * gib, Available: 6 * gib}, 2), newWorld(t, gib, 0)
	check, service := unlimited.harness().runCheck("test"), pooled.harness().runCheck("build")
	pooled.post(Looked{service, serving})
	for w, id := range map[*world]string{unlimited: check, pooled: service} {
		w.post(LimitHit{Sample{ID: id, Usage: cgroup.Usage{OOM: cgroup.MachineLimit, Kills: 1}}})
		if !w.stopped[id] {
			t.Errorf("the %s job runs on", w.jobs[id].Kind)
		}
	}
}
