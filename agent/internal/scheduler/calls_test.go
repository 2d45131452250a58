package scheduler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/internal/protocol"
)

// check begins `npm test` in a harness that gives its calls no variable.
func (h *harness) check() Client {
	return h.hook(protocol.HookEvent{Moment: protocol.BeforeCall, Call: "check",
		Command: &protocol.Command{Text: "npm test", Resource: "build", Heavy: true, Wait: time.Hour}})
}

func (h *harness) child(argv ...string) Found {
	return Found{Session: h.sessionOf(h.process).ID, Process: h.world.process(), Child: session.Child{Argv: argv, Started: h.clock, HasSessionVariable: true}}
}

func (w *world) jobOf(found Found) *liveJob {
	w.post(found)
	return w.where(func(j *liveJob) bool { return j.Run.Main == found.Process })[0]
}

func TestAnotherHookDoesNotTakeTheChecksTurn(t *testing.T) {
	w := newWorld(t, gib, 1)
	h := w.harness()
	h.check()
	hook := h.child("python3", "lint-hook.py")
	if w.Expects(hook) || !w.Expects(h.child("node", "/usr/bin/npm", "run", "test")) {
		t.Error("a process is to be claimed at once only if the call's text names it")
	}
	other := w.jobOf(hook)
	shell := w.jobOf(h.child("bash", "-c", "eval 'npm test'"))
	if !slices.Equal(w.queue.Holders("build"), []string{shell.ID}) || shell.Kind != protocol.Admitted || other.Kind != protocol.Helper || !other.Deadline.IsZero() {
		t.Errorf("the shell is %+v, and the other hook %+v", shell.View(), other.View())
	}
}

func TestALateServerIsNotTakenForARefusedCall(t *testing.T) {
	w := newWorld(t, gib, 1)
	h := w.harness()
	h.check()
	w.pass(time.Minute)
	if server := w.jobOf(h.child("gopls", "serve")); server.Kind != protocol.Helper {
		t.Errorf("%+v", server.View())
	}
}

func TestAWaitingCallOutlastsManyLaterOnes(t *testing.T) {
	w := newWorld(t, gib, 1)
	_, holder := w.submit(job.User{}, "holder")
	h := w.harness()
	h.check()
	for range 100 {
		h.begin(protocol.Command{Text: "test"})
		h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: h.call})
	}
	w.end(holder)
	if shell := w.jobOf(h.child("bash", "-c", "npm test")); !slices.Equal(w.queue.Holders("build"), []string{shell.ID}) {
		t.Errorf("%+v", shell.View())
	}
}

func TestACallCancelledAfterItsGrantIsEndedWhenItStarts(t *testing.T) {
	w := newWorld(t, gib, 1)
	h := w.harness()
	h.check()
	w.post(Watch{Client: 999, ID: w.queue.Holders("build")[0], CancelBy: "someone"})
	if shell := w.jobOf(h.child("bash", "-c", "npm test")); !w.stopped[shell.ID] || !strings.Contains(w.explanation(shell.ID), "cancelled at its start by someone") {
		t.Errorf("%+v", shell.View())
	}
}

func TestOnlyAKnownCheckGetsTheDefaultDeadline(t *testing.T) {
	for byText, want := range map[bool]time.Duration{true: 24 * time.Hour, false: 0} {
		w := newWorld(t, gib, 1)
		h := w.harness()
		w.post(HookRan{Client: 999, Harness: session.Harness{Process: h.process}, Past: job.Past{History: queue.History{LargestCPU: time.Hour}},
			Event: protocol.HookEvent{Moment: protocol.BeforeCall, Command: &protocol.Command{Text: "train", Resource: "build", Heavy: byText, Wait: time.Hour}}})
		j := w.jobOf(h.child("train"))
		if l := j.Run.Limits; j.Kind != protocol.Admitted || l.Deadline != want || strings.Contains(l.DeadlineFrom, "--deadline") {
			t.Errorf("heavy by its text: %t; it is %s, with %+v", byText, j.Kind, l)
		}
	}
}

func TestEachSubagentHearsOfItsOwnStop(t *testing.T) {
	w := newWorld(t, gib, 0)
	h := w.harness()
	id := h.run()
	stopped := h.call
	h.run()
	w.post(Watch{Client: 999, ID: id, CancelBy: "someone"})
	if told := w.last(h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: h.call})).Jobs; len(told) > 0 {
		t.Errorf("another call heard of %+v", told)
	}
	gaveUp := h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: stopped})
	w.post(Undelivered{gaveUp})
	for _, client := range []Client{gaveUp, h.hook(protocol.HookEvent{Moment: protocol.Stop})} {
		if told := w.last(client).Jobs; len(told) != 1 || told[0].ID != id {
			t.Errorf("its own hook, or the next after that one gave up, heard of %+v", told)
		}
	}
}

