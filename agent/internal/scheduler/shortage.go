package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/memory"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// This file ends a job for want of memory, and explains that.

// needLess is the remedy for a job that would not fit by itself.
const needLess = "Make it need less memory, as with fewer workers or a smaller input"

// endForShortage ends the job that the plan has chosen.
func (s *Scheduler) endForShortage(j *liveJob) {
	switch {
	case j.isIdleBuildDaemon():
		s.kill(j, job.Cause{Outcome: protocol.Cancelled, Runaway: true, Explanation: "was ended while it was idle, because memory was short. It starts again by itself"})
	case s.plan.PoolBound:
		s.endForMemory(j, cgroup.PoolLimit)
	default:
		s.endAmongPeers(j, "was killed because the machine was about to run out of memory", s.closePrograms())
	}
}

// endForMemory ends a job that has run into a limit, or in which a process was killed at one.
func (s *Scheduler) endForMemory(j *liveJob, limit cgroup.OOM) {
	switch limit {
	case cgroup.OwnLimit:
		if j.Run.Limits.Memory != s.settings.Pool {
			s.endAtLimit(j, "was killed at its memory limit of "+display.Size(j.Run.Limits.Memory), "To allow more, raise "+j.Run.Limits.MemoryFrom)
			return
		}
		fallthrough
	case cgroup.PoolLimit:
		what := "was killed because the memory pool of " + display.Size(s.settings.Pool) + ", which all jobs share, ran out"
		if len(s.peersOf(j)) == 0 {
			what = "was killed at its memory limit of " + display.Size(s.settings.Pool) + ", the whole pool"
		}
		s.endAmongPeers(j, what, "raise admission.pool in "+s.settings.File)
	case cgroup.CallerLimit:
		if j.Container != "" {
			s.endAtLimit(j, "was killed at the memory limit of its container "+j.Container, "To allow more, raise the container's limit")
		} else {
			s.endAtLimit(j, "was killed at a memory limit that its caller was already under", "To allow more, raise the limit of that cgroup or container")
		}
	case cgroup.SystemdOOMD:
		s.endAmongPeers(j, "was killed by systemd-oomd because the machine was short of memory", s.closePrograms())
	default:
		s.endAmongPeers(j, "was killed by the kernel because the machine ran out of memory", s.closePrograms())
	}
}

func (s *Scheduler) closePrograms() string {
	var jobs int64
	for _, j := range s.started {
		jobs += j.last.Memory
	}
	others := max(s.machine.Total-s.machine.Available-jobs, 0)
	return fmt.Sprintf("ask the user to add swap or close other programs, which hold %s of the machine's %s", display.Size(others), display.Size(s.machine.Total))
}

func (s *Scheduler) endAtLimit(j *liveJob, what, remedy string) {
	cause := runawayCause(j, protocol.OOM, what, remedy)
	cause.Alone = true // no peer has any part in it
	s.kill(j, cause)
}

// endAmongPeers says who holds the memory, and that a retry will have more only if it will.
func (s *Scheduler) endAmongPeers(j *liveJob, what, lastResort string) {
	peers := s.peersOf(j)
	var passing int64
	var lasting []*liveJob
	for _, peer := range peers {
		if s.role(peer) < memory.Idle {
			passing += peer.size()
		} else {
			lasting = append(lasting, peer)
		}
	}
	remedy := needLess + ", or " + lastResort
	switch retryHelps := passing > j.size()/8 && s.role(j) < memory.Lasting; {
	case retryHelps && !j.retryTakesTurn():
		remedy = fmt.Sprintf("Run it again once the jobs that will finish are over, which frees %s", display.Size(passing))
	case retryHelps:
		remedy = fmt.Sprintf("Run it again: it keeps its place, and waits for the jobs that will finish, which frees %s", display.Size(passing))
		s.keepPlace(j, false)
	case len(lasting) > 0:
		remedy = "They will not finish by themselves, so a retry will not help until they are ended. " + remedy
		s.tellHolders(j, lasting)
	}
	if len(peers) > 0 {
		remedy = "Other memory is held by " + describeMemory(j, peers) + ". " + remedy
	}
	cause := runawayCause(j, protocol.OOM, what, remedy)
	cause.Alone = len(peers) == 0
	s.kill(j, cause)
}

// retryTakesTurn is true for a check, and for a call that a kill teaches to be one.
func (j *liveJob) retryTakesTurn() bool {
	return j.Kind == protocol.Admitted || j.program != nil || j.Kind == protocol.Call && j.Run.Key != ""
}

func (s *Scheduler) kill(j *liveJob, cause job.Cause) {
	s.recordDecision(j, "killed")
	s.stopRunaway(j, TookMemory, cause)
}

// peersOf lists the other jobs, largest first, or none if all of them hold too little to matter.
func (s *Scheduler) peersOf(j *liveJob) []*liveJob {
	peers := slices.DeleteFunc(slices.Clone(s.started), func(peer *liveJob) bool { return peer == j || !peer.Life.Active() })
	all := totalSize(peers)
	if all <= j.size()/8 {
		return nil
	}
	slices.SortStableFunc(peers, func(a, b *liveJob) int { return cmp.Compare(b.size(), a.size()) })
	return slices.DeleteFunc(peers, func(peer *liveJob) bool { return peer.size() < min(all/64, peers[0].size()) })
}

func totalSize(jobs []*liveJob) (total int64) {
	for _, j := range jobs {
		total += j.size()
	}
	return total
}

// describeMemory names the largest holders to j's owner.
func describeMemory(j *liveJob, holders []*liveJob) string {
	const named = 3
	var names []string
	for _, holder := range holders[:min(len(holders), named)] {
		names = append(names, fmt.Sprintf("%s (%s)", holder.nameFor(j), display.Size(holder.size())))
	}
	if len(holders) > named {
		names = append(names, fmt.Sprintf("%d more (%s)", len(holders)-named, display.Size(totalSize(holders[named:]))))
	}
	return strings.Join(names, ", ")
}

// tellHolders lets the other owners know what their servers and helpers have cost a peer.
func (s *Scheduler) tellHolders(killed *liveJob, lasting []*liveJob) {
	for len(lasting) > 0 {
		first := lasting[0]
		sameOwner := func(j *liveJob) bool { return j.User == first.User && j.Owner == first.Owner }
		theirs := slices.DeleteFunc(slices.Clone(lasting), func(j *liveJob) bool { return !sameOwner(j) })
		lasting = slices.DeleteFunc(lasting, sameOwner)
		if !sameOwner(killed) && totalSize(theirs) > killed.size()/8 {
			s.warnModel(first, fmt.Sprintf("%s was killed for want of memory, while you hold %s in %s. End what you no longer need with `tollrun job cancel ID`.",
				killed.nameFor(first), display.Size(totalSize(theirs)), describeMemory(first, theirs)))
		}
	}
}
