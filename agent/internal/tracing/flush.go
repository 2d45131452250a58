package tracing

import (
	"os"
	"sync"

	"github.com/tollrun/tollrun/bpf"
)

// A flushQueue runs tasks on the reader's goroutine, each after all the events that came before it.
//
// The kernel may answer several flushes at once, so only one is under way at a
// time: the one for the due tasks. Tasks that come meanwhile wait for the next.
type flushQueue struct {
	flush func() error

	mu         sync.Mutex
	due, later []func()
}

// post does not wait for the task, which must not block.
func (q *flushQueue) post(task func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.later = append(q.later, task)
	q.flushForLater()
}

func (q *flushQueue) runDue() {
	q.mu.Lock()
	due := q.due
	q.due = nil
	q.flushForLater()
	q.mu.Unlock()
	for _, task := range due {
		task()
	}
}

// flushForLater needs mu.
func (q *flushQueue) flushForLater() {
	if len(q.due) == 0 && len(q.later) > 0 && q.flush() == nil {
		q.due, q.later = q.later, nil
	}
}

// noTracer reports no events but answers flushes, so that tasks run as they do with a real one.
type noTracer struct{ flushed, closed chan struct{} }

func newNoTracer() noTracer {
	return noTracer{flushed: make(chan struct{}, 1), closed: make(chan struct{})}
}

func (t noTracer) Read() (bpf.Event, error) {
	select {
	case <-t.flushed:
		return bpf.Event{}, bpf.ErrFlushed
	case <-t.closed:
		return bpf.Event{}, os.ErrClosed
	}
}

func (t noTracer) Flush() error {
	select {
	case t.flushed <- struct{}{}:
	default:
	}
	return nil
}

func (t noTracer) Close() error {
	close(t.closed)
	return nil
}

func (noTracer) Mark(int, bpf.Tree) error          { return nil }
func (noTracer) TreeOf(int) bpf.Tree               { return 0 }
func (noTracer) Trees() (map[bpf.Tree]bool, error) { return nil, nil }
func (noTracer) Losses() (bpf.Losses, error)       { return bpf.Losses{}, nil }
