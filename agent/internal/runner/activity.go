//go:build unix

package runner

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// A tree's processes are looked at once it is firstLook old, and then ever more rarely.
	firstLook, rarestLook = 200 * time.Millisecond, 5 * time.Second
	// mostLookedAt bounds a look at a fork storm.
	mostLookedAt = 200
)

// activityWatch is what the sampler remembers between two looks at a tree's processes.
type activityWatch struct {
	next   time.Time
	rested time.Time // no look before this, however much happens
	// programs are the names of those that ran at the last look.
	programs []string
}

// A census is one look at a tree's members.
type census struct {
	rows []proc.Status // oldest first, so parents come before their children
	argv map[int][]string
	// inCheck has the members that are part of a check, and inService those that listen or detached outside any.
	inCheck, inService map[int]bool
	scheduler.Activity
}

// lookIfDue returns nil if the last look is recent enough. Changed says that the machine has new processes.
func (t *tree) lookIfDue(sockets *proc.Sockets, changed bool) *scheduler.Activity {
	w, start := &t.sampled.activity, time.Now()
	age := start.Sub(t.began)
	if t.record.Kind == protocol.Helper || t.record.Git != nil || t.frozen.Load() || age < firstLook && !t.record.Run.Leftover ||
		start.Before(w.rested) || start.Before(w.next) && (!changed || !t.sampled.busy) {
		return nil
	}
	c := t.takeCensus(sockets)
	w.programs = w.programs[:0]
	for _, argv := range c.argv {
		w.programs = append(w.programs, programNames(argv)...)
	}
	c.HandsOff = server{clients: engineClients}.hasClientAmong(w.programs)
	if t.record.Run.Server != "" && t.sampled.growth == 0 {
		sizes := map[proc.Process]int64{}
		for _, row := range c.rows {
			sizes[row.Process] = row.Memory()
		}
		t.sizes.Store(&sizes)
	}
	w.rested = time.Now().Add(max(50*time.Since(start), firstLook))
	w.next = start.Add(min(firstLook+age/8, rarestLook))
	return &c.Activity
}

func (t *tree) takeCensus(sockets *proc.Sockets) census {
	if container, ok := t.cgroup.(*containerTree); ok {
		return census{Activity: container.activity()}
	}
	c := census{argv: map[int][]string{}, inCheck: map[int]bool{}, inService: map[int]bool{}}
	members := t.members()
	members = members[:min(len(members), mostLookedAt)]
	for _, member := range members {
		if row, err := member.Status(); err == nil {
			c.rows = append(c.rows, row)
			c.argv[row.PID] = row.Argv()
		}
	}
	ports := map[int]bool{}
	listening := sockets.Listeners(members)
	c.Listens = len(listening) > 0
	for _, listener := range listening {
		ports[listener.Port] = true
		c.Connected = c.Connected || listener.Connected
		c.WasConnected = c.WasConnected || listener.Recent
	}
	delete(ports, 0) // a unix socket
	c.Ports = slices.Sorted(maps.Keys(ports))
	if !t.record.Life.Unwrapped || t.record.Kind == protocol.Shared {
		return c
	}

	t.followSteps(&c)
	detached := t.findDetached(c.rows)
	for _, row := range c.rows {
		listens := slices.ContainsFunc(listening, func(l proc.Listener) bool { return l.Process == row.Process })
		c.inService[row.PID] = !c.inCheck[row.PID] && (listens || detached[row.PID] || c.inService[row.Parent])
		c.Serves = c.Serves || c.inService[row.PID]
		c.Detached = c.Detached || detached[row.PID]
	}
	return c
}

// followSteps finds the step of the call that runs now, and the members that are part of a check.
//
// In `mvn test && npm start`, all beneath the shell counts as the check until a process is
// recognised as `npm start`: mvn becomes a java that no rule knows, and its tests may listen.
func (t *tree) followSteps(c *census) {
	steps, main := t.record.Run.Steps, t.record.Run.Main
	firstCheck := slices.IndexFunc(steps, t.isHeavyText)
	current := len(steps)
	heavy, inStep := map[int]bool{}, map[int]bool{}
	for _, row := range c.rows {
		argv := c.argv[row.PID]
		heavy[row.PID] = heavy[row.Parent] || t.isHeavyText(argv)
		c.Checks = c.Checks || heavy[row.PID]
		c.inCheck[row.PID] = heavy[row.PID] || c.inCheck[row.Parent] || row.Process == main && firstCheck >= 0 && !t.record.Run.Leftover
		inStep[row.PID] = inStep[row.Parent]
		if step := slices.IndexFunc(steps, func(words []string) bool { return runsStep(argv, words) }); step >= 0 && !inStep[row.PID] {
			inStep[row.PID] = true
			c.inCheck[row.PID] = heavy[row.PID] || t.isHeavyText(steps[step])
			// The first of a pipeline says more than its tail, and a check more than a server beside it.
			if c.inCheck[row.PID] || step < current && !c.Checks {
				current = step
			}
		}
	}
	if current < len(steps) && len(steps) > 1 {
		var facts job.Facts
		t.runner.describe(&facts, t.record.User, t.record.Dir, steps[current])
		c.Step = facts.Label
		c.AfterCheck = firstCheck >= 0 && current > firstCheck && !t.isHeavyText(steps[current])
	}
}

// runsStep reports whether a process is a step's program, or its interpreter, with the step's first operand.
func runsStep(argv, step []string) bool {
	words := strings.Fields(strings.Join(argv, " ")) // npm rewrites its argv as one string
	operand := slices.IndexFunc(step[1:], isOperand)
	return slices.Contains(programNames(argv), filepath.Base(step[0])) && (operand < 0 || slices.Contains(words, step[1+operand]))
}

// programNames are a process's program and, after an interpreter, its script.
func programNames(argv []string) (names []string) {
	words := strings.Fields(strings.Join(argv[:min(len(argv), 2)], " "))
	for _, word := range words[:min(len(words), 2)] {
		names = append(names, filepath.Base(word))
	}
	if len(names) > 1 && !runsScripts(names[0]) {
		return names[:1]
	}
	return names
}

// stopAllBut ends what a tree has besides the processes to spare, and those that they run beneath.
func (t *tree) stopAllBut(order scheduler.StopAllBut) {
	t.handBackShared(true)
	c := t.takeCensus(&proc.Sockets{})
	spared := t.findDetached(c.rows)
	if order.Spare == scheduler.Services {
		spared = c.inService
		for _, row := range slices.Backward(c.rows) {
			spared[row.Parent] = spared[row.Parent] || spared[row.PID]
		}
	}
	event := scheduler.Spared{StopAllBut: order}
	var rest []proc.Process
	for _, member := range t.members() {
		if spared[member.PID] {
			event.Spared++
		} else {
			rest = append(rest, member)
		}
	}
	if event.Spared > 0 {
		event.Ended = len(rest)
		t.runner.spawn(func() { t.runner.endProcesses(rest) })
	}
	t.post(event)
}
