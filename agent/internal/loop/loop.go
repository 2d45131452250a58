// Package loop holds the scheduler. It gives it the time, one event after
// another, and has the effects carried out in order, after it has let go.
package loop

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tollrun/tollrun/agent/internal/scheduler"
)

// Loop is safe for concurrent use.
type Loop struct {
	// mu is held for Handle and for a Read, which do no I/O.
	mu        sync.Mutex
	scheduler *scheduler.Scheduler
	tick      *time.Timer
	nextTick  time.Time
	closed    bool

	// ordered keeps a job's row ahead of the reply that depends on it.
	// urgent has what keeps memory from running out, which must not wait for a slow disk.
	ordered, urgent *FIFO[step]
	stop            chan struct{}
	working         sync.WaitGroup

	clients    sync.Map // scheduler.Client to *Client
	lastClient atomic.Uint64
}

// A step is an effect, or a mark that Flush waits for.
type step struct {
	effect  scheduler.Effect
	reached chan struct{}
}

// New takes over a scheduler. Effects queue up until Start.
func New(s *scheduler.Scheduler) *Loop {
	l := &Loop{scheduler: s, ordered: NewFIFO[step](), urgent: NewFIFO[step](), stop: make(chan struct{})}
	l.tick = time.AfterFunc(time.Hour, func() { l.Post(scheduler.Tick{}) })
	l.tick.Stop()
	return l
}

// Start has carryOut called for each effect. It may post events.
func (l *Loop) Start(carryOut func(scheduler.Effect)) {
	for _, steps := range []*FIFO[step]{l.ordered, l.urgent} {
		l.working.Go(func() { l.drain(steps, carryOut) })
	}
}

func (l *Loop) drain(steps *FIFO[step], carryOut func(scheduler.Effect)) {
	for stopped := false; !stopped; {
		select {
		case <-steps.Ready():
		case <-l.stop:
			stopped = true
		}
		for _, s := range steps.Take() {
			if s.reached != nil {
				close(s.reached)
			} else {
				carryOut(s.effect)
			}
		}
	}
}

// Post hands the scheduler an event. It does not wait for the effects.
func (l *Loop) Post(event scheduler.Event) {
	ordered, urgent := l.handle(event)
	if urgent {
		l.urgent.wake()
	}
	if ordered {
		l.ordered.wake()
	}
}

func (l *Loop) handle(event scheduler.Event) (ordered, urgent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false, false
	}
	for _, effect := range l.scheduler.Handle(time.Now(), event) {
		if isUrgent(effect) {
			l.urgent.push(step{effect: effect})
			urgent = true
		} else {
			l.ordered.push(step{effect: effect})
			ordered = true
		}
	}
	_, ticked := event.(scheduler.Tick)
	if next := l.scheduler.NextTick(); ticked || !next.Equal(l.nextTick) {
		l.nextTick = next
		l.tick.Stop()
		if !next.IsZero() {
			l.tick.Reset(time.Until(next))
		}
	}
	return ordered, urgent
}

func isUrgent(effect scheduler.Effect) bool {
	switch e := effect.(type) {
	case scheduler.StopTree:
		return e.Grace == 0
	case scheduler.SetLease, scheduler.FreezeTree, scheduler.PageOutTree, scheduler.StopBranch:
		return true
	}
	return false
}

// Read returns what look finds in the scheduler. Look must do no I/O.
func Read[T any](l *Loop, look func(*scheduler.Scheduler) T) T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return look(l.scheduler)
}

// Flush waits until the effects of all earlier events are carried out: the store then has what the scheduler let go of.
func (l *Loop) Flush() {
	reached := make(chan struct{})
	l.ordered.Send(step{reached: reached})
	select {
	case <-reached:
	case <-l.stop:
	}
}

// Close carries out what is queued, and ignores later events.
func (l *Loop) Close() {
	l.mu.Lock()
	l.closed = true
	l.tick.Stop()
	l.mu.Unlock()
	close(l.stop)
	l.working.Wait()
}
