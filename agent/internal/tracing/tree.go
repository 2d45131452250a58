package tracing

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/proc"
)

// daemonTree is the mark of the daemon and of what it starts.
const daemonTree bpf.Tree = 1

// A Tree is a marked process with all its descendants, wherever they move.
// Trees nest, as when one harness starts another. A process carries the mark of the innermost.
type Tree struct {
	User User
	Root proc.Process

	tracer  *Tracer
	id      bpf.Tree
	harness bool
	shared  bool // it serves more than the session that started it

	// The Tracer's mutex guards the rest.
	outer   *Tree  // the tree that Root was in before
	owner   string // the conversation of the latest call
	state   TreeState
	session *Session // set for a harness that has one
}

// TreeState is what is known of a tree's life. A time is zero until it has come.
type TreeState struct {
	// Marked is when all its processes had the mark.
	Marked time.Time
	// HarnessEnded is when its harness was found to have exited, and Empty when all the rest had too.
	HarnessEnded, Empty time.Time
	// Incomplete says why some of its processes may have no mark.
	Incomplete string
}

// Name is the root as PID@START.
func (t *Tree) Name() string { return fmt.Sprintf("%d@%d", t.Root.PID, t.Root.Start) }

// State returns what is known now.
func (t *Tree) State() TreeState {
	t.tracer.mu.Lock()
	defer t.tracer.mu.Unlock()
	return t.state
}

// Owner is the conversation or job that the tree's processes work for.
func (t *Tree) Owner() string {
	t.tracer.mu.Lock()
	defer t.tracer.mu.Unlock()
	return t.owner
}

// Lineage returns t and the trees around it, innermost first. A nil tree has none.
func (t *Tree) Lineage() []*Tree {
	if t == nil {
		return nil
	}
	t.tracer.mu.Lock()
	defer t.tracer.mu.Unlock()
	return slices.Collect(t.outwards())
}

// Within reports whether t is outer or lies inside it. A nil tree does not.
func (t *Tree) Within(outer *Tree) bool { return slices.Contains(t.Lineage(), outer) }

// Harness returns the innermost harness's tree that t is or lies inside, or nil.
func (t *Tree) Harness() *Tree {
	for _, each := range t.Lineage() {
		if each.harness {
			return each
		}
	}
	return nil
}

// outwards is Lineage for a caller that holds the mutex.
func (t *Tree) outwards() iter.Seq[*Tree] {
	return func(yield func(*Tree) bool) {
		for each := t; each != nil && yield(each); each = each.outer {
		}
	}
}
