package job

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/internal/protocol"
)

var successors = map[protocol.State][]protocol.State{
	protocol.Queued:          {protocol.Running, protocol.Completed},
	protocol.Running:         {protocol.Yielded, protocol.CancelRequested, protocol.Reaped},
	protocol.Yielded:         {protocol.CancelRequested, protocol.Reaped},
	protocol.CancelRequested: {protocol.Reaped},
	protocol.Reaped:          {protocol.Completed},
}

func randomEvent(random *rand.Rand, l *Life, now time.Time) {
	causes := []protocol.Outcome{protocol.OOM, protocol.Deadline, protocol.Budget, protocol.Cancelled, protocol.GaveUp}
	switch random.IntN(12) {
	case 0, 1, 2:
		l.Start(now)
	case 3:
		l.Yield(now, "detached")
	case 4:
		l.EndMain()
	case 5:
		l.Report(Exit{Code: random.IntN(3), Signal: 9 * random.IntN(2)})
	case 6:
		l.Abandon(now, "gone")
	case 7:
		l.Stop(now, Cause{Outcome: causes[random.IntN(len(causes))]})
	case 8:
		l.Reap(now, []*Cause{nil, nil, {Outcome: protocol.OOM}}[random.IntN(3)])
	default:
		l.Complete(now)
	}
}

// stored returns what the next daemon would read.
func stored(t *testing.T, l Life) (read Life) {
	text, err := json.Marshal(l)
	if err == nil {
		err = json.Unmarshal(text, &read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestAnyOrderOfEventsKeepsTheRules(t *testing.T) {
	outcomes := map[protocol.Outcome]bool{}
	for seed := range uint64(1000) {
		random, now := rand.New(rand.NewPCG(seed, 0)), time.Unix(0, 0).UTC()
		l, released := New(now, seed%5 != 0), false
		for range 30 {
			before := stored(t, l)
			now = now.Add(time.Second)
			randomEvent(random, &l, now)

			completed := l.State == protocol.Completed
			switch {
			case completed != (l.Outcome() != ""), !completed && l.ExitCode() != nil:
				t.Fatalf("seed %d: an outcome must come with completion and not before: %+v", seed, l)
			case before.State == protocol.Completed && !cmp.Equal(before, l):
				t.Fatalf("seed %d: a completed job changed: %s", seed, cmp.Diff(before, l))
			case before.Cause != nil && *before.Cause != *l.Cause, before.Exit != nil && *before.Exit != *l.Exit:
				t.Fatalf("seed %d: the first word did not stand: %+v", seed, l)
			case l.Outcome() == protocol.Lost && l.Reporter:
				t.Fatalf("seed %d: lost while its exit could still be reported: %+v", seed, l)
			case released && l.HoldsSlot():
				t.Fatalf("seed %d: a slot was taken back: %+v", seed, l)
			case l.Active() && !l.MainEnded && !l.HoldsSlot():
				t.Fatalf("seed %d: no slot while the main process lives: %+v", seed, l)
			}
			released = released || l.State != protocol.Queued && !l.HoldsSlot()
		}
		for i, next := range l.Transitions[1:] {
			if from := l.Transitions[i]; !slices.Contains(successors[from.State], next.State) || next.Time.Before(from.Time) {
				t.Fatalf("seed %d: went from %+v to %+v", seed, from, next)
			}
		}
		outcomes[l.Outcome()] = true

		// Whatever came before, an empty tree with no wrapper left completes.
		l.Abandon(now, "gone")
		l.Reap(now, nil)
		l.Complete(now)
		if l.State != protocol.Completed {
			t.Fatalf("seed %d: stuck: %+v", seed, l)
		}
	}
	delete(outcomes, "")
	if len(outcomes) != 8 {
		t.Errorf("the runs reached only %v", outcomes)
	}
}

func TestAStopOutranksTheExitThatItCauses(t *testing.T) {
	for outcome, want := range map[protocol.Outcome]int{protocol.OOM: 137, protocol.Deadline: 124, protocol.Budget: 124, protocol.Cancelled: 143} {
		var now time.Time
		l := New(now, true)
		l.Start(now)
		l.Stop(now, Cause{Outcome: outcome})
		l.Report(Exit{Code: 0})
		l.EndMain()
		if !l.HoldsSlot() {
			t.Errorf("%s: the slot was freed while the tree may still work", outcome)
		}
		l.Reap(now, nil)
		l.Complete(now)
		if l.Outcome() != outcome || *l.ExitCode() != want {
			t.Errorf("%s: got %s with %d", outcome, l.Outcome(), *l.ExitCode())
		}
	}
}
