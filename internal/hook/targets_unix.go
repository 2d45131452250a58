//go:build unix

package hook

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// pgrepPaths leave PATH out: the hook runs before any permission prompt.
var pgrepPaths = []string{"/usr/bin/pgrep", "/bin/pgrep", "/run/current-system/sw/bin/pgrep"}

// findTargets tells whose processes a kill by name would hit. With no daemon or no pgrep it finds none.
func findTargets(layout home.Layout, search []string, deadline time.Time) (targets []classifier.Target) {
	o := owners{client: client.Client{Home: layout}, deadline: deadline}
	// The pids of a session in a container are not the ones that its own processes see.
	o.sessions = slices.DeleteFunc(o.ask(protocol.Request{Op: protocol.OpSessions}).Sessions,
		func(s protocol.Session) bool { return !s.Alive || s.Container != "" })
	if len(o.sessions) == 0 {
		return nil
	}
	if above := o.sessionsAbove(os.Getpid()); len(above) > 0 {
		o.own = above[0]
	}
	for _, pid := range pgrep(search, deadline) {
		// The hook matches "claude", and is gone before the command starts.
		if pid != os.Getpid() && syscall.Kill(pid, 0) == nil {
			targets = append(targets, o.describe(pid))
		}
	}
	return targets
}

// pgrep is the judge of what pkill matches, since the two are one program.
func pgrep(search []string, deadline time.Time) (pids []int) {
	at := slices.IndexFunc(pgrepPaths, func(path string) bool { _, err := os.Stat(path); return err == nil })
	if at < 0 {
		return nil
	}
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	output, _ := exec.CommandContext(ctx, pgrepPaths[at], search...).Output() // it fails when nothing matches
	for field := range strings.FieldsSeq(string(output)) {
		if pid, err := strconv.Atoi(field); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// owners maps processes to the live sessions.
type owners struct {
	client   client.Client
	deadline time.Time
	sessions []protocol.Session
	own      *protocol.Session
	members  map[int]*protocol.Session // the processes of their jobs; nil until needed
}

// ask never starts a daemon. If there is no answer the reply is empty, and the command passes.
func (o *owners) ask(request protocol.Request) protocol.Reply {
	conn, err := o.client.Dial()
	if err != nil {
		return protocol.Reply{}
	}
	defer conn.Close()
	_ = conn.SetDeadline(o.deadline) // fails only on a closed connection, as Call then does
	reply, _ := conn.Call(request)
	return reply
}

// sessionsAbove lists the sessions whose harness is the process or an ancestor of it, nearest first.
func (o *owners) sessionsAbove(pid int) (found []*protocol.Session) {
	process, err := proc.Find(pid)
	if err != nil {
		return nil
	}
	for _, p := range append([]proc.Process{process}, process.Ancestors()...) {
		if i := slices.IndexFunc(o.sessions, func(s protocol.Session) bool { return s.PID == p.PID }); i >= 0 {
			found = append(found, &o.sessions[i])
		}
	}
	return found
}

// sessionOfLeftover finds the session of a process whose shell has exited.
func (o *owners) sessionOfLeftover(pid int) *protocol.Session {
	if o.members == nil {
		o.members = map[int]*protocol.Session{}
		for i := range o.sessions {
			for _, id := range o.sessions[i].Jobs {
				for _, p := range cmp.Or(o.ask(protocol.Request{Op: protocol.OpShow, ID: id}).Job, &protocol.Job{}).Processes {
					o.members[p.PID] = &o.sessions[i]
				}
			}
		}
	}
	return o.members[pid]
}

func (o *owners) describe(pid int) classifier.Target {
	target, above := classifier.Target{PID: pid}, o.sessionsAbove(pid)
	if len(above) == 0 {
		if s := o.sessionOfLeftover(pid); s != nil {
			above = append(above, s)
		}
	}
	switch {
	case len(above) == 0:
	case o.own != nil && o.own.PID == pid:
		target.Protected = "your own harness"
	case slices.Contains(above, o.own):
		target.Own = true
	case above[0].PID == pid:
		target.Protected = fmt.Sprintf("another agent's harness (%s in %s)", above[0].Harness, display.Text(above[0].Project))
	default:
		target.Protected = fmt.Sprintf("another agent's (%s in %s)", above[0].Harness, display.Text(above[0].Project))
	}
	return target
}
