//go:build unix

package peers

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

const (
	peerKillOverride = "TOLLRUN_ALLOW_PEER_KILL"
	// endsWithin is how long after an override the end of its target is put down to it.
	endsWithin = 10 * time.Minute
	// abandonedAfter is when a call whose end was never reported, as after a refused prompt, gives way to the next.
	abandonedAfter = time.Minute
)

// A lift is a session's override of the kernel's refusal. The kernel reads no
// environment, and `kill` is a builtin, so the override is the call's: the hook reports it.
type lift struct {
	bpf.Allowance
	call string
	// always is set if the harness itself was started with the override.
	always bool
}

// follow opens the lift before a call that has the override, and closes it when that call is over.
func (l *lift) follow(event protocol.HookEvent, now time.Time) (changed bool) {
	open := !l.From.IsZero() && l.Until.IsZero()
	next := event.Moment == protocol.BeforeCall && (event.MovedOn || now.Sub(l.From) > abandonedAfter)
	switch {
	case event.Command != nil && event.Command.AllowsPeerKill:
		l.Allowance, l.call = bpf.Allowance{From: now}, event.Call
	case open && (next || event.Moment == protocol.Stop || event.Moment == protocol.AfterCall && event.Call == l.call):
		l.Until = now
	default:
		return false
	}
	return true
}

// tellKernel needs the mutex.
func (r *Registry) tellKernel(s *Session) {
	rule := tracing.Session{Allowed: s.lift.Allowance}
	if s.lift.always {
		rule.Allowed = bpf.Allowance{From: time.Now()}
	}
	if s.outer != nil {
		rule.Outer = s.outer.Harness
	}
	r.Tracer.SetSession(s.Harness, rule)
}

// noticed is a target of a session's signals that has been dealt with.
type noticed struct {
	target  proc.Process
	allowed bool
}

// isFresh keeps a loop of signals from filling the audit and the model's context.
func (r *Registry) isFresh(s *Session, key noticed, again time.Duration) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at, known := s.noticed[key]; known && time.Since(at) < again {
		return false
	}
	s.noticed[key] = time.Now()
	keepNewest(s.noticed, maxNoticed)
	return true
}

// Crossed takes in a signal from one session to another, which the kernel refused or an override let pass.
func (r *Registry) Crossed(c tracing.Crossing) {
	r.mu.Lock()
	from, to := r.sessions[c.From], r.sessions[c.To]
	r.mu.Unlock()
	if from == nil || to == nil {
		return
	}
	target := proc.Process(c.Target)
	signal := cmp.Or(unix.SignalName(c.Signal), "signal "+strconv.Itoa(int(c.Signal)))
	command := fmt.Sprintf("%s from %s to %s, pid %d", signal, c.SenderName, c.TargetName, target.PID)
	if c.Allowed {
		if r.awaitEnd(from, to, target, c.TargetName) {
			r.Record(from, verdict.Override, classifier.RulePeerKill, command, peerKillOverride)
		}
		return
	}
	if !r.isFresh(from, noticed{target: target}, 10*time.Second) {
		return
	}
	what, advice := "another user's", ""
	if from.User == to.User {
		what, advice = r.describe(target, to), portAdvice(target, to)
	}
	r.Record(from, verdict.Refusal, classifier.RulePeerKill, command, "that process is "+what)
	r.Tell(from, fmt.Sprintf("tollrun refused %s. That process still runs, and is %s.%s If the user asked you to end it, put %s=1 in front of the command.",
		command, what, advice, peerKillOverride))
}

func portAdvice(target proc.Process, owner *Session) string {
	for _, l := range new(proc.Sockets).Listeners([]proc.Process{target}) {
		// A container's ports are not the daemon's.
		if l.Port != 0 && owner.User.Container == "" {
			if free := proc.FreePort(l.Port); free != 0 {
				return fmt.Sprintf(" It listens on port %d: use port %d, which is free.", l.Port, free)
			}
		}
	}
	return ""
}

// expectKills follows the processes that a call is known to signal under the override. No tracer is needed for those.
func (r *Registry) expectKills(from *Session, hook proc.Process, pids []int) {
	for _, target := range seenBy(hook, pids[:min(len(pids), maxNoticed)]) {
		if to := r.SessionOf(target); to != nil && to.User == from.User && !to.Within(from) {
			r.awaitEnd(from, to, target, nameOf(target))
		}
	}
}

// awaitEnd tells a session who ended its process, once that has ended. It reports false if it waits for that one already.
func (r *Registry) awaitEnd(from, to *Session, target proc.Process, name string) bool {
	if !r.isFresh(from, noticed{target, true}, endsWithin) {
		return false
	}
	what := fmt.Sprintf("your %s (pid %d)", name, target.PID)
	if holder := r.JobOf(target); holder.ID != "" {
		what += fmt.Sprintf(" in job %s (%s)", holder.ID, holder.Label)
	}
	who := "another user's agent"
	if from.User == to.User {
		who = from.Name()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if to.awaited == maxNoticed {
		return true
	}
	to.awaited++
	go func() {
		ctx, cancel := context.WithTimeout(r.ctx, endsWithin)
		defer cancel()
		if target.Wait(ctx) == nil {
			r.Tell(to, fmt.Sprintf("tollrun: %s ended %s, under %s=1. It did not fail by itself. Ask the user before you start it again.", who, what, peerKillOverride))
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		to.awaited--
	}()
	return true
}
