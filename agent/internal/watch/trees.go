package watch

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/classifier"
)

const (
	// controlTree holds the daemon and its markers.
	controlTree bpf.Tree = 1
	// maxHarnesses bounds the descriptors that one user can make the daemon hold.
	maxHarnesses = 1000
)

// inits inherit a hook whose harness has died. All of a session lies beneath one.
// The pid does not tell: a harness can be the first process of its container.
var inits = []string{"systemd", "init", "tini", "docker-init", "dumb-init", "catatonit", "runit", "s6-svscan"}

// A tree is a marked process with its descendants. The Watcher's mutex guards the fields after root.
type tree struct {
	id bpf.Tree
	principal
	root cgroup.Process

	outer      *tree // the tree that root was in before
	harness    bool
	owner      string // of the latest call
	experiment *experiment
	allowed    []allowedText
	// incomplete says why some of its processes may have no mark.
	incomplete string
	// marked is when the marking ended, and gone when the tree was found empty.
	marked, gone time.Time
}

func (t *tree) name() string { return fmt.Sprintf("%d@%d", t.root.PID, t.root.Start) }

// lineage is t and the trees around it, from the inside. It needs the mutex.
func (t *tree) lineage() iter.Seq[*tree] {
	return func(yield func(*tree) bool) {
		for ; t != nil && yield(t); t = t.outer {
		}
	}
}

func (t *tree) within(outer *tree) bool {
	return t.innermost(func(each *tree) bool { return each == outer }) != nil
}

func (t *tree) innermost(matches func(*tree) bool) *tree {
	for each := range t.lineage() {
		if matches(each) {
			return each
		}
	}
	return nil
}

// Admitted watches a job's tree.
func (w *Watcher) Admitted(peer Peer, main cgroup.Process, owner string) {
	if w.observer != "" && w.stream.TreeOf(main.PID) == 0 {
		w.plant(&tree{principal: peer.principal(), root: main, owner: owner})
		w.settleSoon()
	}
}

// watchHarness returns the tree of the harness that ran a hook, or nil if there is none to be found.
func (w *Watcher) watchHarness(hook Peer, owner string) *tree {
	process, err := hook.Process.Parent()
	if err != nil {
		return nil
	}
	if known := w.knownHarness(process, hook.principal(), owner); known != nil {
		return known
	}
	described, err := process.Describe()
	if err == nil && runsOnlyHook(described.Argv) {
		if process, err = process.Parent(); err != nil {
			return nil
		}
		if known := w.knownHarness(process, hook.principal(), owner); known != nil {
			return known
		}
		described, err = process.Describe()
	}
	if err != nil || slices.Contains(inits, described.Name) || (principal{described.UID, described.Container}) != hook.principal() {
		return nil
	}
	return w.addHarness(&tree{principal: hook.principal(), root: process, harness: true, owner: owner})
}

func (w *Watcher) knownHarness(process cgroup.Process, user principal, owner string) *tree {
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.harnesses[process]
	if known == nil || known.principal != user {
		return nil
	}
	known.owner = owner
	return known
}

func runsOnlyHook(argv []string) bool {
	if len(argv) < 3 || !slices.Contains([]string{"sh", "bash", "dash", "zsh", "ash", "ksh"}, path.Base(argv[0])) {
		return false
	}
	option := slices.IndexFunc(argv, func(word string) bool {
		return strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.Contains(word, "c")
	})
	if option < 0 || option+1 == len(argv) {
		return false
	}
	commands, _ := classifier.Commands(argv[option+1])
	return len(commands) == 1 && slices.Contains(commands[0].Argv, "hook")
}

