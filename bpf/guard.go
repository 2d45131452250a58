package bpf

import (
	"syscall"
	"time"
)

// A Member says what a tree has to do with the live sessions.
type Member struct {
	// Session is the tree of its session's harness, and Outer that of the session around that one.
	Session, Outer Tree
	// Harness is the pid of that harness, whose own signals always pass.
	Harness int
	Allowed Allowance
}

// An Allowance lets the signals pass of all that a harness started between two times.
// With no Until, those of the whole session pass. With no From, none do.
type Allowance struct{ From, Until time.Time }

// A Crossing is a signal from one session to another.
type Crossing struct {
	From, To Tree
	Signal   syscall.Signal
	// Allowed is false if the kernel refused it.
	Allowed                bool
	Sender                 int
	Target                 Process
	SenderName, TargetName string
}

// A SignalGuard has the kernel refuse, with EPERM, a signal from a member of one session
// to a member of another that is not inside it. Signal 0 passes. The guard ends with its tracer.
type SignalGuard interface {
	// Set replaces the members. Signals to and from all other trees pass. Calls must not overlap.
	Set(map[Tree]Member) error
	// Read waits for the next crossing. It returns [os.ErrClosed] once the tracer is closed.
	Read() (Crossing, error)
	// Reported counts the crossings that Read has returned or is yet to.
	Reported() uint64
}
