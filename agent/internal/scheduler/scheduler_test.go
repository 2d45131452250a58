package scheduler

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
)

func TestJobsAreBoundedForEachAccount(t *testing.T) {
	for _, test := range []struct {
		name         string
		sidecar      bool
		flooder      func(i int) job.User
		full, spared job.User
	}{
		{"a user's many containers", false, func(i int) job.User { return job.User{UID: 7, Container: strconv.Itoa(i)} }, job.User{UID: 7, Container: "new"}, job.User{UID: 8}},
		{"a container's many users", true, func(i int) job.User { return job.User{UID: i, Container: "a"} }, job.User{UID: -1, Container: "a"}, job.User{UID: 7, Container: "b"}},
		{"a user beside containers", true, func(int) job.User { return job.User{UID: 7} }, job.User{UID: 7}, job.User{UID: 7, Container: "a"}},
	} {
		s := &Scheduler{options: Options{Sidecar: test.sidecar}, jobs: map[string]*liveJob{}}
		for i := range MaxLiveJobs {
			user := test.flooder(i)
			if i == MaxLiveJobs-1 && s.hasAllItsJobs(user) {
				t.Errorf("%s: refused before the bound", test.name)
			}
			s.jobs[strconv.Itoa(i)] = &liveJob{Record: job.Record{Facts: job.Facts{User: user}}}
		}
		if full, spared := s.hasAllItsJobs(test.full), s.hasAllItsJobs(test.spared); !full || spared {
			t.Errorf("%s: the flooder is refused: %t; a bystander is: %t", test.name, full, spared)
		}
	}
}

func TestWhoIsEndedWhenMemoryRunsOut(t *testing.T) {
	for _, test := range []struct {
		name             string
		steady, newcomer int64 // MiB, in a pool of 700
		available        int64 // before either, or 0 for plenty
		ended, says      string
	}{
		{"a hog beside a larger server", 400, 310, 0, "newcomer", "memory pool of 700MiB"},
		{"a leak that a small command tips over", 690, 20, 0, "steady", "the whole pool"},
		{"a hog on a machine that others have filled", 200, 220, 500, "newcomer", "machine was about to run out"},
		{"a small command on a machine that others have filled", 200, 20, 300, "", ""},
	} {
		w := newWorld(t, 700*mib, 0)
		h := w.harness()
		ids := map[string]string{"steady": h.run()}
		h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: h.call})
		w.memory[ids["steady"]] = test.steady * mib
		w.pass(time.Minute)
		if test.available > 0 {
			w.machine.Available = test.available * mib
		}
		ids["newcomer"] = w.harness().run()
		w.memory[ids["newcomer"]] = test.newcomer * mib
		w.pass(3 * time.Second)
		for name, id := range ids {
			if w.stopped[id] != (name == test.ended) || name == test.ended && !strings.Contains(w.explanation(id), test.says) {
				t.Errorf("%s: %s was ended: %t (%s)", test.name, name, w.stopped[id], w.explanation(id))
			}
		}
	}
}

func TestAPeerWithinItsLearnedSizeIsNotTheOneToGo(t *testing.T) {
	w := newWorld(t, 700*mib, 4)
	w.pasts["known"] = job.Past{History: queue.History{Size: 500 * mib}}
	_, known := w.submit(job.User{}, "known")
	_, unknown := w.submit(job.User{}, "unknown")
	w.memory[known], w.memory[unknown] = 480*mib, 230*mib
	w.pass(50 * time.Millisecond)
	if w.stopped[known] || !w.stopped[unknown] {
		t.Errorf("stopped %v, of which %s was within its size", w.stopped, known)
	}
}

