// Package bpf reports when git, pkill, killall, tollrun's hook or a marker starts and exits.
//
// A tracer watches the process trees that carry a mark, which children inherit
// at fork, or the whole host. [Open] filters in the kernel with eBPF and counts
// every loss. [OpenConnector] needs no eBPF but misses short-lived processes.
// Neither reads an environment. A [SignalGuard] refuses signals between the trees of different sessions.
package bpf

import (
	"errors"
	"fmt"
)

// ErrUnavailable matches every error that says why a tracer cannot run here.
var ErrUnavailable = errors.New("tracer unavailable")

// ErrFlushed is returned by [Tracer.Read] after a [Tracer.Flush].
var ErrFlushed = errors.New("tracer flushed")

// DefaultBufferSize holds the events of about 7,000 git commands.
const DefaultBufferSize = 2 << 20

// Options configure a tracer.
type Options struct {
	// HostWide also reports processes without a mark, as far as they are in
	// the caller's PID namespace or one beneath it.
	HostWide bool
	// BufferSize is the room for unread events in bytes, rounded up to what
	// the kernel accepts. Zero means DefaultBufferSize.
	BufferSize int
	// GuardSignals has [Open] attach a [SignalGuard] too, where the kernel allows it. See [GuardOf].
	GuardSignals bool
}

// A Tree names a marked process and its descendants. Zero is no tree.
type Tree uint64

// Losses count what a tracer has missed since it was opened.
type Losses struct {
	// Events were dropped. The proc connector counts each overflow as one.
	Events uint64
	// Marks were not inherited, so those processes are no longer watched.
	Marks uint64
}

// A Tracer is a stream of events. One goroutine may call Read while others
// call the other methods. Pids are those of the caller's PID namespace.
type Tracer interface {
	// Read waits for the next event. An exit may be held back until the next
	// exec or flush. Read returns [os.ErrClosed] after Close.
	Read() (Event, error)
	// Flush makes Read return [ErrFlushed] once it has returned all earlier
	// events. Several flushes may be answered by one ErrFlushed.
	Flush() error
	// Mark puts a process, and the children it starts from now on, in a tree.
	// Marking with zero removes the mark.
	Mark(pid int, tree Tree) error
	// TreeOf returns a process's mark.
	TreeOf(pid int) Tree
	// Trees returns the trees that still have a process.
	Trees() (map[Tree]bool, error)
	// Losses returns what was missed so far.
	Losses() (Losses, error)
	// Close detaches the tracer.
	Close() error
}

type unavailableError struct {
	tracer, needs string
	cause         error
}

func (e *unavailableError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("%s needs %s", e.tracer, e.needs)
	}
	return fmt.Sprintf("%s needs %s (%v)", e.tracer, e.needs, e.cause)
}

func (e *unavailableError) Is(target error) bool { return target == ErrUnavailable }
func (e *unavailableError) Unwrap() error        { return e.cause }
