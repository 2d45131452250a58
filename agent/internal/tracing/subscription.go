package tracing

import (
	"errors"
	"sync"
	"time"

	"github.com/tollrun/tollrun/bpf"
)

const (
	// maxQueuedBytes bounds what waits for a subscriber that hangs, as on a dead network file system.
	maxQueuedBytes = 8 << 20
	// taskBytes is what a task counts for against that bound.
	taskBytes = 1 << 10
	// catchUpLimit is how long anybody waits for a subscriber.
	catchUpLimit = 10 * time.Second
)

// ErrBehind says that a subscriber did not get through its queue in time.
var ErrBehind = errors.New("the daemon is more than 10s behind the tracer")

// An Event is the exec or exit of git, a kill by name, the hook or a marker.
type Event struct {
	bpf.Event
	Tree *Tree // nil outside the watched trees
	// StepOf is the git command, such as "subtree", that started this one for its own work.
	StepOf string
}

// FromDaemon reports whether the daemon itself started the process.
func (e Event) FromDaemon() bool { return e.Event.Tree == daemonTree }

// Size estimates the memory that keeping the event takes.
func (e Event) Size() int {
	size := 256 + len(e.Path) + len(e.Dir)
	for _, word := range e.Argv {
		size += 16 + len(word)
	}
	return size
}

// A Subscriber's functions run one at a time, on a goroutine of its own.
type Subscriber struct {
	Event func(Event)
	// TreeEnded, if set, is called after a harness has exited or a tree was found empty.
	TreeEnded func()
}

// A Subscription is the queue of events and tasks for one Subscriber.
type Subscription struct {
	tracer     *Tracer
	subscriber Subscriber
	done       chan struct{}

	mu      sync.Mutex
	ready   sync.Cond
	queue   []queued
	bytes   int
	dropped uint64
	closed  bool
}

type queued struct {
	run   func()
	bytes int
}

// Subscribe must be called before Start.
func (t *Tracer) Subscribe(subscriber Subscriber) *Subscription {
	s := &Subscription{tracer: t, subscriber: subscriber, done: make(chan struct{})}
	s.ready.L = &s.mu
	t.subscribers = append(t.subscribers, s)
	go s.serve()
	return s
}

// Post runs a task on the subscriber's goroutine, after every event that happened before the call.
func (s *Subscription) Post(task func()) {
	s.tracer.flushes.post(func() { s.enqueue(task, taskBytes) })
}

// Await is Post, and waits for the task. After ErrBehind the task may still run.
func (s *Subscription) Await(task func()) error {
	finished := make(chan struct{})
	s.Post(func() {
		task()
		close(finished)
	})
	select {
	case <-finished:
		return nil
	case <-s.done:
		return errors.New("the daemon is exiting")
	case <-time.After(catchUpLimit):
		return ErrBehind
	}
}

// Losses counts what this subscriber has missed so far, in the kernel or in its own queue.
func (s *Subscription) Losses() (bpf.Losses, error) {
	losses, err := s.tracer.kernel.Losses()
	s.mu.Lock()
	defer s.mu.Unlock()
	losses.Events += s.tracer.unreadable.Load() + s.dropped
	return losses, err
}

// Close drops what is queued, and waits for the function that runs now.
func (s *Subscription) Close() {
	s.mu.Lock()
	s.closed, s.queue = true, nil
	s.ready.Signal()
	s.mu.Unlock()
	<-s.done
}

func (s *Subscription) enqueueEvent(event Event) {
	s.enqueue(func() { s.subscriber.Event(event) }, event.Size())
}

// enqueue never blocks. What does not fit counts as lost.
func (s *Subscription) enqueue(run func(), bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.bytes+bytes > maxQueuedBytes {
		s.dropped++
		return
	}
	s.queue = append(s.queue, queued{run, bytes})
	s.bytes += bytes
	s.ready.Signal()
}

func (s *Subscription) serve() {
	defer close(s.done)
	for run := s.next(); run != nil; run = s.next() {
		run()
	}
}

// next returns nil after Close.
func (s *Subscription) next() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) == 0 {
		if s.closed {
			return nil
		}
		s.ready.Wait()
	}
	first := s.queue[0]
	s.queue[0] = queued{}
	s.queue = s.queue[1:]
	s.bytes -= first.bytes
	return first.run
}