func TestOneUsersNewsDoesNotPushOutAnothers(t *testing.T) {
	var news session.News
	quiet, loud := job.User{UID: 1}, job.User{UID: 2}
	news.Add(session.Item{User: quiet, Message: "paused"})
	news.Add(session.Item{User: loud, Stopped: &protocol.Job{}})
	for range 1000 {
		news.Add(session.Item{User: loud, Message: "paused"})
	}
	if len(news) > 300 || news[0].User != quiet || news[1].Stopped == nil {
		t.Errorf("%d items, beginning with %+v", len(news), news[:2])
	}
}

func TestAWrapperAndItsCallAreKeptTogether(t *testing.T) {
	for _, kept := range []string{"call", "wrapped", "neither"} {
		w := newWorld(t, gib, 0)
		h := w.harness()
		ids := map[string]string{"call": h.run()}
		_, ids["wrapped"] = w.submit(job.User{}, "server")
		wrapped := w.jobs[ids["wrapped"]]
		wrapped.Parent, wrapped.Session = ids["call"], w.jobs[ids["call"]].Session
		w.post(Keep{ID: ids[kept]})
		w.post(HarnessEnded{h.process})
		w.pass(11 * time.Minute)
		for name, id := range ids {
			if w.stopped[id] != (kept == "neither") {
				t.Errorf("with %s kept, %s was ended: %t", kept, name, w.stopped[id])
			}
		}
		w.post(Clean{Viewer: job.Viewer{Admin: true}, All: true})
		if !w.stopped[ids["call"]] || !w.stopped[ids["wrapped"]] {
			t.Errorf("with %s kept, clean --all ended %v", kept, w.stopped)
		}
	}
}

func TestADeadSessionIsForgottenWhateverComesFirst(t *testing.T) {
	w := newWorld(t, gib, 0)
	w.post(HarnessEnded{w.harness().process})
	w.clock = w.clock.Add(afterlife)
	w.post(Sampled{})
	if len(w.sessions) > 0 {
		t.Errorf("it stays, and the next tick is at %s", w.NextTick())
	}
}

func TestASuspendedWaiterIsPassedAndTheOthersHearWhenTheyStart(t *testing.T) {
	w := newWorld(t, gib, 1)
	w.pasts["known"] = job.Past{History: queue.History{Size: 100 * mib, Duration: time.Minute, Cores: 1}}
	_, holder := w.submit(job.User{}, "known")
	first, suspended := w.submit(job.User{}, "known")
	second, _ := w.submit(job.User{}, "known")
	if said := strings.Join(w.last(first).Notices, ""); !strings.Contains(said, "likely to start in 1m") {
		t.Errorf("the first waiter hears %q", said)
	}
	w.post(WaiterSuspended{ID: suspended, Suspended: true})
	w.end(holder)
	if w.last(first).Event != protocol.EventWaiting || w.last(second).Event != protocol.EventAdmitted {
		t.Errorf("the suspended waiter heard %s, and the next %s", w.last(first).Event, w.last(second).Event)
	}
}

func TestOnlyWhoMayPauseTheQueuePassesThePause(t *testing.T) {
	for admin, want := range map[bool]protocol.Event{true: protocol.EventAdmitted, false: protocol.EventWaiting} {
		w := newWorld(t, gib, 1)
		w.post(SetPause{&session.Pause{By: "root"}})
		r := job.Record{Facts: job.Facts{Kind: protocol.Admitted, Resource: "build"}, Run: job.Run{Main: w.process(), First: true}}
		w.post(Submitted{Client: 1, Viewer: job.Viewer{Admin: admin}, Record: r})
		if w.last(1).Event != want {
			t.Errorf("admin is %t: %+v", admin, w.last(1))
		}
	}
}

func TestALeftoverThatIsReportedAgainGetsExactlyOneJob(t *testing.T) {
	w := newWorld(t, gib, 0)
	h := w.harness()
	shell := h.run()
	left := Found{Session: h.sessionOf(h.process).ID, Process: w.process(), Leftover: true, Child: session.Child{Variable: "CALL=" + h.call}}
	ofNoCall := Found{Session: left.Session, Process: w.process(), Leftover: true}
	w.post(left)
	w.end(shell) // before its tree could take the leftover in
	for _, found := range []Found{left, left, ofNoCall, ofNoCall} {
		w.post(found)
	}
	if len(w.memory) != 2 {
		t.Errorf("trees: %v", w.memory)
	}
}

func TestACheckThatEndsWhileItsTreeIsMadeIsNotSaidToRunOn(t *testing.T) {
	for over, want := range map[bool]int{false: 1, true: 0} {
		w := newWorld(t, 8*gib, 0)
		w.callsEndAtOnce = over
		h := w.harness()
		h.runCheck("tsc")
		if reply := h.last(h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: h.call, Exit: new(0)})); len(reply.Jobs) != want {
			t.Errorf("over is %v, and the model hears of %+v", over, reply.Jobs)
		}
	}
}
