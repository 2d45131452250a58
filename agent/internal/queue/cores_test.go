package queue

import (
	"fmt"
	"testing"
	"time"
)

func TestJobsAreAdmittedByTheCoresTheyUse(t *testing.T) {
	s := newScene(t, 64*gib, 8, 0)
	s.add(Ticket{Size: gib, Cores: 8}, "wide next")
	s.starts("wide")
	s.works(5, map[string]float64{"wide": 8})
	s.starts("")
	s.waits("next", "no free slot: the cores are busy")
	s.add(Ticket{Size: gib, First: true}, "mine")
	s.starts("mine")
	s.works(3, map[string]float64{"wide": 1, "mine": 1})
	s.starts("next")

	fixed := newScene(t, 64*gib, 8, 2)
	fixed.add(Ticket{Size: gib, Cores: 8}, "a b")
	fixed.starts("a b")
}

func TestAnIdleHolderBlocksNobodyUnlessTheCapacityIsFixed(t *testing.T) {
	for capacity, want := range []string{"build", ""} {
		s := newScene(t, 6*gib, 1, capacity)
		s.add(Ticket{Size: 5 * gib}, "watcher")
		s.add(Ticket{}, "build")
		s.starts("watcher")
		s.Observe("watcher", 2*gib, s.clock)
		s.works(5, map[string]float64{"watcher": 1})
		s.works(9, map[string]float64{"watcher": 0.01})
		s.starts("")
		s.works(1, map[string]float64{"watcher": 0.01})
		s.starts(want)
		s.works(1, map[string]float64{"watcher": 1})
		if s.Idle("watcher") {
			t.Error("a holder that works again is still idle")
		}
	}
}

func TestAPausedHolderIsNotIdle(t *testing.T) {
	s := newScene(t, 6*gib, 1, 0)
	s.add(Ticket{}, "frozen other")
	s.starts("frozen")
	s.Suspend("frozen", true)
	s.works(60, map[string]float64{"frozen": 0})
	s.Suspend("frozen", false)
	s.works(2, map[string]float64{"frozen": 0})
	s.starts("")
}

func TestNoMemoryIsKeptForAJobThatWaitsForAnIdleHolder(t *testing.T) {
	s := newScene(t, 6*gib, 4, 0)
	s.add(Ticket{Size: 2 * gib}, "watcher")
	s.add(Ticket{Size: 5 * gib}, "large")
	s.starts("watcher")
	s.Observe("watcher", 2*gib, s.clock)
	s.works(60, map[string]float64{"watcher": 0})
	s.add(Ticket{Size: 2 * gib}, "small")
	s.starts("small")
}

func TestAShortJobDoesNotWaitForAMuchLongerOne(t *testing.T) {
	s := newScene(t, 64*gib, 4, 0)
	s.add(Ticket{Size: gib, Cores: 4, Duration: 10 * time.Minute}, "build another")
	s.starts("build")
	s.add(Ticket{Size: gib, Cores: 4, Duration: 3 * time.Second}, "lint lint2")
	s.starts("lint")
	s.Remove("build")
	s.starts("")
}

func TestShortJobsGoFirstButStarveNobody(t *testing.T) {
	for capacity, want := range []int{patiencePasses + 2*passesPerOwner, 0} {
		s := newScene(t, 64*gib, 4, capacity)
		short := Ticket{Owner: "quick", Size: gib, Cores: 4, Duration: time.Second}
		s.add(short, "0")
		s.starts("0")
		s.add(Ticket{Owner: "slow", Size: gib, Cores: 4, Duration: time.Hour}, "long")
		passed := 0
		for last := "0"; passed < 100; passed++ {
			s.add(short, fmt.Sprint(passed+1))
			s.Remove(last)
			last = s.Admit(s.clock, Machine{})[0]
			if last == "long" {
				break
			}
		}
		if passed != want {
			t.Errorf("capacity %d: %d short jobs passed the long one, want %d", capacity, passed, want)
		}
	}
}

func TestANarrowJobDoesNotWaitForAWideOneOfItsLength(t *testing.T) {
	s := newScene(t, 64*gib, 16, 0)
	s.add(Ticket{Size: gib, Cores: 16, Duration: time.Minute}, "wide another")
	s.starts("wide")
	s.add(Ticket{Size: gib, Cores: 1, Duration: time.Minute}, "narrow")
	s.starts("narrow")
}

func TestANewCommandGoesBeforeASecondRunOfOneThatIsStillUnknown(t *testing.T) {
	s := newScene(t, 8*gib, 8, 0) // room for two first runs
	s.add(Ticket{Owner: "ann", Command: "test"}, "first")
	s.add(Ticket{Owner: "bob", Command: "test"}, "again")
	s.add(Ticket{Owner: "cat", Command: "lint"}, "new")
	s.starts("first new")
}

func TestShortJobsPassForLittleMoreThanOneRound(t *testing.T) {
	for waited, want := range map[time.Duration]string{15 * time.Second: "short", 25 * time.Second: "long"} {
		s := newScene(t, 64*gib, 4, 0)
		s.add(Ticket{Owner: "ann", Size: gib, Cores: 4, Duration: time.Second}, "holder")
		s.starts("holder")
		s.add(Ticket{Owner: "bob", Size: gib, Cores: 4, Duration: 10 * time.Second}, "long")
		s.clock = s.clock.Add(waited)
		s.add(Ticket{Owner: "cat", Size: gib, Cores: 4, Duration: 5 * time.Second}, "short")
		s.Remove("holder")
		s.starts(want)
	}
}
