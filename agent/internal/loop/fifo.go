package loop

import "sync"

// FIFO is an unbounded queue with one reader, so that a sender never waits. The zero value is not ready: use NewFIFO.
type FIFO[T any] struct {
	mu    sync.Mutex
	items []T
	ready chan struct{}
}

// NewFIFO returns an empty queue.
func NewFIFO[T any]() *FIFO[T] { return &FIFO[T]{ready: make(chan struct{}, 1)} }

// Send appends an item and wakes the reader.
func (f *FIFO[T]) Send(item T) {
	f.push(item)
	f.wake()
}

func (f *FIFO[T]) push(item T) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.items = append(f.items, item)
}

func (f *FIFO[T]) wake() {
	select {
	case f.ready <- struct{}{}:
	default:
	}
}

// Ready receives after a Send.
func (f *FIFO[T]) Ready() <-chan struct{} { return f.ready }

// Take removes and returns all items, oldest first.
func (f *FIFO[T]) Take() []T {
	f.mu.Lock()
	defer f.mu.Unlock()
	items := f.items
	f.items = nil
	return items
}
