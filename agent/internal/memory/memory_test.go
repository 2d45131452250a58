package memory

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const mib = 1 << 20

var epoch = time.Unix(1e9, 0)

// on is a machine of so many MiB, on which the jobs and 200 MiB of other programs run.
func on(total, swap int64, jobs ...Job) Snapshot {
	s := Snapshot{Total: total * mib, Available: (total - 200) * mib, Reserve: Reserve(total * mib), Swap: swap * mib, StuckFor: time.Hour}
	for i, j := range jobs {
		j.ID = fmt.Sprint(i)
		j.Since = epoch.Add(time.Duration(i) * time.Second)
		j.Resident, j.Learned, j.Growth = j.Resident*mib, j.Learned*mib, j.Growth*mib
		j.Lease, j.WasFrozen = j.Resident, j.State == Frozen
		if j.Flat > 0 {
			j.Lease *= 2
		}
		s.Available -= j.Resident
		s.Jobs = append(s.Jobs, j)
	}
	return s
}

func growing(size int64) Job { return Job{Resident: size, Growth: size} }

func steady(size int64, role Role) Job { return Job{Resident: size, Role: role, Flat: time.Minute} }

func frozen(size int64) Job { return Job{Resident: size, Growth: size, State: Frozen} }

func actions(p Plan) (all []Action) {
	for _, order := range p.Orders {
		all = append(all, order.Action)
	}
	return all
}

