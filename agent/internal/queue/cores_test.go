package queue

import (
	"fmt"
	"testing"
	"time"
)

func TestJobsAreAdmittedByTheCoresTheyUse(t *testing.T) {
	s := newScene(t, 8, 0)
	s.add(Ticket{Estimate: Estimate{Cores: 8}}, "wide next")
	s.starts("wide")
	s.Observe("wide", 8, false)
	s.starts("")
	s.waits("next", "no free slot: the cores are busy")
	s.add(Ticket{First: true}, "mine")
	s.starts("mine")
	s.Observe("wide", 1, false)
	s.starts("next")

	fixed := newScene(t, 8, 2)
	fixed.add(Ticket{Estimate: Estimate{Cores: 8}}, "a b")
	fixed.starts("a b")
}

func TestAnIdleHolderBlocksNobodyUnlessTheCapacityIsFixed(t *testing.T) {
	for capacity, want := range []string{"build", ""} {
		s := newScene(t, 1, capacity)
		s.add(Ticket{}, "watcher build")
		s.starts("watcher")
		s.Observe("watcher", 1, true)
		s.starts(want)
	}
}

func TestOtherProgramsTakeCoresButNeverTheLast(t *testing.T) {
	for outside, want := range map[float64]string{0: "a b c d", 2: "a b", 4: "a", 64: "a"} {
		s := newScene(t, 4, 0)
		s.room.Outside = outside
		s.add(Ticket{Estimate: Estimate{Cores: 1}}, "a b c d e")
		s.starts(want)
	}
}

func TestAShortJobDoesNotWaitForAMuchLongerOne(t *testing.T) {
	s := newScene(t, 4, 0)
	s.add(Ticket{Estimate: Estimate{Cores: 4, Duration: 10 * time.Minute}}, "build another")
	s.starts("build")
	s.add(Ticket{Estimate: Estimate{Cores: 4, Duration: 3 * time.Second}}, "lint lint2")
	s.starts("lint")
	s.Remove("build")
	s.starts("")
}

func TestShortJobsGoFirstButStarveNobody(t *testing.T) {
	for capacity, want := range []int{patiencePasses + 2*passesPerOwner, 0} {
		s := newScene(t, 4, capacity)
		short := Ticket{Owner: "quick", Estimate: Estimate{Cores: 4, Duration: time.Second}}
		s.add(short, "0")
		s.starts("0")
		s.add(Ticket{Owner: "slow", Estimate: Estimate{Cores: 4, Duration: time.Hour}}, "long")
		passed := 0
		for last := "0"; passed < 100; passed++ {
			s.add(short, fmt.Sprint(passed+1))
			s.Remove(last)
			last = s.Admit(s.clock, Room{})[0]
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
	s := newScene(t, 16, 0)
	s.add(Ticket{Estimate: Estimate{Cores: 16, Duration: time.Minute}}, "wide another")
	s.starts("wide")
	s.add(Ticket{Estimate: Estimate{Cores: 1, Duration: time.Minute}}, "narrow")
	s.starts("narrow")
}

func TestANewCommandGoesBeforeASecondRunOfOneThatIsStillUnknown(t *testing.T) {
	s := newScene(t, 2, 0)
	s.add(Ticket{Owner: "ann", Command: "test"}, "first")
	s.add(Ticket{Owner: "bob", Command: "test"}, "again")
	s.add(Ticket{Owner: "cat", Command: "lint"}, "new")
	s.starts("first new")
}

func TestShortJobsPassForLittleMoreThanOneRound(t *testing.T) {
	for waited, want := range map[time.Duration]string{15 * time.Second: "short", 25 * time.Second: "long"} {
		s := newScene(t, 4, 0)
		s.add(Ticket{Owner: "ann", Estimate: Estimate{Cores: 4, Duration: time.Second}}, "holder")
		s.starts("holder")
		s.add(Ticket{Owner: "bob", Estimate: Estimate{Cores: 4, Duration: 10 * time.Second}}, "long")
		s.clock = s.clock.Add(waited)
		s.add(Ticket{Owner: "cat", Estimate: Estimate{Cores: 4, Duration: 5 * time.Second}}, "short")
		s.Remove("holder")
		s.starts(want)
	}
}
