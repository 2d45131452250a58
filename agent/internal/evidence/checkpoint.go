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
	"github.com/tollrun/tollrun/internal/verdict"
)

// checkpointDelay gathers a burst into one write, and keeps the control marker away from a waiting hook.
const checkpointDelay = time.Second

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

// catchUp brings the store up to date with everything that happened before the call.
func (r *Recorder) catchUp() {
	r.catchingUp.Lock()
	defer r.catchingUp.Unlock()
	if r.ctx.Err() != nil {
		return
	}
	if r.observer == verdict.EBPF && r.wantControl.Swap(false) {
		r.warn("run the control marker", r.runControl())
	}
	r.options.Tracer.Sweep()
	until := now()
	r.warn("bring the evidence up to date", r.events.Await(func() { r.checkpoint(until) }))
	r.prune()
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
	_ = cmd.Wait() // only its start matters
	return nil
}

// checkpoint runs once every event from before until has been read.
func (r *Recorder) checkpoint(until time.Time) {
	if r.observer == "" {
		return
	}
	l := &r.ledger
	r.extendPeriod(until)
	r.mu.Lock()
	maps.DeleteFunc(r.allowed, func(tree *tracing.Tree, _ []allowedText) bool { return !tree.State().Empty.IsZero() })
	r.mu.Unlock()
	for _, d := range l.open {
		state := d.tree.State()
		d.doubt(state.Incomplete)
		if !state.Empty.IsZero() {
			d.TreeGone, d.changed = state.Empty.Round(0), true
		}
	}

	var closing []*openDenial
	l.open = slices.DeleteFunc(l.open, func(d *openDenial) bool {
		if d.Control == nil && l.control != nil && !l.control.Time.Before(d.Time) {
			d.Control, d.changed = l.control, true
		}
		// One that came in after the control has asked for the next.
		over := !d.TreeGone.IsZero() || until.After(d.Time.Add(verdict.Window))
		if over && (d.Control != nil || r.observer != verdict.EBPF || !r.wantControl.Load()) {
			closing = append(closing, d)
			return true
		}
		r.save(d)
		return false
	})
	if len(closing) > 0 {
		periods, err := r.options.Store.Periods(until.Add(-2 * verdict.Window))
		r.warn("read the tracer's periods", err)
		for _, d := range closing {
			r.conclude(d, periods)
		}
	}
	if r.nextClosing.Stop(); len(l.open) > 0 {
		r.nextClosing.Reset(time.Until(l.open[0].Time.Add(verdict.Window)))
	}
}

// extendPeriod vouches for the time up to until, or charges the losses to the time since the last checkpoint.
func (r *Recorder) extendPeriod(until time.Time) {
	l := &r.ledger
	losses, err := r.events.Losses()
	if r.warn("read the tracer's losses", err); err != nil {
		return
	}
	lost := losses.Events - l.losses.Events
	if l.losses = losses; lost == 0 {
		if until.After(l.period.To) {
			l.period.To = until
		}
		r.warn("store evidence", r.options.Store.SavePeriod(l.period))
		return
	}
	// The counters were read just now, so a loss may lie after until.
	end := now()
	r.warn("store evidence", r.options.Store.SavePeriod(verdict.Period{Observer: r.observer, From: l.period.To, To: end, Lost: lost}))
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
