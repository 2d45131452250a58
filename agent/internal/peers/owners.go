//go:build unix

package peers

import (
	"fmt"
	"os"
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// SessionOf returns the innermost live session that a process belongs to. It is
// nil for an orphan, for a shared server and all beneath it, and outside the sessions.
func (r *Registry) SessionOf(p proc.Process) *Session {
	for _, each := range append([]proc.Process{p}, p.Ancestors()...) {
		if s := r.session(each); s != nil {
			return s
		}
		if r.IsShared(each) || r.IsPersonal(each) {
			return nil
		}
	}
	// It may have outlived its shell.
	if holder := r.JobOf(p); holder.Session != "" || holder.Kind == protocol.Shared {
		return r.SessionOfJob(holder)
	}
	return r.session(r.Tracer.SessionOf(p.PID))
}

// SessionOfJob returns the live session that a job belongs to, or nil.
func (r *Registry) SessionOfJob(j protocol.Job) *Session {
	if j.Session == "" {
		return nil
	}
	views := r.Sessions()
	at := slices.IndexFunc(views, func(view protocol.Session) bool { return view.ID == j.Session && view.Alive })
	if at < 0 {
		return nil
	}
	harness, _ := proc.Find(views[at].PID) // one that is gone has no session
	return r.session(harness)
}

// Answer tells a client in the caller's session whose some processes are, and where the sessions work.
func (r *Registry) Answer(client proc.Process, caller *Session, viewer job.Viewer, pids []int) *protocol.Peers {
	answer := &protocol.Peers{Workers: r.workers(viewer, caller)}
	if len(pids) == 0 {
		return answer
	}
	hosts := r.hosts(caller, viewer)
	for pid, p := range seenBy(client, pids) {
		if described, err := p.Describe(); err != nil || !viewer.MayUse(job.User{UID: described.UID, Container: described.Container}) {
			continue
		}
		if relation, what := r.relate(p, caller, hosts[p]); relation != classifier.Unrelated {
			answer.Owners = append(answer.Owners, protocol.Owner{PID: pid, Relation: relation, What: what})
		}
	}
	return answer
}

// hosts maps each process that one of a caller's peers runs beneath to that peer.
func (r *Registry) hosts(caller *Session, viewer job.Viewer) map[proc.Process]*Session {
	hosts := map[proc.Process]*Session{}
	for _, s := range r.live() {
		if !s.Within(caller) && viewer.MayUse(s.User) {
			for _, ancestor := range s.Harness.Ancestors() {
				hosts[ancestor] = s
			}
		}
	}
	return hosts
}

// relate says what a process is to a caller. Guest is the peer that runs beneath it, if any.
func (r *Registry) relate(p proc.Process, caller, guest *Session) (_ classifier.Relation, what string) {
	switch s := r.SessionOf(p); {
	case p.PID == os.Getpid() && caller != nil:
		return classifier.Peer, "tollrun's daemon"
	case s != nil && s == caller && s.Harness == p:
		return classifier.Bystander, "your own harness"
	case s != nil && s.Within(caller):
		return classifier.Own, ""
	case s != nil:
		return classifier.Peer, r.describe(p, s)
	case guest != nil:
		return classifier.Peer, fmt.Sprintf("the %s that %s runs beneath", nameOf(p), guest.Name())
	case r.IsPersonal(p):
		return classifier.Bystander, "the user's " + nameOf(p)
	}
	return classifier.Unrelated, ""
}

// describe names a session's process to another session.
func (r *Registry) describe(p proc.Process, s *Session) string {
	if p == s.Harness {
		return fmt.Sprintf("another agent's harness (%s)", s.where())
	}
	if id := r.JobOf(p).ID; id != "" {
		return fmt.Sprintf("another agent's %s (job %s of %s)", nameOf(p), id, s.where())
	}
	return fmt.Sprintf("another agent's %s (%s)", nameOf(p), s.where())
}

func nameOf(p proc.Process) string {
	if status, err := p.Status(); err == nil {
		return status.Name
	}
	return "process"
}

// seenBy finds the processes that have these pids in a client's namespace.
func seenBy(client proc.Process, pids []int) map[int]proc.Process {
	found, pids := map[int]proc.Process{}, pids[:min(len(pids), protocol.MaxPIDs)]
	asker, err := client.Describe()
	if err != nil {
		return nil
	}
	if asker.InnerPID == client.PID {
		for _, pid := range pids {
			if p, err := proc.Find(pid); err == nil {
				found[pid] = p
			}
		}
		return found
	}
	rows, _ := new(proc.Table).Refresh() // with none, the command passes
	for _, row := range rows {
		if !samePIDNamespace(row.PID, client.PID) {
			continue
		}
		if each, err := row.Describe(); err == nil && slices.Contains(pids, each.InnerPID) {
			found[each.InnerPID] = row.Process
		}
	}
	return found
}

func samePIDNamespace(a, b int) bool {
	first, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", a))
	second, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", b))
	return err == nil && first == second
}
