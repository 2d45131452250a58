//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package proc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// exitQueue is one kqueue, and so one thread, for all waits. The runtime's own
// poller does not take a kqueue on every system.
type exitQueue struct {
	fd      int
	mu      sync.Mutex
	waiting map[int][]chan struct{}
}

var exits = sync.OnceValues(func() (*exitQueue, error) {
	fd, err := unix.Kqueue()
	if err != nil {
		return nil, fmt.Errorf("open a kqueue: %w", err)
	}
	q := &exitQueue{fd: fd, waiting: make(map[int][]chan struct{})}
	go q.deliver()
	return q, nil
})

func (q *exitQueue) deliver() {
	events := make([]unix.Kevent_t, 16)
	for {
		n, err := unix.Kevent(q.fd, nil, events, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			panic(fmt.Errorf("read our own kqueue: %w", err))
		}
		q.mu.Lock()
		for _, event := range events[:n] {
			for _, exited := range q.waiting[int(event.Ident)] {
				close(exited)
			}
			delete(q.waiting, int(event.Ident))
		}
		q.mu.Unlock()
	}
}

func (q *exitQueue) watch(pid int, exited chan struct{}) error {
	change := make([]unix.Kevent_t, 1)
	unix.SetKevent(&change[0], pid, unix.EVFILT_PROC, unix.EV_ADD|unix.EV_ONESHOT)
	change[0].Fflags = unix.NOTE_EXIT
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, err := unix.Kevent(q.fd, change, nil, nil); err != nil {
		return err
	}
	q.waiting[pid] = append(q.waiting[pid], exited)
	return nil
}

func (q *exitQueue) forget(pid int, exited chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting[pid] = slices.DeleteFunc(q.waiting[pid], func(c chan struct{}) bool { return c == exited })
	if len(q.waiting[pid]) == 0 {
		delete(q.waiting, pid)
	}
}

// Wait returns nil once the process has ended. All waits share one thread.
func (p Process) Wait(ctx context.Context) error {
	q, err := exits()
	if err != nil {
		return err
	}
	exited := make(chan struct{})
	err = q.watch(p.PID, exited)
	defer q.forget(p.PID, exited)
	if errors.Is(err, unix.ESRCH) || !p.Alive() {
		return nil
	} else if err != nil {
		return fmt.Errorf("watch process %d: %w", p.PID, err)
	}
	select {
	case <-exited:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