func TestACommandKilledAloneGetsHalfTheCoresAndIsTold(t *testing.T) {
	w := newWorld(t, 700*mib, 0)
	for _, want := range []int{0, 4, 2, 1, 1} {
		client, id := w.submit(job.User{}, "hungry")
		reply := w.last(client)
		if told := strings.Contains(strings.Join(reply.Notices, " "), "of 8 cores"); reply.Job.Cores != want || told != (want > 0) {
			t.Fatalf("it got %d cores, want %d: %q", reply.Job.Cores, want, reply.Notices)
		}
		w.memory[id] = 701 * mib
		w.pass(50 * time.Millisecond)
		w.end(id)
	}
}

func TestACheckStartsOnTheCoreThatAnotherLeaves(t *testing.T) {
	for _, test := range []struct {
		name                string
		got, waits, outside float64 // cores, of two, for the check that runs on
		starts              bool
	}{
		{"beside one whose helper threads waited", 0.9, 3, 0, true},
		{"beside one that will take both", 1.3, 1, 0, false},
		{"beside one that other programs starve", 0.4, 0.6, 1.2, false},
	} {
		w := newMachine(t, Machine{Total: 16 * gib, Available: 12 * gib}, 2)
		_, leaves := w.submit(job.User{}, "leaves")
		_, stays := w.submit(job.User{}, "stays")
		for age := time.Duration(0); age <= 5*time.Second; age += 100 * time.Millisecond {
			on := func(cores float64) time.Duration { return time.Duration(cores * float64(age)) }
			w.machine.CPUBusy = on(2)
			w.post(Sampled{Machine: w.machine, Jobs: []Sample{
				{ID: leaves, Usage: cgroup.Usage{CPU: on(2 - test.got - test.outside), CPUWait: on(1)}},
				{ID: stays, Usage: cgroup.Usage{CPU: on(test.got), CPUWait: on(test.waits)}},
			}})
			w.clock = w.clock.Add(100 * time.Millisecond)
		}
		_, next := w.submit(job.User{}, "next")
		_, early := w.memory[next]
		w.end(leaves)
		if _, starts := w.memory[next]; early || starts != test.starts {
			t.Errorf("%s: it started before the other's end: %t, and after it: %t", test.name, early, starts)
		}
	}
}

func TestAJobThatCannotBeKilledLosesItsSlotAndSaysSo(t *testing.T) {
	w := newWorld(t, 700*mib, 1)
	wrapper, stuck := w.submit(job.User{}, "stuck")
	next, _ := w.submit(job.User{}, "next")
	const canceller = 999
	w.post(Watch{Client: canceller, ID: stuck, CancelBy: "someone"})
	w.pass(5 * time.Second)
	if w.last(next).Event != protocol.EventWaiting {
		t.Fatalf("the slot was given away within the grace: %+v", w.last(next))
	}
	w.pass(killPatience + time.Second)
	if refusal := w.last(canceller).Error; refusal == nil || !strings.Contains(refusal.Message, "cannot be killed") {
		t.Errorf("job cancel got %+v", w.last(canceller))
	}
	if w.last(next).Event != protocol.EventAdmitted || w.last(wrapper).Event != protocol.EventReturn || w.stored[stuck].Life.State != protocol.CancelRequested {
		t.Errorf("the waiter heard %+v, and the wrapper %+v", w.last(next), w.last(wrapper))
	}
	w.end(stuck)
	if r := w.stored[stuck]; r.Life.Outcome() != protocol.Cancelled {
		t.Errorf("%+v", r.Life)
	}
}

