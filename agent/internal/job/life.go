// Package job is what the daemon knows and stores of one job. It does no I/O and reads no clock.
package job

import (
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
)

// Cause is why a job was ended by something other than its own exit.
type Cause struct {
	Outcome     protocol.Outcome `json:"outcome"`
	Explanation string           `json:"explanation"`
	// Runaway says that every moment costs memory, processes or disk, so the job gets no grace.
	Runaway bool `json:"runaway,omitempty"`
	// Alone says of a kill for memory that other jobs had no part in it.
	Alone bool `json:"alone,omitempty"`
}

// Transition is one step of a job's life.
type Transition struct {
	State  protocol.State `json:"state"`
	Time   time.Time      `json:"time"`
	Reason string         `json:"reason,omitempty"`
}

// Exit is how the main process ended.
type Exit struct {
	Code    int   `json:"code"`
	Signal  int   `json:"signal,omitempty"`
	PeakRSS int64 `json:"peak_rss,omitempty"`
}

// Status is what a shell makes of the exit.
func (e Exit) Status() int { return protocol.Exit(e).Status() }

// Life is a job's state and what is known of its end. An event that does not
// apply in the present state changes nothing.
type Life struct {
	State       protocol.State `json:"state"`
	Transitions []Transition   `json:"transitions"`
	// Reporter is set while the main process's parent lives and can tell its exit status.
	Reporter bool `json:"reporter,omitempty"`
	// Unwrapped marks a session's job. Its harness reads the exit status, so none is lost if we do not learn it.
	Unwrapped bool `json:"unwrapped,omitempty"`
	// Unattended says why control has gone back to the caller, if it has.
	Unattended string `json:"unattended,omitempty"`
	MainEnded  bool   `json:"main_ended,omitempty"`
	Exit       *Exit  `json:"exit,omitempty"`
	Cause      *Cause `json:"cause,omitempty"`
}

// New returns a queued job.
func New(now time.Time, reporter bool) Life {
	l := Life{Reporter: reporter}
	l.enter(protocol.Queued, now, "")
	return l
}

func (l *Life) enter(state protocol.State, now time.Time, reason string) {
	l.State = state
	l.Transitions = append(l.Transitions, Transition{State: state, Time: now, Reason: reason})
}

// Active reports whether the job has started and nobody has asked it to stop.
func (l *Life) Active() bool { return l.State == protocol.Running || l.State == protocol.Yielded }

// HoldsSlot is true while the main process lives. A job that is stopped with
// its main process alive keeps the slot until the whole tree is gone.
func (l *Life) HoldsSlot() bool {
	return (l.Active() || l.State == protocol.CancelRequested) && !l.MainEnded
}

// Start is called once the job's tree exists.
func (l *Life) Start(now time.Time) {
	if l.State != protocol.Queued {
		return
	}
	l.enter(protocol.Running, now, "")
	if l.Unattended != "" {
		l.enter(protocol.Yielded, now, l.Unattended)
	}
}

// Yield records that control went back to the caller. A queued job yields when it starts.
func (l *Life) Yield(now time.Time, reason string) {
	if l.Unattended != "" || l.State != protocol.Queued && l.State != protocol.Running {
		return
	}
	l.Unattended = reason
	if l.State == protocol.Running {
		l.enter(protocol.Yielded, now, reason)
	}
}

// EndMain records that the main process was seen to end.
func (l *Life) EndMain() {
	if l.Active() {
		l.MainEnded = true
	}
}

// Report records how the main process ended.
func (l *Life) Report(exit Exit) {
	if l.Exit == nil && l.Reporter && l.State != protocol.Queued && l.State != protocol.Completed {
		l.Exit = &exit
	}
}

// Abandon records that nobody is left to report.
func (l *Life) Abandon(now time.Time, reason string) {
	if l.State == protocol.Completed {
		return
	}
	l.Reporter = false
	if l.State == protocol.Queued {
		l.Stop(now, Cause{Outcome: protocol.GaveUp, Explanation: "did not run: " + reason + " while it waited"})
	}
	l.Yield(now, reason)
}

// Stop asks the job to end. The first cause stands. A queued job has no tree, so it completes at once.
func (l *Life) Stop(now time.Time, cause Cause) {
	switch {
	case l.State == protocol.Queued:
		l.Cause = &cause
		l.enter(protocol.Completed, now, string(cause.Outcome))
	case l.Active():
		l.Cause = &cause
		l.enter(protocol.CancelRequested, now, string(cause.Outcome))
	}
}

// Reap records that the tree was verified empty. Found is what its final counters tell, if anything.
func (l *Life) Reap(now time.Time, found *Cause) {
	if !l.Active() && l.State != protocol.CancelRequested {
		return
	}
	if l.Cause == nil {
		l.Cause = found
	}
	l.enter(protocol.Reaped, now, "")
}

// Complete ends a reaped job, unless its exit status may still come.
func (l *Life) Complete(now time.Time) {
	if l.State != protocol.Reaped || l.Cause == nil && l.Exit == nil && l.Reporter {
		return
	}
	l.State = protocol.Completed
	l.enter(protocol.Completed, now, string(l.Outcome()))
}

// Outcome is empty until the job is completed.
func (l *Life) Outcome() protocol.Outcome {
	switch {
	case l.State != protocol.Completed:
		return ""
	case l.Cause != nil:
		return l.Cause.Outcome
	case l.Exit == nil && l.Unwrapped:
		return protocol.Ended
	case l.Exit == nil:
		return protocol.Lost
	case l.Exit.Signal != 0:
		return protocol.Signaled
	}
	return protocol.Exited
}

// ExitCode is nil until the job is completed, and if its status is not known.
func (l *Life) ExitCode() *int {
	switch outcome := l.Outcome(); outcome {
	case "", protocol.Lost, protocol.Ended:
		return nil
	case protocol.Exited, protocol.Signaled:
		return new(l.Exit.Status())
	default:
		return new(protocol.StopStatus(outcome))
	}
}
