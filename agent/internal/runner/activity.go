//go:build unix

package runner

import (
	"maps"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

const (
	// A tree's processes are looked at once it is firstLook old, and then ever more rarely.
	firstLook, rarestLook = 200 * time.Millisecond, 5 * time.Second
	// wakingUp is more CPU time than an idle server takes between two looks.
	wakingUp = 100 * time.Millisecond
	// mostLookedAt bounds a look at a fork storm.
	mostLookedAt = 200
)

// activityWatch is what the sampler remembers between two looks at a tree's processes.
type activityWatch struct {
	next   time.Time
	rested time.Time // no look before this, however much happens
	// programs are the names of those that ran at the last look.
	programs []string
	connections
	cpu time.Duration // the tree's at the last look
}

// A census is one look at a tree's members.
type census struct {
	rows []proc.Status // oldest first, so parents come before their children
	argv map[int][]string
	// inCheck has the members that are part of a check, and inService those that listen or detached outside any.
	inCheck, inService map[int]bool
	connections        connections
	scheduler.Activity
}

// lookIfDue returns nil if the last look is recent enough. Changed says that the machine has new processes.
func (t *tree) lookIfDue(sockets *proc.Sockets, changed bool) *scheduler.Activity {
	w, start := &t.sampled.activity, time.Now()
	age := start.Sub(t.began)
	// A build daemon gets its work over a socket, with no new process.
	changed = changed || t.record.Run.Server == job.BuildDaemon && t.sampled.usage.CPU-w.cpu > wakingUp
	if t.record.Kind == protocol.Helper || t.record.Git != nil || t.frozen.Load() || age < firstLook && !t.record.Run.Leftover ||
		start.Before(w.rested) || start.Before(w.next) && (!changed || !t.sampled.busy) {
		return nil
	}
	c := t.takeCensus(sockets)
	if t.handBackAmong(c) {
		return nil // it counted them
	}
	w.connections, w.cpu = c.connections, t.sampled.usage.CPU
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
	listening, calls := sockets.Of(members)
	c.Listens = len(listening) > 0
	for _, listener := range listening {
		ports[listener.Port] = true
		c.Connected = c.Connected || listener.Connected
		c.WasConnected = c.WasConnected || listener.Recent
		c.connections.unixClient = c.connections.unixClient || listener.Connected && listener.Port == 0
	}
	delete(ports, 0) // a unix socket
	c.Ports = slices.Sorted(maps.Keys(ports))
	c.connections.listens, c.connections.ports, c.connections.calls = len(listening) > 0, c.Ports, calls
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
	t.nameService(&c)
	return c
}

// withAncestors adds the members that the marked ones run beneath.
func (c *census) withAncestors(marked map[int]bool) map[int]bool {
	all := map[int]bool{}
	for _, row := range slices.Backward(c.rows) {
		if marked[row.PID] || all[row.PID] {
			all[row.PID], all[row.Parent] = true, true
		}
	}
	return all
}

// stopAllBut ends what a tree has besides the processes to spare, and those that they run beneath.
func (t *tree) stopAllBut(order scheduler.StopAllBut) {
	t.handBackShared(true)
	c := t.takeCensus(&proc.Sockets{})
	if order.UnlessUsed && c.Connected {
		t.post(scheduler.Looked{ID: t.id, Activity: c.Activity})
		return
	}
	spared := t.findDetached(c.rows)
	if order.Spare == scheduler.Services {
		spared = c.withAncestors(c.inService)
	}
	event := scheduler.Spared{StopAllBut: order}
	var rest []proc.Process
	for _, member := range t.members() {
		// What was forked since the census goes with its parent.
		if _, counted := c.argv[member.PID]; !counted {
			row, _ := member.Status()
			spared[member.PID] = spared[row.Parent]
		}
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
