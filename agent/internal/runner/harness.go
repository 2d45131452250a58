//go:build unix

package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/loop"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// inits inherit a hook whose harness has died. All of a login lies beneath one.
var inits = []string{
	"systemd", "init", "tini", "docker-init", "dumb-init", "catatonit", "runit", "s6-svscan", "launchd",
	"supervisord", "containerd-shim", "conmon", "sleep", "tail", "SessionLeader",
}

func inheritsOrphans(p proc.Description) bool {
	return slices.Contains(inits, p.Name) || strings.HasPrefix(p.Name, "Relay(") // WSL's
}

// mayBeInit is true for a container's first process, which any program can be, unless it or its script has the harness's name.
func mayBeInit(p proc.Description, adapter string) bool {
	name, _, _ := strings.Cut(adapter, "-")
	named := slices.ContainsFunc(p.Argv[:min(len(p.Argv), 2)], func(word string) bool { return strings.Contains(word, name) })
	return p.InnerPID == 1 && (!named || name == "" || session.IsShell(p.Argv))
}

// FindHarness returns the harness that ran a hook, or zero if there is none to be found.
func (r *Runner) FindHarness(hook proc.Process, event protocol.HookEvent, user job.User) session.Harness {
	firstParent := cmp.Or(event.Harness, &protocol.Harness{}).Parent
	process, err := hook.Parent()
	if known, ok := r.harness(process); err != nil || ok {
		return sameUser(known, user)
	}
	if described, err := process.Describe(); err != nil || firstParent != 0 && described.InnerPID != firstParent {
		return session.Harness{}
	}
	if runsOnlyHook(process.Argv()) {
		process, err = process.Parent()
		if known, ok := r.harness(process); err != nil || ok {
			return sameUser(known, user)
		}
	}
	described, err := process.Describe()
	if err != nil || inheritsOrphans(described) || (job.User{UID: described.UID, Container: described.Container}) != user {
		return session.Harness{}
	}
	if event.Harness != nil && mayBeInit(described, event.Adapter) { // a session would make jobs of all its children
		return session.Harness{}
	}
	return r.HarnessAt(process, user)
}

// HarnessAt takes a process of that user's for a harness. It returns zero if the user has too many.
func (r *Runner) HarnessAt(process proc.Process, user job.User) session.Harness {
	status, _ := process.Status()
	return r.addHarness(session.Harness{
		Process: process, User: user, UnixSession: status.Session, IgnoresHangup: process.IgnoresHangup(),
		MaxProcesses: cgroup.DefaultMaxProcesses(cgroup.Process(process)),
	})
}

func sameUser(harness session.Harness, user job.User) session.Harness {
	if harness.User != user {
		return session.Harness{}
	}
	return harness
}

func (r *Runner) harness(p proc.Process) (session.Harness, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	known, ok := r.harnesses[p]
	return known, ok
}

// isHarness is true only for one with a session: a script that calls the hook by hand stays in its job.
func (r *Runner) isHarness(p proc.Process) bool {
	_, ok := r.owners.Load(p)
	return ok
}

func (r *Runner) addHarness(harness session.Harness) session.Harness {
	r.mu.Lock()
	defer r.mu.Unlock()
	theirs := 0
	for _, other := range r.harnesses {
		if other.User == harness.User {
			theirs++
		}
	}
	if theirs >= scheduler.MaxSessions {
		return session.Harness{}
	}
	r.harnesses[harness.Process] = harness
	return harness
}

// BeginSession takes a harness out of the session job that started it, if any,
// and returns the jobs that it was in, and its ancestors. It does nothing for one that has a session.
func (r *Runner) BeginSession(harness proc.Process) (within []scheduler.Enclosing, ancestors []proc.Process) {
	if _, known := r.owners.LoadOrStore(harness, true); known {
		return nil, nil
	}
	r.sweeping.Lock()
	defer r.sweeping.Unlock()
	ancestors = harness.Ancestors()
	within = r.Enclosing(harness, ancestors)
	for _, each := range within {
		if t := r.tree(each.ID); t != nil && t.record.Life.Unwrapped && t.contains(harness) {
			t.handBack(harness, fmt.Sprintf("the harness that it started (pid %d)", harness.PID), "it has a session of its own")
		}
	}
	return within, ancestors
}

