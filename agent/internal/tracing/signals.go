package tracing

import (
	"errors"
	"os"
	"sync"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/proc"
)

// A Session is a harness whose processes the kernel keeps from signalling those of other sessions.
type Session struct {
	// Outer is the harness of the session that started it, if any.
	Outer   proc.Process
	Allowed bpf.Allowance
}

// A Crossing is a signal between the sessions of two harnesses.
type Crossing struct {
	bpf.Crossing
	From, To proc.Process
}

// signalGuard keeps the kernel's table of sessions in step with the trees.
type signalGuard struct {
	kernel  bpf.SignalGuard
	setting sync.Mutex

	mu       sync.Mutex
	handled  uint64
	progress chan struct{} // closed and replaced with each crossing
}

// GuardSignals has the kernel refuse signals between sessions until Close, and hands each
// such signal to crossed. Call it before Start. The error says why the kernel cannot.
func (t *Tracer) GuardSignals(crossed func(Crossing)) error {
	kernel, err := bpf.GuardOf(t.kernel)
	if err != nil {
		return err
	}
	t.guard = &signalGuard{kernel: kernel, progress: make(chan struct{})}
	t.working.Go(func() { t.readCrossings(crossed) })
	return nil
}

func (t *Tracer) readCrossings(crossed func(Crossing)) {
	g := t.guard
	for {
		raw, err := g.kernel.Read()
		if err != nil {
			if !errors.Is(err, os.ErrClosed) {
				t.warn("read the refused signals", err)
			}
			return
		}
		t.mu.Lock()
		from, to := t.trees[raw.From], t.trees[raw.To]
		t.mu.Unlock()
		if from != nil && to != nil {
			crossed(Crossing{raw, from.Root, to.Root})
		}
		g.mu.Lock()
		g.handled++
		close(g.progress)
		g.progress = make(chan struct{})
		g.mu.Unlock()
	}
}

// AwaitCrossings returns once every signal so far has been handed on, or after a second.
func (t *Tracer) AwaitCrossings() {
	g := t.guard
	if g == nil {
		return
	}
	for reported, late := g.kernel.Reported(), time.After(time.Second); ; {
		g.mu.Lock()
		done, progress := g.handled >= reported, g.progress
		g.mu.Unlock()
		if done {
			return
		}
		select {
		case <-progress:
		case <-late:
			return
		}
	}
}

// SetSession says that a watched harness has a session. That holds until the harness ends.
func (t *Tracer) SetSession(harness proc.Process, session Session) {
	t.mu.Lock()
	if tree := t.harnesses[harness]; tree != nil {
		tree.session = &session
	}
	t.mu.Unlock()
	t.setMembers()
}

// Share takes a process and its descendants out of their session, as a server that others use too.
func (t *Tracer) Share(p proc.Process) {
	mark := t.kernel.TreeOf(p.PID)
	t.mu.Lock()
	tree := t.trees[mark]
	inSession := tree.sessionTree() != nil && tree.Root != p
	t.mu.Unlock()
	if inSession {
		t.markTree(&Tree{User: tree.User, Root: p, tracer: t, owner: tree.Owner(), shared: true})
	}
}

// Rejoin marks a process that a session left behind under an earlier daemon, and its descendants.
func (t *Tracer) Rejoin(harness, p proc.Process) {
	t.mu.Lock()
	tree := t.harnesses[harness]
	t.mu.Unlock()
	if tree != nil && t.Marks() && t.kernel.TreeOf(p.PID) == 0 {
		_, err := t.markDescendants(tree, p)
		t.warn("mark a session's process", err)
	}
}

// SessionOf returns the harness of the session whose mark a process carries, also after that has ended.
func (t *Tracer) SessionOf(pid int) (harness proc.Process) {
	mark := t.kernel.TreeOf(pid)
	t.mu.Lock()
	defer t.mu.Unlock()
	if tree := t.trees[mark].sessionTree(); tree != nil {
		return tree.Root
	}
	return proc.Process{}
}

// sessionTree is that of the innermost session around t, or nil. It needs the mutex.
func (t *Tree) sessionTree() *Tree {
	for each := range t.outwards() {
		if each.shared {
			break
		}
		if each.session != nil {
			return each
		}
	}
	return nil
}

// setMembers tells the kernel which trees belong to which live session.
func (t *Tracer) setMembers() {
	if t.guard == nil {
		return
	}
	t.guard.setting.Lock()
	defer t.guard.setting.Unlock()
	members := map[bpf.Tree]bpf.Member{}
	t.mu.Lock()
	for id, tree := range t.trees {
		s := tree.sessionTree()
		if s == nil || !s.state.HarnessEnded.IsZero() {
			continue
		}
		member := bpf.Member{Session: s.id, Harness: s.Root.PID, Allowed: s.session.Allowed}
		if outer := t.harnesses[s.session.Outer]; outer != nil {
			member.Outer = outer.id
		}
		members[id] = member
	}
	t.mu.Unlock()
	t.closing.RLock()
	defer t.closing.RUnlock()
	if !t.closed {
		t.warn("tell the kernel of the sessions", t.guard.kernel.Set(members))
	}
}