func (w *Watcher) addHarness(t *tree) *tree {
	w.mu.Lock()
	rival, theirs := w.harnesses[t.root], 0
	for _, other := range w.harnesses {
		if other.principal == t.principal {
			theirs++
		}
	}
	if rival != nil || theirs >= maxHarnesses {
		w.mu.Unlock()
		return rival
	}
	w.harnesses[t.root] = t
	w.mu.Unlock()

	w.plant(t)
	w.working.Go(func() {
		if err := t.root.Wait(w.ctx); w.ctx.Err() == nil {
			w.warn("wait for a harness", err)
		}
		w.mu.Lock()
		delete(w.harnesses, t.root)
		w.mu.Unlock()
		w.settleSoon()
		w.options.Idle()
	})
	return t
}

// plant marks a tree's root and the descendants that it already has, such as a harness's persistent shell.
func (w *Watcher) plant(t *tree) {
	if w.observer == "" {
		return
	}
	w.mu.Lock()
	w.lastTree++
	t.id, t.outer = w.lastTree, w.trees[w.stream.TreeOf(t.root.PID)]
	w.trees[t.id] = t
	w.mu.Unlock()

	// A child that is forked after its parent was marked inherits the mark, so one pass
	// would do if the kernel's lists of children did not skip entries while others exit.
	var err error
	for pass, fresh := 0, true; fresh && err == nil && pass < 4; pass++ {
		fresh, err = w.markFamily(t, t.root)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.marked = now(); err != nil {
		t.incomplete = "not all of the harness's processes could be watched: " + err.Error()
	}
}

// markFamily reports whether any process got the mark just now.
func (w *Watcher) markFamily(t *tree, process cgroup.Process) (fresh bool, err error) {
	// An on-demand daemon starts as the child of a hook.
	if process.PID == os.Getpid() || !process.Alive() {
		return false, nil
	}
	if mark := w.stream.TreeOf(process.PID); mark != t.id {
		if w.enclose(t, mark) {
			return false, nil
		}
		if err := w.stream.Mark(process.PID, t.id); err != nil {
			return false, err
		}
		if !process.Alive() { // no exit will remove the mark
			return false, w.stream.Mark(process.PID, 0)
		}
		fresh = true
	}
	children, err := childrenOf(process)
	for _, child := range children {
		marked, failure := w.markFamily(t, child)
		fresh, err = fresh || marked, errors.Join(err, failure)
	}
	return fresh, err
}

// enclose puts an older tree that was found beneath t's root inside t, and reports whether mark names one.
func (w *Watcher) enclose(t *tree, mark bpf.Tree) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	inner := w.trees[mark]
	if inner == nil || t.within(inner) {
		return false
	}
	if !inner.within(t) {
		inner.outer = t
	}
	return true
}

// childrenOf spares a job's start the reading of the whole process table.
func childrenOf(process cgroup.Process) (children []cgroup.Process, err error) {
	dir := fmt.Sprintf("/proc/%d/task/", process.PID)
	threads, _ := os.ReadDir(dir) // a process that has ended has no children
	for _, thread := range threads {
		list, err := os.ReadFile(dir + thread.Name() + "/children")
		if errors.Is(err, fs.ErrNotExist) && thread.Name() == strconv.Itoa(process.PID) && process.Alive() {
			return process.Children() // a kernel without CONFIG_PROC_CHILDREN
		}
		for field := range strings.FieldsSeq(string(list)) {
			pid, _ := strconv.Atoi(field)
			if child, err := cgroup.FindProcess(pid); err == nil {
				children = append(children, child)
			}
		}
	}
	return children, nil
}

// forgetEmpty drops the trees that had no process when a census began. It needs the mutex.
func (w *Watcher) forgetEmpty(c census) {
	living := map[*tree]bool{}
	for id, t := range w.trees {
		if c.living[id] || t.marked.IsZero() || t.marked.After(c.began) || w.harnesses[t.root] == t {
			for each := range t.lineage() {
				living[each] = true
			}
		}
	}
	maps.DeleteFunc(w.trees, func(_ bpf.Tree, t *tree) bool {
		if !living[t] {
			t.gone = c.ended
		}
		return !living[t]
	})
}

// A census lists the trees that have a process.
type census struct {
	began, ended time.Time
	living       map[bpf.Tree]bool
}
