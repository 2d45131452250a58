// Package report sums jobs up for `tollrun report`, in one pass over them. It does no I/O.
package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/store"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// noticeable is the shortest wait that counts as one. Any admission takes a moment.
	noticeable = 100 * time.Millisecond
	// examples is how many of the longest waits and of the latest stops are named.
	examples = 5
	// heaviest is how many commands are named for their size, and as many for their time.
	heaviest = 8
)

// A Tally takes jobs, oldest first.
type Tally struct {
	totals       protocol.Report
	commands     map[string]*protocol.CommandTotals
	waits        map[string]*protocol.WaitTotals
	longestWaits []store.Usage
	latestStops  []store.Usage
	runs         []run
}

// New returns the tally of a span of time.
func New(since, now time.Time) *Tally {
	return &Tally{
		totals:   protocol.Report{Since: since, Until: now, StoppedBy: map[protocol.Outcome]int{}},
		commands: map[string]*protocol.CommandTotals{},
		waits:    map[string]*protocol.WaitTotals{},
	}
}

// Add counts a completed job.
func (t *Tally) Add(u store.Usage) {
	t.count(u)
	if u.Waited >= noticeable && (len(t.longestWaits) < examples || u.Waited > t.longestWaits[examples-1].Waited) {
		t.longestWaits = append(t.longestWaits, u)
		slices.SortStableFunc(t.longestWaits, func(a, b store.Usage) int { return cmp.Compare(b.Waited, a.Waited) })
		t.longestWaits = t.longestWaits[:min(len(t.longestWaits), examples)]
	}
	if stopped(u) {
		t.latestStops = slices.Insert(t.latestStops[:min(len(t.latestStops), examples-1)], 0, u)
	}
}

// AddLive counts a job as far as it has come. An older one only shows in the pool's history.
func (t *Tally) AddLive(job protocol.Job) {
	now := t.totals.Until
	u := store.Usage{
		Created: job.Created, Waited: time.Duration(job.WaitedSeconds * float64(time.Second)), WaitedFor: job.WaitReason,
		Paused: job.Paused, Command: job.Label, PeakMemory: max(job.PeakMemory, job.Memory),
	}
	if job.Started.IsZero() {
		u.Waited = max(now.Sub(job.Created), 0)
	} else {
		u.Ran = max(now.Sub(job.Started), 0)
	}
	if job.Created.Before(t.totals.Since) {
		t.addRun(u)
	} else {
		t.count(u)
	}
}

func (t *Tally) count(u store.Usage) {
	name := strings.TrimPrefix(u.Command, "agent: ") // as a rewrite labels it
	command := t.commands[name]
	if command == nil {
		command = &protocol.CommandTotals{Command: name}
		t.commands[name] = command
	}
	t.totals.Jobs++
	command.Runs++
	command.PeakMemory = max(command.PeakMemory, u.PeakMemory)
	command.RanSeconds += u.Ran.Seconds()
	command.WaitedSeconds += u.Waited.Seconds()
	t.totals.RanSeconds += u.Ran.Seconds()
	t.totals.WaitedSeconds += u.Waited.Seconds()
	t.addRun(u)

	if u.Waited >= noticeable {
		cause := causeOf(u.WaitedFor)
		if t.waits[cause] == nil {
			t.waits[cause] = &protocol.WaitTotals{Cause: cause}
		}
		t.totals.Waited++
		t.waits[cause].Jobs++
		t.waits[cause].Seconds += u.Waited.Seconds()
	}
	if u.Paused {
		t.totals.Paused++
	}
	switch {
	case stopped(u):
		t.totals.Stopped++
		t.totals.StoppedBy[u.Outcome]++
		command.Stopped++
	case u.Outcome == protocol.Cancelled:
		t.totals.Cleaned++
	case u.Outcome == protocol.GaveUp:
		t.totals.GaveUp++
	}
}

func stopped(u store.Usage) bool {
	switch u.Outcome {
	case protocol.OOM, protocol.Deadline, protocol.Budget:
		return true
	}
	return u.Outcome == protocol.Cancelled && !u.Orphan
}

// causeOf leaves out the sizes, counts and times by which the queue's reasons differ.
func causeOf(reason string) string {
	switch has := func(text string) bool { return strings.Contains(reason, text) }; {
	case reason == "":
		return "not recorded"
	case has("paused heavy work"):
		return "a person had paused heavy work"
	case has("cores are busy"):
		return "the cores were busy"
	case has("no free slot"):
		return "no free slot"
	case has("paused until there is memory"):
		return "paused while other jobs grew"
	case has("in the pool"):
		return "no memory in the pool"
	case has("memory"):
		return "the machine was short of memory"
	}
	return reason
}

// LongestWaits are completed jobs, longest first.
func (t *Tally) LongestWaits() []store.Usage { return t.longestWaits }

// LatestStops are the newest stopped jobs, newest first.
func (t *Tally) LatestStops() []store.Usage { return t.latestStops }

// Report has all but the denials and the named jobs, which need the store.
func (t *Tally) Report(pool int64) protocol.Report {
	report := t.totals
	report.Commands, report.Pool, report.Waits = t.heaviestCommands(), t.poolHistory(pool), []protocol.WaitTotals{}
	for _, wait := range t.waits {
		report.Waits = append(report.Waits, *wait)
	}
	slices.SortFunc(report.Waits, func(a, b protocol.WaitTotals) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), strings.Compare(a.Cause, b.Cause))
	})
	return report
}

func (t *Tally) heaviestCommands() []protocol.CommandTotals {
	bySize := func(a, b *protocol.CommandTotals) int {
		if a.PeakMemory != b.PeakMemory {
			return cmp.Compare(b.PeakMemory, a.PeakMemory)
		}
		return strings.Compare(a.Command, b.Command)
	}
	all := slices.SortedFunc(maps.Values(t.commands), bySize)
	rest := all[min(len(all), heaviest):]
	slices.SortFunc(rest, func(a, b *protocol.CommandTotals) int {
		if a.RanSeconds != b.RanSeconds {
			return cmp.Compare(b.RanSeconds, a.RanSeconds)
		}
		return bySize(a, b)
	})
	named := all[:min(len(all), 2*heaviest)]
	slices.SortFunc(named, bySize)

	commands := []protocol.CommandTotals{}
	for _, command := range named {
		commands = append(commands, *command)
	}
	return commands
}
