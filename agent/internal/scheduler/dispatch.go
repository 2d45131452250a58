package scheduler

import (
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/memory"
	"github.com/tollrun/tollrun/agent/internal/queue"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

// grantLifetime is how long a slot waits for the call's shell. If a permission
// prompt takes longer, the call is frozen at its start, and is the next to get a slot.
const grantLifetime = 5 * time.Second

// dispatch starts every waiter that may start now, and carries out the memory
// plan but for its kill. It returns the job that the plan would end, if any.
func (s *Scheduler) dispatch() (victim *liveJob) {
	s.replan = false
	if s.stopping {
		return nil
	}
	var jobs []*liveJob
	for admitted := true; admitted; {
		var snapshot memory.Snapshot
		snapshot, jobs = s.snapshot(s.machine)
		s.plan = memory.Decide(snapshot)
		ids := s.queue.Admit(s.now, s.room(jobs))
		for _, id := range ids {
			s.admit(s.jobs[id])
		}
		admitted = len(ids) > 0
	}
	for i, j := range jobs {
		order := s.plan.Orders[i]
		j.claim = order.Claim
		if j.hasTree() && !j.waits() {
			s.obey(j, order)
		}
		if order.Action == memory.End && j.hasTree() {
			victim = j
		}
	}
	s.releaseBatches()
	s.prepareNext()
	s.announcePlaces()
	return victim
}

// room passes the plan's word on each waiter on to the queue.
func (s *Scheduler) room(jobs []*liveJob) queue.Room {
	room := queue.Room{Outside: s.trend.outside, NoMemory: map[string]string{}}
	where := "on the machine"
	if s.plan.PoolBound {
		where = "in the pool"
	}
	for i, j := range jobs {
		switch size := j.past().History.Size; {
		case s.plan.Orders[i].Action == memory.GiveWay:
			room.NoMemory[j.ID] = "memory is kept for a job that is ahead"
		case s.plan.Orders[i].Action != memory.Wait:
		case size > 0:
			room.NoMemory[j.ID] = fmt.Sprintf("no memory %s for %s", where, display.Size(size))
		default:
			room.NoMemory[j.ID] = fmt.Sprintf("no memory %s for a command of unknown size", where)
		}
	}
	return room
}

// obey carries out the plan for a job that is past its wait.
func (s *Scheduler) obey(j *liveJob, order memory.Order) {
	if order.Lease != j.lease || order.NoSwap != j.noSwap || j.last.Inner > 0 {
		j.lease, j.noSwap = order.Lease, order.NoSwap
		s.emit(SetLease{j.ID, j.lease + j.last.Inner, j.noSwap})
	}
	switch order.Action {
	case memory.Run:
		s.thawInMidRun(j)
	case memory.Freeze, memory.PageOut:
		if j.freeze == nil {
			j.WaitedFor = "paused until there is memory for it"
			s.recordDecision(j, "frozen")
			s.beginFreeze(j)
		}
		if paging := order.Action == memory.PageOut; paging != j.freeze.paging {
			j.freeze.paging = paging
			s.emit(PageOutTree{j.ID, paging})
		}
	}
}

func (s *Scheduler) recordDecision(j *liveJob, action string) {
	j.Decide(protocol.Decision{
		Time: s.now, Action: action, Memory: j.size(), Claim: j.claim, Capacity: s.plan.Capacity, Free: s.plan.Free, FreeSwap: s.plan.Swap,
	})
}

// admit gives a waiter its slot.
func (s *Scheduler) admit(j *liveJob) {
	j.slot = hasSlot
	switch {
	case j.hasTree():
		s.resumeInTurn(j)
	case j.Life.Unwrapped:
		s.grant(j)
	default:
		s.startTree(j)
	}
}

func (s *Scheduler) startTree(j *liveJob) {
	j.phase = starting
	s.emit(StartTree{j.Clone()})
}

// prepareNext contains the waiters that are likely to start next. Moving a
// process into a cgroup waits for an RCU grace period, which is most of a start.
func (s *Scheduler) prepareNext() {
	if !s.options.HasCgroups {
		return
	}
	for _, id := range s.queue.Next() {
		if j := s.jobs[id]; j.phase == treeless && !j.Life.Unwrapped {
			j.phase = prepared
			s.emit(PrepareTree{j.Clone()})
		}
	}
}

// grant lets a hook go. The slot is kept for the shell that the harness is about to start.
func (s *Scheduler) grant(j *liveJob) {
	j.phase = starting
	j.granted = s.now
	j.claimBy = s.now.Add(grantLifetime)
	if call := s.callOf(j); call != nil {
		call.Began = s.now
	}
	s.countWait(j)
	s.emit(SampleSoon{})
	if j.caller == nil {
		return
	}
	turn := &protocol.Turn{}
	if j.Waited >= noticeableWait {
		turn.Message = fmt.Sprintf("tollrun: this command waited %s for its turn, %s. The command itself was not slow.", display.Duration(j.Waited), j.waitCause())
	}
	s.answerCaller(j, protocol.Reply{Event: protocol.EventAdmitted, Job: new(j.View()), Turn: turn, Notices: j.caller.notices})
}

// countWait ends a job's wait in the queue before its start.
func (s *Scheduler) countWait(j *liveJob) {
	waited := s.now.Sub(j.Created)
	if j.WaitedFor != "" {
		j.Waited = waited
	}
	s.emit(JobAdmitted{j.Resource, waited})
}

// resumeInTurn lets a job that already runs go on, now that it has its slot.
func (s *Scheduler) resumeInTurn(j *liveJob) {
	waited := j.frozenSince(s.now)
	if waited >= noticeableWait {
		s.informModel(j, fmt.Sprintf("%s was paused for %s until its turn came, %s. The command itself was not slow.",
			j.named(), display.Duration(waited), j.waitCause()))
	}
	if p := j.program; p != nil {
		p.began = s.now
		p.before = s.measured(j)
	}
	s.emit(JobAdmitted{j.Resource, waited})
	s.thaw(j)
	if j.Run.NeedsTurn {
		j.Run.NeedsTurn = false
		s.save(j)
	}
}

// queueAtStart enters a job that has not started into the queue.
func (s *Scheduler) queueAtStart(j *liveJob) {
	s.enqueue(j)
	s.dispatch()
	if j.waits() {
		s.noteWait(j)
		s.save(j)
	}
}

// queueRunning enters a job that already runs into the queue: a background check, one
// whose grant lapsed, or a script with a heavy program. It is frozen only if it has to wait.
func (s *Scheduler) queueRunning(j *liveJob) {
	// A wrapper inside the job has its own turn. Freezing it, or waiting behind it, would deadlock.
	if len(s.where(func(child *liveJob) bool { return child.Parent == j.ID && child.inQueue() })) > 0 {
		j.program = nil
		j.Run.NeedsTurn = false
		return
	}
	s.enqueue(j)
	s.startIfTied(j)
	s.dispatch()
	if j.waits() {
		s.noteWait(j)
		s.beginFreeze(j)
	}
}

// startIfTied lets a running job pass the queue if its wait would hold up a lock or run down a timer.
func (s *Scheduler) startIfTied(j *liveJob) {
	if j.waits() && j.last.Ties != (Ties{}) {
		j.Note("it did not wait for its turn, since it holds a lock or runs beneath a timer")
		s.queue.Force(j.ID, s.now)
		s.replan = true
	}
}
