package tracing

import (
	"errors"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/verdict"
)

// sweepDelay gathers a burst of exits into one look at the kernel's marks.
const sweepDelay = time.Second

// liveTrees lists the trees that had a process at some moment between two times.
type liveTrees struct {
	began, ended time.Time
	marks        map[bpf.Tree]bool
}

func (t *Tracer) sweepSoon() {
	if t.Marks() && !t.sweepDue.Swap(true) {
		time.AfterFunc(sweepDelay, func() {
			t.sweepDue.Store(false)
			t.Sweep()
		})
	}
}

// Sweep brings the state of every tree up to date. A task that is posted afterwards sees the result.
func (t *Tracer) Sweep() {
	t.closing.RLock()
	defer t.closing.RUnlock()
	if t.closed {
		return
	}
	live := liveTrees{began: time.Now()}
	marks, listErr := t.kernel.Trees()
	live.marks, live.ended = marks, time.Now()
	losses, lossErr := t.kernel.Losses()
	if err := errors.Join(listErr, lossErr); err != nil {
		t.warn("list the watched trees", err)
		return
	}
	// A tree is forgotten only after its last events have been read.
	t.flushes.post(func() {
		if t.forgetEmpty(live, losses.Marks) {
			t.announceEnd()
		}
	})
}

// forgetEmpty reports whether there was a tree to forget.
func (t *Tracer) forgetEmpty(live liveTrees, lostMarks uint64) (found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	keep := map[*Tree]bool{}
	for id, tree := range t.trees {
		// The proc connector proves no absence, so its losses change nothing.
		if lostMarks > t.lostMarks && t.observer == verdict.EBPF {
			tree.setIncomplete("the kernel could not pass the tracer's mark on to every new process")
		}
		tooNew := tree.state.Marked.IsZero() || tree.state.Marked.After(live.began)
		if live.marks[id] || tooNew || t.harnesses[tree.Root] == tree {
			for each := range tree.outwards() {
				keep[each] = true
			}
		}
	}
	t.lostMarks = max(t.lostMarks, lostMarks)
	for id, tree := range t.trees {
		if !keep[tree] {
			tree.state.Empty, found = live.ended, true
			delete(t.trees, id)
		}
	}
	return found
}

func (t *Tracer) announceEnd() {
	for _, s := range t.subscribers {
		if s.subscriber.TreeEnded != nil {
			s.enqueue(s.subscriber.TreeEnded, taskBytes)
		}
	}
}
