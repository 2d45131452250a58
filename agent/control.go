//go:build unix

package agent

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
)

// find resolves a unique prefix among the peer's jobs: to a live job, a completed one's record, or a refusal.
func (s *server) find(p peer, prefix string) (record, *liveJob, *protocol.Reply) {
	prefix = strings.ToLower(display.Cut(prefix, maxName))
	if prefix == "" {
		return record{}, nil, new(refusal(protocol.CodeBadRequest, "the job id is empty"))
	}
	live, completed := map[string]*liveJob{}, map[string]record{}
	s.mu.Lock()
	for id, j := range s.jobs {
		if strings.HasPrefix(id, prefix) && p.mayUse(j.principal()) {
			live[id] = j
		}
	}
	s.mu.Unlock()
	rows, err := s.store.JobsWithPrefix(p.viewer(), prefix)
	if err != nil && len(live) == 0 {
		return record{}, nil, new(refusal(protocol.CodeFault, "cannot read the history: "+err.Error()))
	}
	for _, r := range s.decode(rows) {
		if live[r.Job.ID] == nil && r.Life.State == protocol.Completed {
			completed[r.Job.ID] = r
		}
	}
	switch ids := slices.AppendSeq(slices.Collect(maps.Keys(live)), maps.Keys(completed)); len(ids) {
	case 0:
		return record{}, nil, new(refusal(protocol.CodeNotFound, fmt.Sprintf("you have no job %q; `tollrun jobs --all` lists yours", prefix)))
	case 1:
		return completed[ids[0]], live[ids[0]], nil
	default:
		slices.Sort(ids)
		return record{}, nil, new(refusal(protocol.CodeBadRequest,
			fmt.Sprintf("%q begins the ids of several jobs, such as %s; give more of it", prefix, strings.Join(ids[:min(len(ids), 4)], ", "))))
	}
}

// control shows, waits for, cancels or reaps one job.
func (s *server) control(conn *protocol.Conn, p peer, op protocol.Op, id string) *protocol.Reply {
	r, j, reply := s.find(p, id)
	if reply != nil {
		return reply
	}
	if j == nil {
		return &protocol.Reply{Job: detailed(&r)}
	}
	switch op {
	case protocol.OpShow:
		return &protocol.Reply{Job: s.show(j)}
	case protocol.OpCancel:
		s.mu.Lock()
		s.requestStop(j, cancelCause(&j.record, "user "+p.userName()))
		s.mu.Unlock()
	case protocol.OpReap:
		if reply := s.prepareReap(j); reply != nil {
			return reply
		}
	}

	_ = conn.SetDeadline(time.Time{})
	gone := make(chan struct{})
	go func() {
		_, _ = conn.Read(make([]byte, 1)) // ends when the client or serve closes
		close(gone)
	}()
	select {
	case <-j.done:
		return &protocol.Reply{Job: s.show(j)}
	case <-gone:
		return nil
	}
}

// prepareReap refuses a job that still has processes: reaping ends nothing.
func (s *server) prepareReap(j *liveJob) *protocol.Reply {
	shown := s.show(j)
	if shown.State == protocol.Queued || len(shown.Processes) > 0 && shown.State != protocol.CancelRequested {
		return new(refusal(protocol.CodeBusy, fmt.Sprintf(
			"job %[1]s is %[2]s, with %[3]s alive, so it cannot be reaped; `tollrun job wait %[1]s` waits, `tollrun job cancel %[1]s` ends it",
			shown.ID, shown.State, processes(max(len(shown.Processes), 1)))))
	}
	if shown.State == protocol.Reaped {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.setTimer(j, time.Now().Add(retryPause), s.abandon)
	}
	return nil
}

func detailed(r *record) *protocol.Job {
	view := r.view()
	view.Transitions = slices.Clone(r.Life.Transitions)
	return &view
}

func (s *server) show(j *liveJob) *protocol.Job {
	s.mu.Lock()
	view, tree := detailed(&j.record), j.tree
	if view.MemoryExpected = s.queue.Expected(j.Job.ID); j.slot && !j.admitted {
		waiter := s.waiter(j)
		view.Place, view.WaitReason = waiter.Place, waiter.Reason
	}
	s.mu.Unlock()
	if tree != nil && view.State != protocol.Reaped && view.State != protocol.Completed {
		view.Processes = listProcesses(tree)
	}
	return view
}

func listProcesses(tree cgroup.Tree) (listed []protocol.Process) {
	const maxProcesses = 500
	members, _ := tree.Members()
	for _, member := range members[:min(len(members), maxProcesses)] {
		if described, err := member.Describe(); err == nil {
			command := strings.Join(redact.Argv(described.Argv), " ")
			if command == "" {
				command = described.Name
			}
			listed = append(listed, protocol.Process{PID: member.PID, Command: display.Cut(command, maxName)})
		}
	}
	return listed
}

// stop has the daemon exit once it has answered. Forced, it first cancels the live jobs.
func (s *server) stop(p peer, force bool) protocol.Reply {
	if !p.admin {
		return refusal(protocol.CodeForbidden, "only root can stop a daemon that serves several users")
	}
	s.mu.Lock()
	live := slices.Collect(maps.Values(s.jobs))
	if len(live) > 0 && !force {
		defer s.mu.Unlock()
		reply := refusal(protocol.CodeBusy, "the daemon still has "+display.Count(len(live), "live job")+"; `tollrun daemon stop --force` cancels them")
		for _, j := range live {
			reply.Jobs = append(reply.Jobs, j.view())
		}
		slices.SortFunc(reply.Jobs, byAge)
		return reply
	}
	s.stopping = true
	for _, j := range live {
		s.requestStop(j, cancelCause(&j.record, "`tollrun daemon stop --force`"))
	}
	s.mu.Unlock()

	patience := time.After(time.Duration(s.settings.current().Jobs.Grace) + stallLimit)
	for _, j := range live {
		select {
		case <-j.done:
		case <-patience: // the next daemon goes on with those that will not die
			return protocol.Reply{Agent: s.describe()}
		}
	}
	return protocol.Reply{Agent: s.describe()}
}

// exitIfStopping leaves the wrappers of cancelled jobs a moment to hear of it, or each would start a new daemon to ask.
func (s *server) exitIfStopping() {
	for range 100 {
		s.mu.Lock()
		stopping, others := s.stopping, -1
		for _, a := range s.connections {
			others += a.connections
		}
		s.mu.Unlock()
		if !stopping {
			return
		} else if others == 0 {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	s.unlisten()
	s.exit()
}

func (s *server) poolEnforcer() string {
	switch {
	case s.host.EnforcesPool():
		return "kernel"
	case s.host.Kind() != cgroup.ProcessGroup:
		return "agent"
	}
	return "none"
}
