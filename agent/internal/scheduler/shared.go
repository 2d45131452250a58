package scheduler

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// ServerFound is a shared server that no job holds any more. It becomes a job of its own, in no session.
type ServerFound struct {
	Process proc.Process
	Server  job.Server
	Facts   job.Facts
	// From is what started it, of which the user and the owner are kept. Session stands in where there was no job.
	From    job.Record
	Session string
}

func (e ServerFound) apply(s *Scheduler) {
	from := e.From
	if started := s.session(e.Session); started != nil {
		from.User, from.UserName = started.User, started.UserName
		from.Owner = started.Owner()
		from.Worktree, from.Branch = started.Worktree, started.Branch
		from.Run.Limits.Processes = started.MaxProcesses
	}
	if known := s.byMain[e.Process]; known != nil && known.Kind == protocol.Shared || from.Owner == "" || s.stopping || s.hasAllItsJobs(from.User) {
		return
	}
	r := job.Record{Facts: e.Facts, Run: job.Run{
		Main: e.Process, Server: e.Server, Background: true, Conversation: from.Run.Conversation, Limits: job.Limits{Processes: from.Run.Limits.Processes},
	}}
	r.Kind = protocol.Shared
	r.User, r.UserName = from.User, from.UserName
	r.Owner = from.Owner
	r.Worktree, r.Branch = from.Worktree, from.Branch
	j := s.add(r, false)
	j.Life.Unwrapped = true
	j.Life.Yield(s.now, "it serves whoever asks")
	s.startTree(j)
}

// lendToClients counts what a build daemon has just grown and computed as the work of its client, if it has just one.
func (s *Scheduler) lendToClients(daemon *liveJob, next Sample) {
	var client *liveJob
	for _, id := range daemon.last.Clients {
		if former := s.jobs[id]; former != nil {
			former.handedOff.cores = 0
		}
	}
	for _, id := range next.Clients {
		if client = s.jobs[id]; client != nil {
			client.handedOff.ever = true
			client.handedOff.cores = daemon.trend.cores / float64(len(next.Clients))
		}
	}
	if client == nil || len(next.Clients) > 1 {
		return
	}
	lent := &client.handedOff
	lent.size += next.Memory + next.Swapped - daemon.size()
	lent.peak = max(lent.peak, lent.size+client.size())
	lent.cpu += max(next.CPU-daemon.last.CPU, 0)
	lent.cpuWait += max(next.CPUWait-daemon.last.CPUWait, 0)
	if client.program != nil {
		client.program.peak = max(client.program.peak, lent.size+client.size())
	}
}

// BranchStopped answers a StopBranch. Branch describes what was killed, and is empty if that would have been the server itself.
type BranchStopped struct {
	StopBranch
	Branch string
}

func (e BranchStopped) apply(s *Scheduler) {
	j := s.jobs[e.ID]
	if j == nil {
		return
	}
	j.pruned, j.sparing = s.now, false
	switch {
	case e.Branch != "":
		line := e.Branch + " " + e.Cause.Explanation
		j.Note(line)
		s.warnUsers(j, fmt.Sprintf("inside %s, which runs on, %s", j.named(), line))
		s.save(j)
	case j.Run.Server != job.Multiplexer:
		s.requestStop(j, e.Cause)
	}
}

// noteUsers remembers who calls a multiplexer. Nothing tells which of them started what runs in a pane.
func (s *Scheduler) noteUsers(user job.User, owner string, steps [][]string) {
	const mostUsers = 16
	for _, j := range s.started {
		if j.Run.Server != job.Multiplexer || j.User != user || j.Owner == owner || slices.Contains(j.users, owner) {
			continue
		}
		program, _, _ := strings.Cut(j.Label, " ") // as in "tmux server"
		if slices.ContainsFunc(steps, func(step []string) bool { return path.Base(step[0]) == program }) {
			j.users = append(j.users[max(len(j.users)-mostUsers+1, 0):], owner)
		}
	}
}

// warnUsers tells the model that started a shared server, and those that have used it since.
func (s *Scheduler) warnUsers(j *liveJob, line string) {
	s.warnModel(j, line)
	for _, owner := range j.users {
		s.news.Add(session.Item{User: j.User, Job: j.ID, Owner: owner, Message: "tollrun: " + line})
	}
}

// outlivesKill is true for a server, which may well replace a worker that the kernel has killed.
// A limit that the user set is for all of it, and systemd-oomd leaves nothing of it.
func (j *liveJob) outlivesKill() bool {
	serves := j.Kind == protocol.Service || j.Kind == protocol.Helper
	return j.Kind == protocol.Shared || serves && j.Run.Limits.Memory == 0 && j.last.OOM != cgroup.SystemdOOMD
}

// tellOfKills warns of each kill for memory that does not end the job.
func (s *Scheduler) tellOfKills(j *liveJob) {
	if j.last.Kills <= j.Run.Kills || !j.Life.Active() || !j.outlivesKill() {
		return
	}
	const what = " was killed because memory ran out; this is not a test failure"
	if j.Run.Kills == 0 {
		j.Note("a process of it" + what)
	}
	j.Run.Kills = j.last.Kills
	s.warnUsers(j, "a process inside "+j.named()+what+". Any others run on, so check that it still works.")
	s.save(j)
}
