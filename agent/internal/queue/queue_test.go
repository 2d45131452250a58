package queue

import (
	"strings"
	"testing"
	"time"
)

const (
	mib = 1 << 20
	gib = 1 << 30
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// A scene drives a queue by hand, a millisecond for each step.
type scene struct {
	*Queue
	t     *testing.T
	clock time.Time
	room  Room
}

func newScene(t *testing.T, cores, capacity int) *scene {
	limits := Limits{Cores: cores, Capacity: map[string]int{"build": capacity}}
	return &scene{Queue: New(limits), t: t, clock: epoch}
}

func (s *scene) add(t Ticket, ids string) {
	if t.Resource == "" {
		t.Resource = "build"
	}
	if t.Since.IsZero() {
		t.Since = s.clock
	}
	for _, t.ID = range strings.Fields(ids) {
		s.Add(t)
	}
}

func admitAll(q *Queue, now time.Time, room Room) (started []string) {
	for ids := q.Admit(now, room); len(ids) > 0; ids = q.Admit(now, room) {
		started = append(started, ids...)
	}
	return started
}

func (s *scene) starts(want string) {
	s.t.Helper()
	s.clock = s.clock.Add(time.Millisecond)
	if got := strings.Join(admitAll(s.Queue, s.clock, s.room), " "); got != want {
		s.t.Fatalf("started %q, want %q; waiting: %v", got, want, s.Waiters("build"))
	}
}

func (s *scene) waits(id, want string) {
	s.t.Helper()
	for _, w := range s.Waiters(s.jobs[id].Resource) {
		if w.ID == id && w.Reason == want {
			return
		}
	}
	s.t.Fatalf("%s should wait with %q; waiting: %v", id, want, s.Waiters(s.jobs[id].Resource))
}

// drains checks the order in which jobs follow a holder at capacity 1.
func (s *scene) drains(holder, want string) {
	s.t.Helper()
	var listed []string
	for _, w := range s.Waiters("build") {
		listed = append(listed, w.ID)
	}
	if got := strings.Join(listed, " "); got != want {
		s.t.Errorf("waiters are listed as %q, want %q", got, want)
	}
	for _, next := range strings.Fields(want) {
		s.Remove(holder)
		s.starts(next)
		holder = next
	}
}

func TestConfiguredCapacityIsUsedInArrivalOrder(t *testing.T) {
	s := newScene(t, 2, 4)
	s.room.Outside = 2
	s.add(Ticket{}, "a b c d e f")
	s.starts("a b c d")
	s.waits("e", "no free slot (4 of 4 taken)")
	s.Remove("c")
	s.starts("e")
}

func TestAWaiterWithoutMemoryIsPassedUntilItIsOverdue(t *testing.T) {
	for name, wearOut := range map[string]func(*scene){
		"time": func(s *scene) { s.clock = s.clock.Add(patience) },
		"passes": func(s *scene) {
			for range patiencePasses - 1 {
				s.add(Ticket{}, "small")
				s.starts("small")
				s.Remove("small")
			}
		},
	} {
		s := newScene(t, 8, 0)
		s.room.NoMemory = map[string]string{"large": "no memory"}
		s.add(Ticket{}, "large small")
		s.starts("small")
		s.waits("large", "no memory")
		s.Remove("small")
		before := s.Candidates(s.clock)
		wearOut(s)
		if after := s.Candidates(s.clock); before[0].Overdue || !after[0].Overdue {
			t.Errorf("%s: %v, and then %v", name, before, after)
		}
	}
}

func TestOwnersTakeTurns(t *testing.T) {
	s := newScene(t, 4, 1)
	s.add(Ticket{Owner: "flood"}, "f1 f2 f3 f4")
	s.starts("f1")
	s.add(Ticket{Owner: "ann"}, "a1 a2")
	s.add(Ticket{Owner: "bob"}, "b1")
	s.drains("f1", "f2 a1 b1 f3 a2 f4")
}

func TestRetryKeepsItsPlaceAndUrgentGoesFirst(t *testing.T) {
	s := newScene(t, 4, 1)
	s.add(Ticket{}, "holder")
	s.starts("holder")
	s.add(Ticket{}, "a b")
	s.add(Ticket{Since: epoch}, "retry")
	s.add(Ticket{Urgent: true}, "commit")
	s.drains("holder", "commit retry a b")
}

func TestGroupSharesOneSlot(t *testing.T) {
	s := newScene(t, 4, 1)
	s.add(Ticket{}, "holder")
	s.add(Ticket{Group: "pipe"}, "left")
	s.add(Ticket{}, "other")
	s.add(Ticket{Group: "pipe"}, "middle")
	s.starts("holder")
	s.Remove("holder")
	s.starts("left middle")
	s.add(Ticket{Group: "pipe"}, "right gone")
	s.Remove("gone")
	s.starts("right")
	s.Remove("left")
	s.Remove("right")
	s.starts("")
	s.Remove("middle")
	s.starts("other")
}

func TestRecoveredHoldersKeepTheirSlots(t *testing.T) {
	s := newScene(t, 4, 1)
	s.add(Ticket{}, "waiter")
	s.add(Ticket{Group: "pipe"}, "right")
	s.Hold("right", epoch)
	s.add(Ticket{}, "extra")
	s.Hold("extra", epoch)
	s.add(Ticket{Group: "pipe"}, "left")
	s.starts("left")
	s.Remove("extra")
	s.starts("")
	s.SetLimits(Limits{Capacity: map[string]int{"build": 2}})
	s.starts("waiter")
}

func TestAPersonGoesFirstAndPastAPause(t *testing.T) {
	s := newScene(t, 4, 1)
	s.Pause("paused until 14:00")
	s.add(Ticket{}, "a b c")
	s.add(Ticket{Urgent: true}, "commit")
	s.starts("")
	s.waits("commit", "paused until 14:00")
	s.add(Ticket{First: true}, "mine also-mine")
	s.starts("mine")
	s.Resume()
	if !s.MoveToFront("b") || !s.MoveToFront("c") || s.MoveToFront("mine") {
		t.Error("only a waiter can be moved")
	}
	s.drains("mine", "also-mine c b commit a")
}

func TestASuspendedWaiterIsPassedOverAndKeepsItsPlace(t *testing.T) {
	s := newScene(t, 8, 1)
	s.add(Ticket{}, "stopped a b")
	s.Suspend("stopped", true)
	s.starts("a")
	s.waits("stopped", "it is suspended")
	s.Suspend("stopped", false)
	s.drains("a", "stopped b")
}

func TestAForcedWaiterStartsWithItsGroupWhateverIsFree(t *testing.T) {
	s := newScene(t, 8, 1)
	s.add(Ticket{}, "holder other")
	s.starts("holder")
	s.Pause("")
	s.add(Ticket{Group: "pipe"}, "left right")
	s.Force("right", s.clock)
	s.starts("left right")
}

func TestWaitersAreToldWhenTheyStart(t *testing.T) {
	s := newScene(t, 4, 1)
	s.add(Ticket{Estimate: Estimate{Duration: time.Minute}}, "holder a")
	s.add(Ticket{}, "b c")
	s.starts("holder")
	for i, want := range []time.Time{s.clock.Add(time.Minute), s.clock.Add(2 * time.Minute), {}} {
		if got := s.Waiters("build")[i]; !got.Start.Equal(want) {
			t.Errorf("got %+v, want the start %v", got, want)
		}
	}
}