// Whatever harnesses do, the capacity holds, every hook is answered, and nothing is left in the end.
func TestNoSequenceOfHooksLeaksASlot(t *testing.T) {
	for seed := range uint64(150) {
		random, w := rand.New(rand.NewPCG(seed, 1)), newWorld(t, 1<<30, 2)
		harnesses := []*harness{w.harness(), w.harness(), w.harness()}
		var hooks []Client
		for range 120 {
			i := random.IntN(len(harnesses))
			h, running := harnesses[i], slices.Sorted(maps.Keys(w.memory))
			switch action := random.IntN(12); {
			case action < 3:
				hooks = append(hooks, h.begin(protocol.Command{Resource: "build", Heavy: action > 0, Background: random.IntN(4) == 0, Wait: 20 * time.Second}))
			case action < 6 && h.sessionOf(h.process).Call(h.call) != nil:
				h.startShell()
			case action == 6:
				h.hook(protocol.HookEvent{Moment: []protocol.Moment{protocol.AfterCall, protocol.Stop}[random.IntN(2)], Call: h.call})
			case action == 7 && len(running) > 0:
				w.end(running[random.IntN(len(running))])
			case action == 8 && len(running) > 0:
				w.post(ProgramStarted{ID: running[random.IntN(len(running))], Program: w.process()})
			case action == 9 && len(hooks) > 0:
				w.post(Disconnected{hooks[0]})
				hooks = hooks[1:]
			case action == 10 && random.IntN(4) == 0:
				w.post(HarnessEnded{h.process})
				harnesses[i] = w.harness()
			default:
				w.pass(time.Duration(random.IntN(2000)) * time.Millisecond)
			}
			if holders := w.queue.Holders("build"); len(holders) > 2 {
				t.Fatalf("seed %d: %d hold 2 slots", seed, len(holders))
			}
			for id, frozen := range w.frozen {
				if j := w.jobs[id]; frozen && (j == nil || !j.waits()) {
					t.Fatalf("seed %d: job %s is frozen, and waits for nothing", seed, id)
				}
			}
		}
		for range 30 {
			for _, id := range slices.Sorted(maps.Keys(w.memory)) {
				w.end(id)
			}
			w.pass(time.Second)
		}
		for _, hook := range hooks {
			if len(w.replies[hook]) == 0 || w.last(hook).Event == protocol.EventWaiting {
				t.Fatalf("seed %d: a hook still waits: %+v", seed, w.last(hook))
			}
		}
		if len(w.jobs) > 0 || len(w.queue.Resources()) > 0 || len(w.queue.Holders("build")) > 0 {
			t.Fatalf("seed %d: left %+v", seed, w.Jobs(job.Viewer{Admin: true}, ""))
		}
		for id, r := range w.stored {
			if r.Life.State != protocol.Completed {
				t.Fatalf("seed %d: the store still has job %s as %s", seed, id, r.Life.State)
			}
		}
	}
}

func TestAHogIsStillTheOneToGoOnItsRetry(t *testing.T) {
	w := newWorld(t, 8*gib, 0)
	h := w.harness()
	server := h.run()
	h.hook(protocol.HookEvent{Moment: protocol.AfterCall, Call: h.call})
	w.memory[server] = 1200 * mib
	w.pass(3 * time.Second)
	for try := range 3 {
		_, hog := w.submit(job.User{UID: 5}, "hog")
		w.work(10*time.Second, server)
		if _, runs := w.memory[hog]; !runs {
			t.Fatalf("try %d did not start: %+v", try, w.jobs[hog].View())
		}
		for ; !w.stopped[hog] && !w.stopped[server]; w.pass(50 * time.Millisecond) {
			w.memory[hog] += 50 * mib
		}
		w.end(hog)
		if w.stopped[server] {
			t.Fatalf("try %d ended the server", try)
		}
	}
}

func TestOfTwoJobsPastTheirSizesTheOneFurtherPastGoes(t *testing.T) {
	w := newWorld(t, 96*mib, 2)
	w.pasts["k"] = job.Past{History: queue.History{Size: mib}}
	_, large := w.submit(job.User{}, "k")
	_, small := w.submit(job.User{}, "k")
	w.memory[large] = 72 * mib
	w.pass(5 * time.Second)
	w.memory[small] = 28 * mib
	w.pass(50 * time.Millisecond)
	if !w.stopped[large] || w.stopped[small] {
		t.Errorf("stopped %v, want only %s", w.stopped, large)
	}
}
