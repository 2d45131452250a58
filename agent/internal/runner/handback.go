//go:build unix

package runner

import (
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
)

// This file lets processes leave the job that happened to start them: shared
// servers, which become jobs of their own, and the user's own programs, which do not.

// serverOf also tells a server from clients that have the same words.
func (r *Runner) serverOf(row proc.Status, argv []string) (server, bool) {
	found, ok := serverOf(argv, r.Settings.Current().Jobs.SharedServers)
	if ok && found.likeClient {
		parent, err := proc.FindStatus(row.Parent)
		ok = err != nil || parent.Session != row.Session
	}
	return found, ok
}

func serverFound(row proc.Status, argv []string, found server) scheduler.ServerFound {
	event := scheduler.ServerFound{Process: row.Process, Server: found.kind}
	if found.name != "" {
		event.Facts.DescribeMasked(found.name, row.Dir(), nil)
	} else {
		event.Facts.Describe("", row.Dir(), argv)
	}
	return event
}

// handBackSettled looks at each new process once, when it is past the scripts that start it.
func (d *discovery) handBackSettled(started []proc.Status) {
	const settlingTime = 500 * time.Millisecond
	for _, row := range started {
		d.unsettled = append(d.unsettled, row.Process)
	}
	d.unsettled = slices.DeleteFunc(d.unsettled, func(p proc.Process) bool {
		if _, listed := d.table.Get(p.PID); !listed || p.Age() < settlingTime {
			return !listed
		}
		argv := p.Argv()
		if _, shared := serverOf(argv, d.Settings.Current().Jobs.SharedServers); shared || isPersonal(argv) {
			if d.IsShared(p) || isPersonal(argv) {
				d.Tracer.Share(p)
			}
			id, _ := d.Holder(p)
			if t := d.tree(id); t != nil {
				t.handBackIfShared(p)
			}
		}
		return true
	})
}

// handBackAmong is for a server that took its name late, or before its tree was made.
func (t *tree) handBackAmong(c census) (handed bool) {
	if !t.record.Life.Unwrapped {
		return false // it stays under the limits that the wrapper was given, for as long as that runs
	}
	for _, row := range c.rows {
		if _, shared := serverOf(c.argv[row.PID], t.runner.Settings.Current().Jobs.SharedServers); shared && t.handBackIfShared(row.Process) {
			t.runner.Tracer.Share(row.Process)
			handed = true
		}
	}
	return handed
}

// handBackShared returns the members that remain. Unless thorough, it is in a
// hurry: the job is about to be frozen or killed, and may have thousands of processes.
func (t *tree) handBackShared(thorough bool) []proc.Process {
	const mostInAHurry = 64
	members, handed := t.members(), false
	for i, member := range members {
		if !thorough && i == mostInAHurry {
			break
		}
		handed = t.handBackIfShared(member) || handed
	}
	if handed {
		return t.members()
	}
	return members
}

func (t *tree) handBackIfShared(p proc.Process) bool {
	row, err := p.Status()
	if err != nil || p == t.record.Run.Main && !t.record.Run.Leftover {
		return false
	}
	argv := p.Argv()
	found, shared := t.runner.serverOf(row, argv)
	ours := len(argv) > 0 && filepath.Base(argv[0]) == "tollrund"
	// A server's own forks look like it.
	if shared && t.record.Run.Server != "" && slices.Equal(argv, t.record.Run.Main.Argv()) {
		return false
	}
	switch personal := t.record.Life.Unwrapped && isPersonal(argv); {
	case !shared && !ours && !personal || !t.contains(p):
		return false
	case shared:
		t.handBack(p, fmt.Sprintf("the shared server %s (pid %d)", row.Name, p.PID), "it is a job of its own")
		event := serverFound(row, argv, found)
		event.From = t.record
		t.post(event)
	default:
		t.handBack(p, fmt.Sprintf("the user's %s (pid %d)", row.Name, p.PID), "it is charged to no job")
	}
	return true
}

func (t *tree) handBack(p proc.Process, what, result string) {
	t.handingBack.Lock()
	defer t.handingBack.Unlock()
	t.runner.markHandedBack(t.record.Session)
	note := what + " was handed back; " + result
	if err := t.cgroup.HandBack(cgroup.Process(p)); err != nil {
		note = fmt.Sprintf("%s could not be handed back: %v", what, err)
	}
	t.post(scheduler.TreeChanged{ID: t.id, Tree: t.cgroup.Save(), Note: note})
}

func (r *Runner) markHandedBack(session string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.handedBack[session] = true
}
