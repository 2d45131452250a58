package queue

import (
	"testing"
	"time"
)

func TestLearn(t *testing.T) {
	for name, c := range map[string]struct {
		previous, peak int64
		killed         bool
		want           int64
	}{
		"first run has headroom":  {0, 1000 * mib, false, 1100 * mib},
		"rises at once":           {100 * mib, 1000 * mib, false, 1100 * mib},
		"falls slowly":            {1500 * mib, 1000 * mib, false, 1400 * mib},
		"unmeasured":              {gib, 0, false, gib},
		"unmeasured and killed":   {0, 0, true, 0},
		"tiny":                    {0, 1, false, smallestSize},
		"killed":                  {gib, gib, true, 2 * gib},
		"killed below its size":   {4 * gib, gib, true, 5*gib + 1},
		"killed too often to add": {1 << 62, 1 << 62, true, largestSize},
	} {
		if got := Learn(c.previous, c.peak, c.killed); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestOnlyARunThatDidItsWorkLowersAnEstimate(t *testing.T) {
	learned := History{}.After(Run{Peak: 400 * mib, Duration: time.Minute, CPU: 2 * time.Minute, Outcome: Succeeded})
	if learned.Size != 440*mib || learned.Duration != time.Minute || learned.Cores != 2 {
		t.Fatalf("the first run taught %+v", learned)
	}
	for name, c := range map[string]struct {
		from   History
		run    Run
		lowers bool
	}{
		"quick failure":         {learned, Run{10 * mib, time.Second, time.Second, 0, Failed, false, 0}, false},
		"slow failure":          {learned, Run{10 * mib, time.Minute, time.Minute, 0, Failed, false, 0}, false},
		"quick, status unknown": {learned, Run{10 * mib, time.Second, time.Second, 0, Unknown, false, 0}, false},
		"hung, status unknown":  {learned, Run{10 * mib, time.Minute, time.Second, 0, Unknown, false, 0}, false},
		"cached":                {learned, Run{10 * mib, time.Second, time.Second, 0, Succeeded, false, 0}, false},
		"interrupted":           {learned, Run{10 * mib, time.Minute, time.Minute, 0, Interrupted, false, 0}, false},
		"only a size is known":  {History{Size: 440 * mib}, Run{10 * mib, time.Second, time.Second, 0, Unknown, false, 0}, false},
		"success":               {learned, Run{100 * mib, 40 * time.Second, time.Minute, 0, Succeeded, false, 0}, true},
		"whole, status unknown": {learned, Run{100 * mib, 50 * time.Second, 90 * time.Second, 0, Unknown, false, 0}, true},
	} {
		h := c.from
		for range 6 {
			h = h.After(c.run)
		}
		if (h.Size < c.from.Size) != c.lowers || (h.Duration < c.from.Duration) != c.lowers || (h.Cores < c.from.Cores) != c.lowers {
			t.Errorf("%s: six runs took %+v to %+v", name, c.from, h)
		}
	}
	if h := learned.After(Run{Peak: 1000 * mib, Duration: time.Second, Outcome: Failed}); h.Size != 1100*mib {
		t.Errorf("a larger failure left %+v", h)
	}
}

func TestTheUsualShareOfAPeakIsLearnedFromWholeRuns(t *testing.T) {
	spike := Run{Peak: 400 * mib, Duration: time.Minute, Held: 60 * 100 * mib}
	learned := History{}.After(spike)
	for name, c := range map[string]struct {
		run  Run
		want int
	}{
		"a spike":       {spike, 25},
		"flat":          {Run{Peak: 400 * mib, Duration: time.Second, Held: 400 * mib}, 100},
		"quick failure": {Run{Peak: 10 * mib, Duration: time.Second, Held: 10 * mib, Outcome: Failed}, 25},
		"killed":        {Run{Peak: 400 * mib, Duration: time.Second, Held: 200 * mib, Outcome: KilledForMemory}, 0},
		"handed off":    {Run{Peak: 400 * mib, Duration: time.Second, Held: 10 * mib, HandedOff: true}, 0},
	} {
		if got := learned.After(c.run).Usual; got != c.want {
			t.Errorf("%s: %d%%, want %d%%", name, got, c.want)
		}
	}
}

func TestPastRunsOutrankText(t *testing.T) {
	tiny := Run{Peak: 20 * mib, Duration: time.Second, CPU: time.Second / 2}
	failed := Run{Peak: 20 * mib, Outcome: Failed}
	for name, c := range map[string]struct {
		runs         []Run
		pool         int64
		heavy, small bool
	}{
		"never ran":           {pool: gib},
		"small twice":         {runs: []Run{tiny, tiny}, pool: gib},
		"small three times":   {runs: []Run{tiny, tiny, tiny}, pool: 256 * mib, small: true},
		"only failed":         {runs: []Run{failed, failed, failed}, pool: gib},
		"large for this pool": {runs: []Run{{Peak: 250 * mib}, tiny, tiny, tiny}, pool: gib, heavy: true},
		"small for this pool": {runs: []Run{{Peak: 250 * mib}, tiny, tiny, tiny}, pool: 64 * gib},
		"handed off":          {runs: []Run{tiny, tiny, tiny, {HandedOff: true}, tiny}},
		"much CPU":            {runs: []Run{{CPU: time.Minute}}, heavy: true},
	} {
		var h History
		for _, run := range c.runs {
			h = h.After(run)
		}
		if h.ProvedHeavy(c.pool) != c.heavy || h.AlwaysSmall() != c.small {
			t.Errorf("%s: heavy %t, small %t for %+v", name, h.ProvedHeavy(c.pool), h.AlwaysSmall(), h)
		}
	}
}