// AwaitHarness has HarnessEnded posted when the harness ends. Call it once the scheduler knows the harness.
func (r *Runner) AwaitHarness(harness proc.Process) {
	reported := make(chan struct{})
	if _, awaited := r.awaited.LoadOrStore(harness, reported); awaited {
		return
	}
	r.spawn(func() {
		defer close(reported)
		for harness.Wait(r.ctx) != nil {
			select {
			case <-r.ctx.Done():
				return
			case <-time.After(retryPause):
			}
		}
		r.sampler.sampleNow() // its last children have just lost their parent
		ended := r.sessionOf(func(s scheduler.WatchedSession) bool { return s.Process == harness })
		for _, t := range r.running() {
			if ended.ID != "" && t.record.Session == ended.ID {
				t.reportDetached()
			}
		}
		r.Loop.Post(scheduler.HarnessEnded{Process: harness})
		r.Tracer.HarnessEnded(harness)
		r.mu.Lock()
		delete(r.harnesses, harness)
		r.mu.Unlock()
		r.owners.Delete(harness)
		r.awaited.Delete(harness)
		r.sampler.reschedule()
	})
}

func (r *Runner) watchlist() scheduler.Watchlist {
	return loop.Read(r.Loop, func(s *scheduler.Scheduler) scheduler.Watchlist { return s.Watchlist(time.Now()) })
}

func (r *Runner) sessionOf(matches func(scheduler.WatchedSession) bool) scheduler.WatchedSession {
	sessions := r.watchlist().Sessions
	if i := slices.IndexFunc(sessions, matches); i >= 0 {
		return sessions[i]
	}
	return scheduler.WatchedSession{}
}

func (r *Runner) stopHarness(order scheduler.StopHarness) {
	r.Log.Warn("ending a harness that is past sessions.harness_memory", "pid", order.Process.PID, "memory", order.Memory)
	r.endProcesses([]proc.Process{order.Process})
}

// endProcesses sends SIGTERM, and SIGKILL to those that outlive the grace.
func (r *Runner) endProcesses(processes []proc.Process) {
	ctx, cancel := context.WithTimeout(r.ctx, time.Duration(r.Settings.Current().Jobs.Grace))
	defer cancel()
	for _, p := range processes {
		r.warn("signal a process", errors.Join(p.Signal(syscall.SIGTERM), p.Signal(syscall.SIGCONT)))
	}
	for _, p := range processes {
		if p.Wait(ctx) != nil {
			r.warn("kill a process", p.Signal(syscall.SIGKILL))
		}
	}
}

// guards are what a hook line may run besides the hook, to do nothing where tollrun is not installed.
var guards = []string{"command", "type", "test", "[", "exit", "true"}

// runsOnlyHook is true for the shell that a harness starts for a hook line.
func runsOnlyHook(argv []string) bool {
	text, ok := session.ShellText(argv)
	if !ok || !strings.Contains(text, "hook") {
		return false
	}
	commands, _ := classifier.Commands(text)
	hooks := 0
	for _, command := range commands {
		if slices.Contains(command.Argv, "hook") {
			hooks++
		} else if len(command.Argv) > 0 && !slices.Contains(guards, command.Argv[0]) {
			return false
		}
	}
	return hooks > 0
}

// isOurs is true for tollrun's hook and daemon, which are never jobs.
func isOurs(argv []string) bool {
	if len(argv) == 0 {
		return false
	}
	name := filepath.Base(argv[0])
	return name == "tollrund" || len(argv) > 2 && argv[1] == "hook" && strings.HasPrefix(argv[2], "--") ||
		runsOnlyHook(argv) && strings.Contains(argv[len(argv)-1], "--adapter")
}

// CatchUpSessions has the scheduler hear of new processes, and of harnesses that have just ended, before a client asks.
func (r *Runner) CatchUpSessions() {
	sessions := r.watchlist().Sessions
	if len(sessions) > 0 {
		r.sampler.sampleNow()
	}
	for _, each := range sessions {
		if ended, ok := r.awaited.Load(each.Process); ok && !each.Process.Alive() {
			select {
			case <-ended.(chan struct{}):
			case <-r.ctx.Done():
			}
		}
	}
}
