package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

const (
	// maxTexts is how many of a harness's calls are remembered with their text, and maxCalls how many at all.
	maxTexts, maxCalls = 128, 4096
	// hookLifetime is longer than any hook runs before it reports.
	hookLifetime = time.Minute
)

// A hookRun is one report of the hook, with what was known of it on arrival.
type hookRun struct {
	protocol.HookEvent
	user     tracing.User
	process  bpf.Process   // Start is zero if it is not known
	harness  *tracing.Tree // nil if the hook had exited, or came by way of the spool
	received time.Time
	// waiting says that the hook still ran once its harness was marked, so the call had not begun.
	waiting bool
	denial  *openDenial
}

type callState int

const (
	// unheard is a hook that the tracer saw, and whose report has not come. It may have allowed anything.
	unheard callState = iota
	allowed
	denied
)

// A call is one shell call of a harness, from the hook before it on.
type call struct {
	state       callState
	hook        bpf.Process
	session, id string
	// began is when its hook started, and ended when it was known to be over.
	began, ended time.Time
	// returned says that the harness reported its end, which it does for the calls that it ran.
	returned bool

	denial *openDenial
	text   allowedText
}

func (c *call) isOpenAt(t time.Time) bool {
	return !c.began.After(t) && (c.ended.IsZero() || !c.ended.Before(t))
}

// A callLog holds a harness's latest calls, oldest first.
type callLog struct {
	calls []*call
	// reportsEnds is false for a harness that has so far run the hook only before calls.
	reportsEnds bool
	// completeFrom is when the oldest call began, once earlier ones have been forgotten.
	completeFrom time.Time
}

func (l *ledger) callsOf(tree *tracing.Tree) *callLog {
	if l.calls[tree] == nil {
		l.calls[tree] = &callLog{}
	}
	return l.calls[tree]
}

func (l *callLog) add(c *call) {
	// A call must outlast every verdict that it bears on: without it, its execs would seem to be the denied call's.
	for len(l.calls) >= maxCalls || len(l.calls) >= maxTexts && c.began.Sub(l.calls[0].began) > 2*verdict.Window {
		l.calls = slices.Delete(l.calls, 0, 1)
		l.completeFrom = l.calls[0].began
	}
	if len(l.calls) >= maxTexts {
		l.calls[len(l.calls)-maxTexts].text = allowedText{}
	}
	l.calls = append(l.calls, c)
	slices.SortStableFunc(l.calls, func(a, b *call) int { return a.began.Compare(b.began) })
}

// latestAt returns the last call that had begun by t, or nil.
func (l *callLog) latestAt(t time.Time) *call {
	for _, c := range slices.Backward(l.calls) {
		if !c.began.After(t) {
			return c
		}
	}
	return nil
}

// addHookRun runs after every exec that came before the hook's report.
func (r *Recorder) addHookRun(run hookRun) {
	tree, c := run.harness, &call{began: run.received}
	traced := r.ledger.findHook(run)
	if traced != nil {
		tree, c.began = traced.Tree, traced.Time
	}
	if run.denial != nil {
		r.follow(run, tree, traced)
	}
	if tree == nil || r.observer == "" {
		return
	}
	log := r.ledger.callsOf(tree)
	if traced != nil {
		log.calls = slices.DeleteFunc(log.calls, func(other *call) bool { return other.state == unheard && other.hook == traced.Process })
	}
	c.session, c.id = run.Session, run.Call
	switch {
	case run.denial != nil:
		c.state, c.denial = denied, run.denial
		run.denial.call = c
		log.add(c)
	case slices.ContainsFunc(run.Records, func(record protocol.Record) bool { return record.Kind == protocol.RecordDenial }):
		// The denial had come before, by way of the spool or from a second hook line.
	case run.Moment == protocol.BeforeCall:
		c.state, c.text = allowed, allowedTextOf(run.Records)
		log.add(c)
	case run.Moment == protocol.AfterCall:
		log.endCall(run.Session, run.Call, c.began)
	case run.Moment == protocol.Stop || run.Moment == protocol.SessionEnd:
		// A call whose prompt was refused has no other end.
		for _, other := range log.calls {
			if other.session == run.Session && other.state == allowed {
				other.ended = cmp.Or(other.ended, c.began)
			}
		}
	case run.Moment == protocol.NoMoment && traced != nil && len(run.Records) > 0:
		// A spooled record is only a part of what its hook would have said.
		if !slices.ContainsFunc(log.calls, func(other *call) bool { return other.began.Equal(c.began) }) {
			c.hook = traced.Process
			log.add(c)
		}
	}
}

// endCall takes the newest call with the id, because some harnesses give a repeated command the same one.
func (l *callLog) endCall(session, id string, at time.Time) {
	l.reportsEnds = true
	for _, c := range slices.Backward(l.calls) {
		if c.session == session && c.id == id && !c.returned && c.state != unheard {
			c.ended, c.returned = at, true
			return
		}
	}
}

// findHook returns the exec of the hook that sent a report, if the tracer saw it.
func (l *ledger) findHook(run hookRun) *seenExec {
	for _, exec := range slices.Backward(l.recent) {
		if exec.Program != bpf.Hook || exec.Process.PID != run.process.PID || exec.Tree.User != run.user {
			continue
		}
		written := run.received
		if len(run.Records) > 0 {
			written = run.Records[0].Time
		}
		age := written.Sub(exec.Time)
		if run.process.Start == 0 && age >= 0 && age < hookLifetime || run.process.Start != 0 && exec.Process == run.process {
			return exec
		}
	}
	return nil
}
