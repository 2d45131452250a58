package evidence

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/internal/inherited"
	"github.com/tollrun/tollrun/internal/verdict"
)

// checkpointDelay gathers a burst into one write, and keeps the control marker away from a waiting hook.
const checkpointDelay = time.Second

// clockTolerance is the smallest step back of the clock that is not taken for noise.
const clockTolerance = 100 * time.Millisecond

func (r *Recorder) checkpointSoon() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// checkpointLoop sleeps while nothing happens.
func (r *Recorder) checkpointLoop() {
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.changed:
		case <-r.nextClosing.C:
		}
		select {
		case <-r.ctx.Done():
			return
		case <-time.After(checkpointDelay):
			r.catchUp()
		}
	}
}

// catchUp takes in everything that happened before the call, and returns the denials that are still open.
func (r *Recorder) catchUp() []verdict.Denial {
	r.catchingUp.Lock()
	defer r.catchingUp.Unlock()
	if r.ctx.Err() != nil {
		return nil
	}
	if r.observer == verdict.EBPF && r.wantControl.Swap(false) {
		r.warn("run the control marker", r.runControl())
		r.outwaitWrappers()
	}
	r.options.Tracer.Sweep()
	until, open := time.Now(), make(chan []verdict.Denial, 1)
	err := r.events.Await(func() { open <- r.checkpoint(until) })
	r.storage.retry()
	r.prune()
	r.warn("bring the evidence up to date", err)
	if err != nil {
		return nil
	}
	return <-open
}

// outwaitWrappers gives the parent of a harness's first hook the time to exit, if it only wraps the hook.
func (r *Recorder) outwaitWrappers() {
	wait := make(chan time.Duration, 1)
	err := r.events.Await(func() {
		var longest time.Duration
		for _, d := range r.ledger.open {
			if d.firstHook != nil {
				longest = max(longest, wrapperLifetime-time.Since(d.began))
			}
		}
		wait <- longest
	})
	if err == nil {
		time.Sleep(<-wait)
	}
}

// runControl starts this program under the marker's name, which the filter must report.
func (r *Recorder) runControl() error {
	marker := filepath.Join(r.options.Home.State, bpf.MarkerName)
	if err := os.Symlink("/proc/self/exe", marker); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	ctx, cancel := context.WithTimeout(r.ctx, 10*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, marker, "--version")
	cmd.Env = []string{}
	if err := cmd.Start(); err != nil {
		return err
	}
	inherited.Withhold(cmd.Process.Pid)
	_ = cmd.Wait() // only its start matters
	return nil
}

// checkpoint runs once every event from before until has been read. It returns the denials that stay open.
func (r *Recorder) checkpoint(until time.Time) (open []verdict.Denial) {
	if r.observer == "" {
		return nil
	}
	l := &r.ledger
	r.extendPeriod(until)
	var closing []*openDenial
	l.open = slices.DeleteFunc(l.open, func(d *openDenial) bool {
		r.update(d, until)
		over := !d.TreeGone.IsZero() || until.Sub(d.began) > verdict.Window+time.Second
		// One that came in after the control has asked for the next.
		if over && (d.Control != nil || r.observer != verdict.EBPF || !r.wantControl.Load()) {
			closing = append(closing, d)
			return true
		}
		r.save(d)
		open = append(open, d.Denial)
		return false
	})
	if len(closing) > 0 {
		periods, err := r.storage.periodsSince(until.Add(-2 * verdict.Window))
		r.warn("read the tracer's periods", err)
		for _, d := range closing {
			r.conclude(d, periods)
		}
	}
	maps.DeleteFunc(l.calls, func(tree *tracing.Tree, _ *callLog) bool {
		return !tree.State().Empty.IsZero() && !slices.ContainsFunc(l.open, func(d *openDenial) bool { return tree.Within(d.tree) })
	})
	r.nextClosing.Stop()
	if len(l.open) > 0 {
		r.nextClosing.Reset(time.Until(l.open[0].began.Add(verdict.Window + time.Second)))
	}
	return open
}

// update adds to a denial what has become known up to a time.
func (r *Recorder) update(d *openDenial, until time.Time) {
	r.weighSuspects(d)
	if control := r.ledger.control; d.Control == nil && control != nil && control.Time.After(d.began) && !control.Time.Before(d.Time) {
		d.Control, d.changed = r.sighting(*control), true
	}
	state := d.tree.State()
	d.doubt(state.Incomplete)
	if !state.Empty.IsZero() {
		d.TreeGone, d.changed = state.Empty.Round(0), true
	}
	alive := d.tree.Root.Alive()
	if d.firstHook != nil && alive && until.Sub(d.began) >= wrapperLifetime && !d.firstHook.process.Alive() {
		d.confirmHarness()
	}
	if !alive && d.HarnessEnded.IsZero() {
		d.HarnessEnded, d.changed = until.Round(0), true
	}
	// This alone is not worth a write: audits get it from memory, and a daemon that is killed leaves a gap anyway.
	d.Watched = until.Round(0)
}

// extendPeriod vouches for the time up to until, or charges the losses to the time since the last checkpoint.
func (r *Recorder) extendPeriod(until time.Time) {
	l := &r.ledger
	passed, passedOnClock := until.Sub(l.checkpointed), until.Round(0).Sub(l.checkpointed)
	l.checkpointed, until = until, until.Round(0)
	if passedOnClock < passed-clockTolerance {
		for _, d := range l.open {
			d.doubt("the clock was set back while it was watched")
		}
		l.period.From, l.period.To = until, until
	}

	losses, err := r.events.Losses()
	r.warn("read the tracer's losses", err)
	if err != nil {
		return
	}
	lost := losses.Events - l.lostEvents
	l.lostEvents = losses.Events
	if lost == 0 {
		if until.After(l.period.To) {
			l.period.To = until
		}
		r.storage.savePeriod(l.period)
		return
	}
	// The counters were read just now, so a loss may lie after until.
	end := now()
	r.storage.savePeriod(verdict.Period{Observer: r.observer, From: l.period.To, To: end, Lost: lost})
	l.period.From, l.period.To = end, end
	r.metrics.lost.Add(float64(lost))
	r.options.Log.Warn("the tracer lost events; raise evidence.buffer if this recurs", "lost", lost)
}

func (r *Recorder) prune() {
	r.mu.Lock()
	grown := r.grown
	r.grown = map[tracing.User]bool{}
	r.mu.Unlock()
	settings := r.options.Config().Evidence
	r.warn("drop old evidence", r.options.Store.ExpireEvidence(now().Add(-time.Duration(settings.Retention))))
	for user := range grown {
		r.warn("drop old evidence", r.options.Store.TrimEvidence(user.UID, user.Container, int(settings.MaxRecords)))
	}
}
