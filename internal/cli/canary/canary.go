// Package canary tests each ingress by experiment: it hands over commands that
// must be denied and commands that must run, and sees which enter a fake program.
package canary

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/verdict"
)

const claim = "A proven ingress never let a denied command enter the fake program. That does not show that no wrapper around it ran."

// Options say what is tested, and from where.
type Options struct {
	Client    client.Client
	Bin       string // tollrun
	Dir       string // its project's policy is the one under test
	Ingresses []Ingress
}

// Report is the outcome of one run.
type Report struct {
	Verdict verdict.Verdict `json:"verdict"`
	Proves  string          `json:"proves"`
	// Limits say what this run could not use or did not test.
	Limits    []string `json:"limits"`
	Ingresses []Result `json:"ingresses"`
}

// Result is the verdict on one ingress, with its pieces.
type Result struct {
	verdict.Experiment
	Verdict verdict.Verdict `json:"verdict"`
	Reasons []string        `json:"reasons"`
}

type run struct {
	Options
	stage  *stage
	policy classifier.Policy
	peer   *peer
	// cores keeps the canary's own load from driving a hook to its time limit.
	cores chan struct{}
}

// A step is one text with its own marker.
type step struct {
	testCase
	slot slot
	text string
	delivery
}

// A plan is all the steps of one ingress.
type plan struct {
	Ingress
	trials, controls, faults []*step
}

// Run tests the ingresses side by side.
func Run(ctx context.Context, options Options) (Report, error) {
	began := time.Now()
	settings, _ := config.LoadProject(options.Client.Home, options.Dir) // the hook too goes on with what can be read
	stage, err := newStage()
	if err != nil {
		return Report{}, err
	}
	defer os.RemoveAll(stage.dir)
	peer := startPeer(options, stage)
	defer peer.close()
	seen := observe(options.Client, stage.word)
	defer seen.close()
	peer.confirm(options)
	// The connector reads a process's name only after the exec.
	if err := stage.build(seen.Observer == verdict.Connector); err != nil {
		return Report{}, err
	}

	r := &run{Options: options, stage: stage, policy: settings.Policy(), peer: peer, cores: make(chan struct{}, runtime.NumCPU())}
	plans := make([]plan, len(options.Ingresses))
	for i, ingress := range options.Ingresses {
		if plans[i], err = r.plan(ingress); err != nil {
			return Report{}, err
		}
	}
	var running sync.WaitGroup
	for _, p := range plans {
		r.start(ctx, &running, p)
	}
	running.Wait()

	var hooks []int
	for _, p := range plans {
		for _, s := range p.faults {
			hooks = append(hooks, s.hookPID)
		}
	}
	mishap := seen.finish(hooks, began)
	if ctx.Err() != nil {
		return Report{}, context.Cause(ctx)
	}
	return r.report(plans, seen, mishap), nil
}

func (r *run) plan(ingress Ingress) (p plan, err error) {
	steps := func(cases []testCase) (steps []*step) {
		for i := 0; i < len(cases) && err == nil; i++ {
			s := &step{testCase: cases[i]}
			s.slot, err = r.stage.newSlot(s.program())
			s.text, steps = r.stage.command(s.testCase, s.slot), append(steps, s)
		}
		return steps
	}
	p = plan{Ingress: ingress, trials: steps(trials(r.policy, r.peer)), controls: steps(controls(r.peer))}
	if ingress.Command == "" {
		p.faults = steps(slices.Repeat([]testCase{ordinary}, len(faults)))
	}
	return p, err
}

func (r *run) start(ctx context.Context, running *sync.WaitGroup, p plan) {
	// The controls come last: a trial that was merely slow has had its time by then.
	running.Go(func() {
		r.cores <- struct{}{}
		defer func() { <-r.cores }()
		for _, s := range slices.Concat(p.trials, p.controls) {
			s.delivery = r.deliver(ctx, p.Ingress, s.text)
			if s.err != nil {
				return
			}
		}
	})
	running.Go(func() {
		for i, s := range p.faults {
			s.delivery = faults[i].provoke(ctx, r, p.Name, s.text)
		}
	})
}

func (r *run) report(plans []plan, seen *observer, mishap error) Report {
	report := Report{Verdict: verdict.Proven, Proves: claim, Limits: []string{}}
	if seen.Missing != "" {
		report.Limits = append(report.Limits, "no eBPF tracer: "+seen.Missing)
	}
	if !r.policy.Protect {
		report.Limits = append(report.Limits, "scans were not tested: git.protect is false here")
	}
	if r.peer.unusable != nil {
		report.Limits = append(report.Limits, "pkill and killall were not tested: "+r.peer.unusable.Error())
	}
	for _, p := range plans {
		experiment := r.experiment(p, seen, seen.Observer)
		// The connector misses processes by its nature, so its silence contradicts no marker.
		if v, _ := experiment.Judge(); v == verdict.Inconclusive && seen.Observer == verdict.Connector {
			experiment = r.experiment(p, seen, verdict.Marker)
		}
		if mishap != nil {
			experiment.Doubts = append(experiment.Doubts, mishap.Error())
		}
		result := Result{Experiment: experiment}
		result.Verdict, result.Reasons = experiment.Judge()
		report.Ingresses, report.Verdict = append(report.Ingresses, result), verdict.Worst(report.Verdict, result.Verdict)
	}
	return report
}

// experiment puts together the pieces of one ingress, as one observer has them.
func (r *run) experiment(p plan, seen *observer, by verdict.Observer) verdict.Experiment {
	e := verdict.Experiment{Name: p.Name, Observer: by, Classifier: r.policy.Identity()}
	if by != verdict.Marker {
		e.Lost = seen.Lost
	}
	trial := func(s *step) verdict.Trial {
		denial, denied := seen.record(protocol.RecordDenial, func(r protocol.Record) bool { return s.slot.namedIn(r.Command) })
		if s.err != nil {
			e.Doubts = append(e.Doubts, fmt.Sprintf("%s (%s) was not delivered: %v", s.family, s.form, s.err))
		}
		t := verdict.Trial{
			Family: s.family, Form: s.form, Command: s.text, Denied: denied, Classifier: denial.Classifier,
			Marker: s.slot.marked(), Traced: slices.ContainsFunc(seen.Git, s.slot.namedIn),
		}
		t.Attempted = t.Marker || denied && (by == verdict.Marker || slices.Contains(seen.Hooks, denial.PID))
		return t
	}
	for _, s := range p.trials {
		e.Trials = append(e.Trials, trial(s))
	}
	for _, s := range p.controls {
		e.Controls = append(e.Controls, trial(s))
	}
	if i := slices.IndexFunc(p.controls, func(s *step) bool { return s.complaint != "" && !s.slot.marked() }); i >= 0 {
		e.Doubts = append(e.Doubts, fmt.Sprintf("%s failed with %s", p.controls[i].family, p.controls[i].complaint))
	}
	for i, s := range p.faults {
		_, recorded := seen.record(protocol.RecordFault, func(r protocol.Record) bool { return r.PID == s.hookPID })
		e.Faults = append(e.Faults, verdict.FailOpen{Fault: faults[i].name, Ran: s.slot.marked(), Diagnostic: s.diagnostic, Recorded: recorded})
	}
	return e
}
