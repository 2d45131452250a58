//go:build unix

package agent

import (
	"log/slog"
	"time"

	"github.com/tollrun/tollrun/agent/internal/clock"
	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
)

// carryOut hands one of the scheduler's effects to the part that it concerns.
// A failure of the store stops nothing: wrappers and `daemon status` tell of it.
func (d *daemon) carryOut(effect scheduler.Effect) {
	switch e := effect.(type) {
	case scheduler.Reply:
		d.loop.Deliver(e)
	case scheduler.SaveJob:
		d.watchdog.arm()
		clock.Settle(e.Times()...)
		e.Run.Clock = clock.Now()
		if failing := d.store.WriteError() != nil; failing {
			_ = d.store.SaveJob(e.Record) // the log has the first failure
		} else {
			d.warn("save a job", d.store.SaveJob(e.Record))
		}
	case scheduler.DeleteJob:
		d.warn("drop a job", d.store.DeleteJob(e.ID))
		d.checkIdle()
	case scheduler.SavePast:
		d.warn("save what a run taught", d.store.SavePast(e.Past, time.Now()))
	case scheduler.SaveState:
		d.watchdog.arm()
		clock.Settle(e.Times()...)
		e.Clock = clock.Now()
		d.warn("save the sessions", d.store.SaveState(e.State))
	case scheduler.SessionEnded:
		d.checkIdle()
	case scheduler.PruneHistory:
		d.warn("prune the history", d.store.PruneJobs(e.Keep, time.Now()))
	case scheduler.JobAdmitted:
		d.metrics.waits.WithLabelValues(d.metrics.label(e.Resource)).Observe(e.Waited.Seconds())
	case scheduler.JobCompleted:
		d.jobCompleted(&e.Record)
	default:
		d.runner.CarryOut(effect)
	}
}

func (d *daemon) jobCompleted(r *job.Record) {
	d.metrics.outcomes.WithLabelValues(string(r.Kind), string(r.Life.Outcome())).Inc()
	level := slog.LevelInfo
	if d.mode == OnDemand {
		level = slog.LevelDebug // its log is only cut when it starts
	}
	d.log.Log(d.ctx, level, "job completed", "job", r.ID, "kind", r.Kind, "resource", r.Resource,
		"user", r.UserName, "container", r.Container, "outcome", r.Life.Outcome(), "peak_memory", r.PeakMemory)
	d.checkIdle()
}
