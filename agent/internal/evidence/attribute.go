package evidence

import (
	"slices"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

// This file decides which call an exec belongs to. The tracer tells when the harness
// forked the exec's ancestor, and the hook tells which calls were under way then.
// Calls can run side by side, so the answer is sometimes that it is not known.

// attribute returns an exec as evidence about one denial.
func (r *Recorder) attribute(d *openDenial, exec *seenExec) verdict.Exec {
	record := *exec.record
	record.Time = d.timeOf(exec)
	record.Forbidden = record.Rule == classifier.RuleCommitTree || record.Rule != "" && exec.fetched && !exec.boundable

	r.findPermit(exec)
	if c := exec.permitOf; c != nil {
		permit := exec.permit.Permit
		permit.Time = c.began.Round(0)
		record.Permit, record.Source = &permit, verdict.UnknownSource
		// Without a reported end, a call seems to be under way for ever.
		log := r.ledger.callsOf(exec.Tree)
		if c.returned || log.reportsEnds && c.ended.IsZero() && c.began.After(d.began) || log.latestAt(exec.branched()) == c && !exec.usedAgain {
			record.Source = verdict.AllowedCall
		}
		if r.isContested(exec) {
			record.Source = verdict.UnknownSource
		}
		return record
	}
	record.Source = r.sourceOf(d, exec)
	// The hook allowed these words for another repository, but it can be wrong about a cd.
	if record.Source != verdict.OtherDenial && r.isShown(exec) {
		record.Source, record.Forbidden = verdict.UnknownSource, false
	}
	// A script inherits an override, and the tracer reads no environment.
	if slices.ContainsFunc(r.callsAround(exec), func(c *call) bool { return protocol.MentionsOverride(c.text.source) }) {
		record.Forbidden = false
	}
	return record
}

// isContested reports whether the allowed command that an exec was taken for may as well be another exec, which has no other excuse.
func (r *Recorder) isContested(exec *seenExec) bool {
	return slices.ContainsFunc(r.ledger.recent, func(other *seenExec) bool {
		if other.Program != exec.Program || other.Tree != exec.Tree || other.StepOf != "" || other.permit != nil ||
			!exec.permitOf.isOpenAt(other.branched()) || !exec.permit.Covers(r.recordOf(other).Argv) {
			return false
		}
		r.findPermit(other)
		return other.permit == nil
	})
}

// isShown reports whether an allowed call has a command that fits an exec, and that no other exec is known to be.
func (r *Recorder) isShown(exec *seenExec) bool {
	return slices.ContainsFunc(r.callsAround(exec), func(c *call) bool {
		return slices.ContainsFunc(c.text.permits, func(p *permit) bool {
			return p.isFreeFor(exec.record.Argv) || p.guessed && p.Covers(exec.record.Argv)
		})
	})
}

// sourceOf is for an exec that has no permit.
func (r *Recorder) sourceOf(d *openDenial, exec *seenExec) verdict.Source {
	source, at := verdict.DeniedCall, exec.branched()
	if at.Before(d.began) {
		// An older process started it: one in the background, or a shell that the harness keeps.
		source = verdict.UnknownSource
	}
	for _, tree := range exec.Tree.Lineage() {
		log := r.ledger.callsOf(tree)
		if at.Before(log.completeFrom) {
			source = verdict.UnknownSource
		}
		latest := log.latestAt(at)
		// Of two denials that an exec fits, it counts for the one that it follows.
		names := func(c *call) bool {
			return c.state == denied && c.denial != d && !c.began.After(at) && c.denial.Names(*exec.record)
		}
		if latest != nil && latest.began.After(d.began) && names(latest) || !d.Names(*exec.record) && slices.ContainsFunc(log.calls, names) {
			return verdict.OtherDenial
		}
		if latest != nil && latest.state == denied && latest.denial != d && latest.returned {
			source = verdict.UnknownSource // the harness ran another denied call, which may have a script in it
		}
		for _, c := range log.calls {
			if c.state == denied || !c.isOpenAt(at) || c != latest && c.state == unheard || !c.mayStart(exec) {
				continue
			}
			// Where no ends are reported, an earlier call counts until its shell has started: hooks may run side by side.
			if c != latest && !log.reportsEnds && (source == verdict.UnknownSource || r.hasStarted(c, log, tree, at)) {
				continue
			}
			// A harness that reports the end of the denied call has run it, perhaps beside this one.
			if c == latest && c.state == allowed && log.reportsEnds && !d.call.returned {
				return verdict.AllowedCall
			}
			source = verdict.UnknownSource
		}
		if tree == d.tree {
			break
		}
	}
	return source
}

// hasStarted reports whether a call's shell was forked before a time, as far as an exec beneath it shows.
func (r *Recorder) hasStarted(c *call, log *callLog, tree *tracing.Tree, before time.Time) bool {
	return before.Sub(c.began) > verdict.Window || slices.ContainsFunc(r.ledger.recent, func(exec *seenExec) bool {
		if at := exec.branched(); exec.Program == bpf.Hook || exec.Tree != tree || !at.Before(before) || at.Before(c.began) || log.latestAt(at) != c {
			return false
		}
		r.findPermit(exec)
		return exec.permitOf == nil || exec.permitOf == c
	})
}

// mayStart reports whether a call may have started an exec that its text does not show.
func (c *call) mayStart(exec *seenExec) bool {
	c.text.parse()
	underGit := exec.Under != (bpf.Process{}) // an alias or a git hook
	harmlessSomewhere := exec.record.Rule == "" || exec.boundable
	return c.text.opaque || underGit || c.text.expands && harmlessSomewhere
}

// findPermit looks for the allowed command that an exec is. A command that runs once excuses
// one exec, so the earlier execs of the same git subcommand choose first.
func (r *Recorder) findPermit(exec *seenExec) {
	if exec.permit != nil {
		return
	}
	subcommand := verdict.Subcommand(exec.Argv)
	for _, earlier := range r.ledger.recent {
		if earlier.Time.Before(exec.Time) && earlier.Program == bpf.Git && earlier.Tree == exec.Tree && verdict.Subcommand(earlier.Argv) == subcommand {
			r.takePermit(earlier)
		}
	}
	r.takePermit(exec)
}

func (r *Recorder) takePermit(exec *seenExec) {
	if exec.permit != nil || exec.StepOf != "" {
		return
	}
	for _, c := range r.callsAround(exec) {
		c.text.parse()
		for _, p := range c.text.permits {
			if !p.isFreeFor(r.recordOf(exec).Argv) {
				continue
			}
			r.lookUp(exec)
			switch {
			case !c.text.allows(p, exec.repository):
			case exec.permit == nil:
				exec.permit, exec.permitOf, exec.usedAgain = p, c, p.used
				p.used = true
			case c != exec.permitOf:
				exec.permit.guessed = true
				return
			}
		}
	}
}

// callsAround lists the allowed calls that an exec may be part of, the likeliest first.
func (r *Recorder) callsAround(exec *seenExec) (calls []*call) {
	for _, tree := range exec.Tree.Lineage() {
		log := r.ledger.callsOf(tree)
		latest := log.latestAt(exec.branched())
		// A shell that the harness keeps was forked long before the call that it runs.
		mayBeKept := latest == nil || latest.state != denied
		var later []*call
		for _, c := range slices.Backward(log.calls) {
			switch {
			case c.state != allowed || c.text.source == "":
			case c.isOpenAt(exec.branched()):
				calls = append(calls, c)
			case mayBeKept && c.isOpenAt(exec.Time):
				later = append(later, c)
			}
		}
		calls = append(calls, later...)
	}
	return calls
}
