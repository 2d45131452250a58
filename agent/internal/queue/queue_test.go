package queue

import (
	"fmt"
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
	t       *testing.T
	clock   time.Time
	reading Machine
	cpu     map[string]time.Duration
}

func newScene(t *testing.T, pool int64, cores, capacity int) *scene {
	limits := Limits{Pool: pool, Cores: cores, Capacity: map[string]int{"build": capacity}}
	return &scene{Queue: New(limits), t: t, clock: epoch, cpu: map[string]time.Duration{}}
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

func (s *scene) starts(want string) {
	s.t.Helper()
	s.clock = s.clock.Add(time.Millisecond)
	if got := strings.Join(s.Admit(s.clock, s.reading), " "); got != want {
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

// works lets the holders use so many cores each, for some seconds.
func (s *scene) works(seconds int, cores map[string]float64) {
	for range seconds {
		s.clock = s.clock.Add(time.Second)
		for id, n := range cores {
			s.cpu[id] += time.Duration(n * float64(time.Second))
			s.ObserveCPU(id, s.cpu[id], s.clock)
		}
	}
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
	for _, pool := range []int64{256 * mib, 3 * gib, 200 * gib} {
		s := newScene(t, pool, 2, 4)
		s.reading = Machine{Available: gib, Outside: 5 * mib}
		s.add(Ticket{Limit: pool}, "a b c d e f")
		s.starts("a b c d")
		s.waits("e", "no free slot (4 of 4 taken)")
		s.Observe("a", 10*mib, s.clock)
		s.Remove("c")
		s.starts("e")
	}
}

func TestDefaultCapacity(t *testing.T) {
	for _, c := range []struct {
		pool        int64
		cores, want int
	}{{0, 0, 1}, {gib, 8, 1}, {8*gib - 1, 8, 1}, {12 * gib, 8, 3}, {100 * gib, 8, 8}} {
		if got := newScene(t, c.pool, c.cores, 0).Capacity("build"); got != c.want {
			t.Errorf("pool %d, %d cores: capacity %d, want %d", c.pool, c.cores, got, c.want)
		}
	}
}

func TestKnownSizesRaiseCapacityToTheCores(t *testing.T) {
	s := newScene(t, 8*gib, 4, 0)
	s.add(Ticket{}, "a b c d e")
	s.starts("a b")
	s.waits("c", "no free slot for a first run (2 of 2 taken)")
	for _, id := range strings.Fields("a b c d e") {
		s.Relearn(id, History{Size: gib})
	}
	s.starts("c d")
	if got := s.Capacity("build"); got != 4 {
		t.Errorf("capacity %d, want 4", got)
	}
}

func TestGuessDoesNotShutOutAnotherResource(t *testing.T) {
	s := newScene(t, 3*gib, 4, 0)
	s.add(Ticket{}, "a")
	s.starts("a")
	s.Observe("a", 100*mib, s.clock)
	s.add(Ticket{Resource: "test"}, "b")
	s.add(Ticket{Resource: "lint", Size: 2 * gib}, "c")
	s.starts("b c")
	s.Observe("a", 2*gib, s.clock)
	s.add(Ticket{Resource: "lint", Size: 100 * mib}, "d")
	s.starts("")
	s.waits("d", "no memory in the pool for 100MiB")
}

func TestGuessGivesWayToWhatIsSeen(t *testing.T) {
	s := newScene(t, 4*gib, 4, 0)
	s.add(Ticket{}, "new")
	s.add(Ticket{Size: gib}, "known")
	s.starts("new")
	s.Observe("new", 400*mib, s.clock)
	s.starts("")
	s.Observe("new", 400*mib, s.clock.Add(guessHalfLife))
	s.starts("known")
	s.Observe("new", 400*mib, s.clock.Add(time.Hour))
	if got := s.Expected("new"); got != 500*mib {
		t.Errorf("a steady job counts for %d, want a quarter above its peak", got)
	}
	s.Observe("new", 800*mib, s.clock.Add(2*time.Hour))
	if got := s.Expected("new"); got != 4*gib {
		t.Errorf("a job that grows again counts for %d, want the whole guess", got)
	}
}

func TestJobAloneAlwaysRuns(t *testing.T) {
	s := newScene(t, gib, 4, 0)
	s.reading = Machine{Available: 1, Pressure: 90, Outside: 2 * gib}
	s.add(Ticket{Size: 64 * gib}, "a b")
	s.starts("a")
}

func TestMachineHoldsAdmissionBack(t *testing.T) {
	for reading, reason := range map[Machine]string{
		{Available: 3 * gib, Pressure: 25}:     "the machine is under memory pressure",
		{Available: gib + gib/2}:               "no memory on the machine for 1GiB",
		{Available: 9 * gib, Outside: 7 * gib}: "no memory in the pool for 1GiB",
	} {
		s := newScene(t, 8*gib, 4, 0)
		s.reading = reading
		s.add(Ticket{Size: gib}, "a b")
		s.starts("a")
		s.waits("b", reason)
		s.reading = Machine{Available: 9 * gib, Pressure: 25} // one job churns its own page cache
		s.starts("b")
	}
}

func TestSmallJobsPassUntilPatienceRunsOut(t *testing.T) {
	for name, wearOut := range map[string]func(*scene){
		"time": func(s *scene) { s.clock = s.clock.Add(patience) },
		"passes": func(s *scene) {
			for range patiencePasses - 1 {
				s.add(Ticket{Size: 2 * gib}, "small")
				s.starts("small")
				s.Remove("small")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, 10*gib, 8, 0)
			s.add(Ticket{Size: 5 * gib}, "holder")
			s.add(Ticket{Size: 9 * gib}, "large")
			s.add(Ticket{Size: 2 * gib}, "small")
			s.starts("holder small")
			s.Remove("small")
			wearOut(s)
			s.add(Ticket{Size: 2 * gib, Resource: "test"}, "late")
			s.add(Ticket{Size: 100 * mib}, "harmless")
			s.starts("harmless")
			s.waits("late", "memory is kept for a job that is ahead")
			s.Remove("holder")
			s.starts("large")
		})
	}
}

func TestOwnersTakeTurns(t *testing.T) {
	s := newScene(t, 8*gib, 4, 1)
	s.add(Ticket{Owner: "flood"}, "f1 f2 f3 f4")
	s.starts("f1")
	s.add(Ticket{Owner: "ann"}, "a1 a2")
	s.add(Ticket{Owner: "bob"}, "b1")
	s.drains("f1", "f2 a1 b1 f3 a2 f4")
}

func TestRetryKeepsItsPlaceAndUrgentGoesFirst(t *testing.T) {
	s := newScene(t, 8*gib, 4, 1)
	s.add(Ticket{}, "holder")
	s.starts("holder")
	s.add(Ticket{}, "a b")
	s.add(Ticket{Since: epoch}, "retry")
	s.add(Ticket{Urgent: true}, "commit")
	s.drains("holder", "commit retry a b")
}

func TestUrgentWaiterIsNotPassedForMemory(t *testing.T) {
	s := newScene(t, 10*gib, 8, 0)
	s.add(Ticket{Size: 5 * gib}, "holder")
	s.starts("holder")
	s.add(Ticket{Size: 2 * gib}, "small")
	s.add(Ticket{Size: 9 * gib, Urgent: true}, "commit")
	s.starts("")
	s.Remove("holder")
	s.starts("commit")
}

func TestGroupSharesOneSlot(t *testing.T) {
	s := newScene(t, 8*gib, 4, 1)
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
	s := newScene(t, 8*gib, 4, 1)
	s.add(Ticket{}, "waiter")
	s.add(Ticket{Group: "pipe"}, "right")
	s.Hold(Ticket{ID: "left", Resource: "build", Group: "pipe"}, epoch)
	s.Hold(Ticket{ID: "extra", Resource: "build"}, epoch)
	s.starts("right")
	s.Remove("extra")
	s.starts("")
	s.SetLimits(Limits{Pool: 8 * gib, Capacity: map[string]int{"build": 2}})
	s.starts("waiter")
}

func TestAPersonGoesFirstAndPastAPause(t *testing.T) {
	s := newScene(t, 8*gib, 4, 1)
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
	s := newScene(t, 10*gib, 8, 2)
	s.add(Ticket{Size: 5 * gib}, "holder")
	s.add(Ticket{Size: 9 * gib}, "large")
	s.starts("holder")
	s.clock = s.clock.Add(patience)
	s.add(Ticket{Size: 2 * gib}, "a b")
	s.starts("")
	s.Suspend("large", true)
	s.starts("a")
	s.waits("large", "it is suspended")
	s.Suspend("large", false)
	s.Remove("holder")
	s.Remove("a")
	s.starts("large")
}

func TestAPausedWaitersMemoryCountsOnce(t *testing.T) {
	s := newScene(t, 4*gib, 8, 0)
	s.add(Ticket{Size: 2 * gib}, "holder")
	s.starts("holder")
	s.add(Ticket{Size: gib + gib/2}, "fresh")
	s.add(Ticket{Size: 2 * gib, Using: gib}, "paused")
	s.starts("paused")
}

func TestWaitersAreToldWhenTheyStart(t *testing.T) {
	s := newScene(t, 8*gib, 4, 1)
	s.add(Ticket{Duration: time.Minute}, "holder a")
	s.add(Ticket{}, "b c")
	s.starts("holder")
	for i, want := range []time.Time{s.clock.Add(time.Minute), s.clock.Add(2 * time.Minute), {}} {
		if got := s.Waiters("build")[i]; !got.Start.Equal(want) {
			t.Errorf("got %+v, want the start %v", got, want)
		}
	}
}

// BenchmarkCrowded is one job's way through a queue of 1,000 that wait for
// memory, which makes Admit weigh each of them.
func BenchmarkCrowded(b *testing.B) {
	q := New(Limits{Pool: 10 * gib, Cores: 64})
	for i := range 1001 {
		q.Add(Ticket{ID: fmt.Sprint(i), Resource: "build", Owner: fmt.Sprint(i % 200), Size: 6 * gib, Since: epoch})
	}
	b.Run("admit", func(b *testing.B) {
		for b.Loop() {
			q.Add(Ticket{ID: "small", Resource: "build", Size: gib, Since: epoch})
			q.Admit(epoch, Machine{})
			q.Remove("small")
		}
	})
	b.Run("waiters", func(b *testing.B) {
		for b.Loop() {
			q.Waiters("build")
		}
	})
}
