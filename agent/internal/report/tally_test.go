package report

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/internal/protocol"
)

func minute(n int) time.Time { return time.Date(2026, 1, 1, 12, n, 0, 0, time.UTC) }

func TestEachEndIsCountedOnce(t *testing.T) {
	tally := New(minute(0), minute(60))
	for i, u := range []store.Usage{
		{Outcome: protocol.Exited, Waited: time.Millisecond},
		{Outcome: protocol.OOM, Waited: time.Second, WaitedFor: "no memory in the pool for 2GiB"},
		{Outcome: protocol.Deadline, Orphan: true, Waited: 2 * time.Second, WaitedFor: "no memory in the pool for 3GiB"},
		{Outcome: protocol.Cancelled, Paused: true},
		{Outcome: protocol.Cancelled, Orphan: true},
		{Outcome: protocol.GaveUp, Waited: time.Minute, WaitedFor: "no free slot (1 of 1 taken)"},
	} {
		u.Row, u.Created = int64(i), minute(i)
		tally.Add(u)
	}
	tally.AddLive(protocol.Job{Created: minute(58), WaitReason: "user ann has paused heavy work until 14:00:00 UTC"})
	tally.AddLive(protocol.Job{Created: minute(-5), Started: minute(-5)})

	r := tally.Report(0)
	if got, want := []int{r.Jobs, r.Waited, r.Stopped, r.Cleaned, r.GaveUp, r.Paused}, []int{7, 4, 3, 1, 1, 1}; !slices.Equal(got, want) {
		t.Errorf("jobs, waited, stopped, cleaned, gave up and paused are %v, want %v", got, want)
	}
	if diff := cmp.Diff([]protocol.WaitTotals{
		{Cause: "a person had paused heavy work", Jobs: 1, Seconds: 120},
		{Cause: "no free slot", Jobs: 1, Seconds: 60},
		{Cause: "no memory in the pool", Jobs: 2, Seconds: 3},
	}, r.Waits); diff != "" {
		t.Error(diff)
	}
	if waits, stops := tally.LongestWaits(), tally.LatestStops(); waits[0].Row != 5 || stops[0].Row != 3 {
		t.Errorf("the longest waits are %+v, and the latest stops %+v", waits, stops)
	}
}

func TestALongCommandIsNamedBesideTheLargeOnes(t *testing.T) {
	tally := New(minute(0), minute(60))
	for i := range 100 {
		tally.Add(store.Usage{Command: fmt.Sprint("large ", i), PeakMemory: int64(1000 + i), Ran: time.Second})
	}
	tally.Add(store.Usage{Command: "agent: slow", PeakMemory: 1, Ran: time.Hour})
	tally.Add(store.Usage{Command: "slow", PeakMemory: 2, Ran: time.Hour})
	commands := tally.Report(0).Commands
	first, last := commands[0], commands[len(commands)-1]
	if len(commands) != 2*heaviest || first.Command != "large 99" || last.Runs != 2 || last.PeakMemory != 2 || last.Command != "slow" {
		t.Errorf("%+v", commands)
	}
}

func TestRunsAddUpOnlyWhileTheyOverlap(t *testing.T) {
	tally := New(minute(-600), minute(60))
	tally.Add(store.Usage{Created: minute(0), Ran: 2 * time.Minute, PeakMemory: 100})
	tally.Add(store.Usage{Created: minute(0), Waited: 2 * time.Minute, Ran: 2 * time.Minute, PeakMemory: 10}) // takes over its slot
	tally.Add(store.Usage{Created: minute(3), Ran: time.Second, PeakMemory: 5})
	tally.Add(store.Usage{Created: minute(3).Add(time.Second), Ran: time.Second, PeakMemory: 6})
	tally.Add(store.Usage{Created: minute(90), Ran: time.Second, PeakMemory: 999}) // the clock was set back
	tally.AddLive(protocol.Job{Created: minute(59), Started: minute(59), Memory: 7})

	want := protocol.PoolHistory{Size: 200, From: minute(0), StepSeconds: 60, Peaks: make([]int64, steps)}
	copy(want.Peaks, []int64{100, 100, 10, 16})
	want.Peaks[59] = 7
	if diff := cmp.Diff(want, tally.Report(200).Pool); diff != "" {
		t.Error(diff)
	}
}
