//go:build unix

package runner

import (
	"os"
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
	"github.com/tollrun/tollrun/agent/internal/scheduler"
	"github.com/tollrun/tollrun/agent/internal/session"
	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
)

// Recover finds the last daemon's trees and harnesses again, thaws the trees, and hands all to the scheduler.
func (r *Runner) Recover(records []job.Record, state session.State) {
	event := scheduler.Recovered{State: state, Machine: r.Machine()}
	event.State.Sessions = slices.DeleteFunc(state.Sessions, func(s session.Session) bool { return s.Boot != proc.BootID() })
	harnesses := map[string]session.Harness{}
	for _, s := range event.State.Sessions {
		harnesses[s.ID] = s.Harness
		if s.Alive() {
			r.owners.Store(r.addHarness(s.Harness).Process, true)
			r.Tracer.WatchHarness(s.Process, tracing.Client{Process: s.Process, UID: s.UID, Container: s.Container}, s.Owner())
		}
	}
	var trees []*tree
	var keep []cgroup.Tree
	for _, record := range records {
		recovered := scheduler.RecoveredJob{Record: record, WrapperAlive: record.Run.Wrapper.Alive()}
		if record.Run.Boot != proc.BootID() {
			recovered.Lost = "the machine was restarted"
		} else if record.Life.State != protocol.Queued {
			if t, err := r.recoverTree(record.Clone(), harnesses[record.Session]); err != nil {
				recovered.Lost = err.Error()
			} else {
				trees, keep = append(trees, t), append(keep, t.cgroup)
			}
		}
		event.Jobs = append(event.Jobs, recovered)
	}
	r.Loop.Post(event)

	for _, t := range trees {
		r.spawn(func() {
			defer r.removeTree(t)
			t.supervise(nil)
		})
	}
	for _, each := range event.Jobs {
		if each.Lost == "" && each.Life.Reporter && !each.Life.Unwrapped {
			r.spawn(func() {
				if each.Run.Wrapper.Wait(r.ctx) == nil {
					r.Loop.Post(scheduler.WrapperEnded{ID: each.ID})
				}
			})
		}
	}
	for _, s := range event.State.Sessions {
		if s.Alive() {
			r.AwaitHarness(s.Process)
		}
	}
	r.sampler.reschedule()
	r.spawn(func() { r.warn("remove orphaned cgroups", r.Host.RemoveOrphans(keep)) })
}

func (r *Runner) recoverTree(record job.Record, harness session.Harness) (*tree, error) {
	found, err := r.findTree(&record)
	if err != nil {
		return nil, err
	}
	t := r.addTree(record)
	t.cgroup, t.harness = found, harness
	t.sampled.saved = record.Run.Tree
	if t.mayFreeze() {
		r.warn("thaw job "+t.id, found.Thaw())
	}
	if !record.Life.Unwrapped {
		r.Tracer.WatchJob(tracing.Client{Process: record.Run.Wrapper, UID: record.UID, Container: record.Container}, record.Run.Main, record.Owner)
	}
	// A wrapper inside this job may have started us, and the job's end must not be ours.
	if self, err := proc.Find(os.Getpid()); err == nil && t.contains(self) {
		r.warn("leave job "+t.id, found.HandBack(cgroup.Process(self)))
	}
	r.warn("observe the repository of job "+t.id, t.openRepository())
	t.markRunning()
	return t, nil
}
