package tracing

import (
	"errors"
	"os"
	"slices"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/proc"
)

// maxHarnesses bounds the trees that one user can make the daemon keep.
const maxHarnesses = 1000

// WatchHarness marks a harness and its descendants, unless it has done so before. Owner is the
// conversation that is calling now. The result is nil if the harness is known as
// another user's, or if this user has too many.
func (t *Tracer) WatchHarness(harness proc.Process, user Client, owner string) *Tree {
	tree, isNew := t.harnessTree(harness, user.User(), owner)
	if isNew {
		t.markTree(tree)
	}
	return tree
}

func (t *Tracer) harnessTree(harness proc.Process, user User, owner string) (tree *Tree, isNew bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if known := t.harnesses[harness]; known != nil {
		if known.User != user {
			return nil, false
		}
		known.owner = owner
		return known, false
	}
	theirs := 0
	for _, other := range t.harnesses {
		if other.User == user {
			theirs++
		}
	}
	if theirs >= maxHarnesses {
		return nil, false
	}
	tree = &Tree{User: user, Root: harness, tracer: t, harness: true, owner: owner}
	t.harnesses[harness] = tree
	return tree, true
}

// HarnessEnded notes a harness's exit. What it left behind keeps its mark.
func (t *Tracer) HarnessEnded(harness proc.Process) {
	t.mu.Lock()
	if tree := t.harnesses[harness]; tree != nil {
		tree.state.HarnessEnded = time.Now()
	}
	delete(t.harnesses, harness)
	t.mu.Unlock()
	t.setMembers()
	t.sweepSoon()
	t.announceEnd()
}

// WatchJob marks a job's processes, unless they are in a watched tree already.
func (t *Tracer) WatchJob(user Client, main proc.Process, owner string) {
	if t.Marks() && t.kernel.TreeOf(main.PID) == 0 {
		t.markTree(&Tree{User: user.User(), Root: main, tracer: t, owner: owner})
		t.sweepSoon()
	}
}

// WatchClient gives a client and its descendants a tree of their own.
func (t *Tracer) WatchClient(client Client) *Tree {
	tree := &Tree{User: client.User(), Root: client.Process, tracer: t}
	t.markTree(tree)
	return tree
}

// HarnessOf returns the innermost harness whose mark a process carries, also after that harness has ended.
func (t *Tracer) HarnessOf(pid int) (harness proc.Process, ok bool) {
	mark := t.kernel.TreeOf(pid)
	t.mu.Lock()
	tree := t.trees[mark]
	t.mu.Unlock()
	tree = tree.Harness()
	if tree == nil {
		return proc.Process{}, false
	}
	return tree.Root, true
}

// markTree marks a tree's root and the descendants that it already has, such as a harness's persistent shell.
func (t *Tracer) markTree(tree *Tree) {
	if !t.Marks() {
		return
	}
	before := t.kernel.TreeOf(tree.Root.PID)
	t.mu.Lock()
	t.lastTree++
	tree.id, tree.outer = t.lastTree, t.trees[before]
	t.trees[tree.id] = tree
	t.mu.Unlock()
	t.setMembers()

	// A child that is forked after its parent was marked inherits the mark, so one pass
	// would do if the kernel's lists of children did not skip entries while others exit.
	var err error
	for pass, fresh := 0, true; fresh && err == nil && pass < 4; pass++ {
		fresh, err = t.markDescendants(tree, tree.Root)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	tree.state.Marked = time.Now()
	if err != nil {
		tree.setIncomplete("not all of the harness's processes could be watched: " + err.Error())
	}
}

// markDescendants starts at process itself, and reports whether any got the mark just now.
func (t *Tracer) markDescendants(tree *Tree, process proc.Process) (fresh bool, err error) {
	// An on-demand daemon starts as the child of a hook.
	if process.PID == os.Getpid() || !process.Alive() {
		return false, nil
	}
	if mark := t.kernel.TreeOf(process.PID); mark != tree.id {
		if t.nestTree(tree, mark) {
			return false, nil
		}
		if err := t.kernel.Mark(process.PID, tree.id); err != nil {
			return false, err
		}
		if !process.Alive() { // no exit will remove the mark
			return false, t.kernel.Mark(process.PID, 0)
		}
		fresh = true
	}
	children, err := process.Children()
	if err != nil && !process.Alive() {
		return fresh, nil
	}
	for _, child := range children {
		marked, failure := t.markDescendants(tree, child)
		fresh, err = fresh || marked, errors.Join(err, failure)
	}
	return fresh, err
}

// nestTree handles a mark that was found beneath tree's root. If that is an older
// tree's, it keeps its mark and is put inside tree, and the result is true.
func (t *Tracer) nestTree(tree *Tree, mark bpf.Tree) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	inner := t.trees[mark]
	if inner == nil || slices.Contains(slices.Collect(tree.outwards()), inner) {
		return false
	}
	if !slices.Contains(slices.Collect(inner.outwards()), tree) {
		inner.outer = tree
		tree.setIncomplete(inner.state.Incomplete)
	}
	return true
}

// setIncomplete holds for the trees around t too. It needs the mutex.
func (t *Tree) setIncomplete(reason string) {
	for each := range t.outwards() {
		if each.state.Incomplete == "" {
			each.state.Incomplete = reason
		}
	}
}