func TestPlans(t *testing.T) {
	for name, c := range map[string]struct {
		snapshot Snapshot
		want     []Action
	}{
		"a lone job may have all but the reserve": {on(2048, 0, growing(1700)), []Action{Run}},
		"a lone job past that is ended":           {on(2048, 0, growing(1790)), []Action{End}},
		"with swap it goes on":                    {on(2048, 4000, growing(1790)), []Action{Run}},
		"small jobs are left alone":               {on(1024, 0, growing(60), growing(60), growing(60)), []Action{Run, Run, Run}},
		"the nearest to its claim goes on":        {on(4096, 0, growing(1000), growing(1300), growing(900)), []Action{Freeze, Run, Freeze}},
		"with swap nobody is frozen early":        {on(4096, 8000, growing(1000), growing(1300), growing(900)), []Action{Run, Run, Run}},
		"once memory is full one goes on, and no more are paged out than it needs": {
			on(4096, 8000, growing(1300), growing(1250), growing(1200)), []Action{Run, Freeze, PageOut}},
		"a second takes the room of frozen jobs if it would fit": {
			on(4096, 8000, steady(1400, Ordinary), frozen(1200), frozen(1150)), []Action{Run, Run, PageOut}},
		"but not if it would push out the first": {
			on(4096, 8000, steady(2200, Ordinary), frozen(800), frozen(750)), []Action{Run, Freeze, Freeze}},
		"what is larger than the machine waits for its peers": {
			on(4096, 8000, Job{Resident: 3000, Swapped: 1000 * mib, Growth: 3000}, steady(800, Ordinary)), []Action{PageOut, Run}},
		"a job that is mostly small starts beside another": {
			on(4096, 0, steady(2500, Ordinary), Job{State: Waiting, Learned: 2500, Usual: 30}), []Action{Run, Run}},
		"a holder of a lock is not frozen": {
			on(4096, 0, Job{Resident: 1000, Growth: 1000, Role: Pinned}, growing(1300), growing(900)), []Action{Run, Run, Freeze}},
		"a hog goes before a larger server":      {on(2048, 0, steady(1000, Lasting), frozen(790)), []Action{Run, End}},
		"an idle build daemon goes before a hog": {on(2048, 0, steady(300, Disposable), frozen(1490)), []Action{End, Freeze}},
		"a job past its size goes before one within it": {
			on(2048, 0, Job{Resident: 1000, Growth: 1000, Learned: 1200, State: Frozen}, Job{Resident: 820, Growth: 100, Learned: 200, State: Frozen}), []Action{Freeze, End}},
		"a job waits for a peer that works": {on(2048, 0, steady(1000, Ordinary), frozen(790)), []Action{Run, Freeze}},
		"a waiter waits for memory that will be freed": {
			on(4096, 0, steady(2500, Ordinary), Job{State: Waiting, Learned: 2500}), []Action{Run, Wait}},
		"a first run starts while memory is really free": {on(24000, 0, growing(900), growing(900), Job{State: Waiting}), []Action{Run, Run, Run}},
		"a waiter does not wait for a server":            {on(4096, 0, steady(2500, Lasting), Job{State: Waiting, Learned: 2500}), []Action{Run, Run}},
		"nor for a watcher":                              {on(4096, 0, steady(2500, Idle), Job{State: Waiting, Learned: 2500}), []Action{Run, Run}},
		"memory is kept for an overdue waiter": {
			on(10240, 0, steady(5000, Ordinary), Job{State: Waiting, Learned: 9600, Overdue: true}, Job{State: Waiting, Learned: 4000}, Job{State: Waiting, Learned: 100}),
			[]Action{Run, Wait, GiveWay, Run}},
	} {
		if got := actions(Decide(c.snapshot)); !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestAJobThatStallsBelowItsLeaseAsksAllTheSame(t *testing.T) {
	for stalls, want := range map[bool]Action{false: Run, true: Freeze} {
		s := on(4096, 0, growing(1000), growing(1300), growing(900))
		s.Jobs[0].Lease += 50 * mib
		s.Jobs[0].Stalls = stalls
		if got := Decide(s).Orders[0].Action; got != want {
			t.Errorf("with stalls %v: %v, want %v", stalls, got, want)
		}
	}
}

func TestRunningJobsSwapOnlyWhenNothingElseCan(t *testing.T) {
	for name, c := range map[string]struct {
		snapshot Snapshot
		want     []bool
	}{
		"memory is free":            {on(4096, 8000, growing(1000), steady(1000, Lasting)), []bool{true, false}},
		"a frozen job can give way": {on(4096, 8000, growing(2000), frozen(1760)), []bool{true, false}},
		"memory is full":            {on(4096, 8000, growing(2760), steady(1000, Lasting)), []bool{false, false}},
	} {
		for i, order := range Decide(c.snapshot).Orders {
			if order.NoSwap != c.want[i] {
				t.Errorf("%s: job %d has %+v", name, i, order)
			}
		}
	}
}

func TestNobodyIsStoppedForWhatOtherProgramsTook(t *testing.T) {
	s := on(16384, 0, steady(5000, Lasting), steady(8000, Ordinary), growing(20))
	s.Available = s.Reserve * 3 / 4
	for range 10 {
		plan := Decide(s)
		if got := actions(plan); !slices.Equal(got, []Action{Run, Run, Run}) {
			t.Fatalf("%v for %+v", got, s.Jobs)
		}
		for i, order := range plan.Orders {
			s.Jobs[i].Lease = order.Lease
		}
		s.Jobs[0].Resident += 8 * mib
		s.Available -= 8 * mib
	}
}

// anySnapshot has sizes in whole MiB, as much as the machine holds.
func anySnapshot(seed uint64) Snapshot {
	random := rand.New(rand.NewPCG(seed, 0))
	maybe := func(n int64) int64 { return random.Int64N(2) * random.Int64N(n+1) * mib }
	total := 1024 + random.Int64N(4096)
	s := Snapshot{Total: total * mib, Reserve: 64 * mib, Swap: maybe(total), StuckFor: time.Duration(random.IntN(3)) * time.Minute, Thrashing: random.IntN(9) == 0}
	if random.IntN(4) == 0 {
		s.Pool = (256 + random.Int64N(total)) * mib
	}
	left := total
	for i := range 1 + random.IntN(8) {
		j := Job{
			ID: fmt.Sprint(i), State: State(random.IntN(7) % 4), Role: Role(max(random.IntN(12)-6, 0)), Since: epoch.Add(time.Duration(random.IntN(3))),
			Usual: random.IntN(101), WasFrozen: random.IntN(4) == 0,
			Learned: maybe(total), Flat: time.Duration(random.IntN(3)) * time.Minute, Work: time.Duration(random.IntN(3)), Overdue: random.IntN(2) == 0,
		}
		if j.State != Waiting {
			size := random.Int64N(left + 1)
			left -= size
			j.Resident, j.Swapped, j.Growth = size*mib, maybe(size), maybe(size)
			j.Lease = j.Resident + maybe(size)
		}
		s.Jobs = append(s.Jobs, j)
	}
	s.Available = random.Int64N(left+1) * mib
	return s
}

const snapshots = 20000

func TestScalingEverySizeChangesNoDecision(t *testing.T) {
	for seed := range uint64(snapshots) {
		s, large := anySnapshot(seed), anySnapshot(seed)
		sizes := []*int64{&large.Total, &large.Available, &large.Reserve, &large.Swap, &large.Pool}
		for i := range large.Jobs {
			j := &large.Jobs[i]
			sizes = append(sizes, &j.Resident, &j.Swapped, &j.Growth, &j.Learned, &j.Limit, &j.Lease)
		}
		for _, size := range sizes {
			*size *= 64
		}
		if got, want := actions(Decide(large)), actions(Decide(s)); !slices.Equal(got, want) {
			t.Fatalf("seed %d: %v at 64 times the size, and else %v", seed, got, want)
		}
	}
}

func TestTheOrderOfTheJobsChangesNoDecision(t *testing.T) {
	for seed := range uint64(snapshots) {
		s := anySnapshot(seed)
		s.Jobs = slices.DeleteFunc(s.Jobs, func(j Job) bool { return j.State == Waiting }) // theirs is the queue's
		want := Decide(s).Orders
		slices.Reverse(s.Jobs)
		got := Decide(s).Orders
		slices.Reverse(got)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: %v, and in reverse %v", seed, want, got)
		}
	}
}

// Where work is kept back for long, either other work runs or memory is being freed.
func TestSomeJobCanAlwaysGoOn(t *testing.T) {
	for seed := range uint64(snapshots) {
		s := anySnapshot(seed)
		s.StuckFor = longPatience
		var keptBack, goesOn bool
		ended := 0
		for i, action := range actions(Decide(s)) {
			j := s.Jobs[i]
			if action == End {
				ended++
			}
			keptBack = keptBack || action != Run
			goesOn = goesOn || action == End || j.State == Ending || action == Run && (j.Role < Idle || j.State == Waiting)
		}
		if keptBack && !goesOn || ended > 1 {
			t.Fatalf("seed %d: %v for %+v", seed, actions(Decide(s)), s)
		}
	}
}

func TestNoJobIsEndedWhileSwapIsLeft(t *testing.T) {
	for seed := range uint64(snapshots) {
		s := anySnapshot(seed)
		s.Swap, s.Pool, s.Thrashing = s.Swap+2*s.Reserve, 0, false
		if got := actions(Decide(s)); slices.Contains(got, End) {
			t.Fatalf("seed %d: %v for %+v", seed, got, s)
		}
	}
}
