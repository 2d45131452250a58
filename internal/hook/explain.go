package hook

import (
	"cmp"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/home"
)

// Way is how tollrun takes charge of a command.
type Way string

// The ways.
const (
	WayWait    Way = "wait"    // the hook holds it back until its turn
	WayPause   Way = "pause"   // it starts in the background, and is paused until its turn
	WayRewrite Way = "rewrite" // it gets the wrapper as a prefix
	WayBudget  Way = "budget"  // it starts at once, under the budgets for git in a partial clone
)

// ActionWait is the action of a command that takes a turn, and is not changed.
const ActionWait classifier.Action = "wait"

// An Explanation is what the hook would do with a command.
type Explanation struct {
	Action     classifier.Action `json:"action"`
	Way        Way               `json:"way,omitempty"`
	Rule       string            `json:"rule"`
	Reason     string            `json:"reason,omitempty"` // why it passes, or is not rewritten
	Command    string            `json:"command"`          // as it would run, or as it was denied
	Classifier string            `json:"classifier"`

	Message    string   `json:"message,omitempty"`    // for the model
	Diagnostic string   `json:"diagnostic,omitempty"` // for the user
	Overrides  []string `json:"overrides,omitempty"`  // the variables that switched a rule off
	Resource   string   `json:"resource,omitempty"`   // empty where heavy checks are not queued
	Config     []string `json:"config,omitempty"`     // the files that were read
}

// Explain judges a command as the hook that init writes would in dir, and neither
// tells the daemon nor makes a record. Without an adapter it leaves out what depends
// on the harness: the user's permission rules and the flags of one call.
func Explain(layout home.Layout, adapter, command, dir string) (Explanation, error) {
	f, c := flags{session: true, explains: true, wait: time.Minute}, harness.Plain(command, dir)
	if adapter != "" {
		var err error
		if f.adapter, err = harness.Find(adapter); err != nil {
			return Explanation{}, err
		}
		if c, err = f.adapter.Read(f.adapter.Sample(command, dir)); err != nil {
			return Explanation{}, err
		}
	}
	r := judge(layout, f, c)
	e := Explanation{
		Action:     r.decision.Action,
		Rule:       r.decision.Rule,
		Command:    r.decision.Command,
		Classifier: r.policy.Identity(),
		Message:    r.decision.Message,
		Diagnostic: r.Warning,
		Resource:   r.settings.Admission.Guard.Resource,
		Config:     r.settings.Files,
	}
	for _, override := range r.decision.Overrides {
		e.Overrides = append(e.Overrides, override.Variable)
	}
	switch work := r.decision.Work; {
	case e.Action == classifier.Deny:
	case e.Action == classifier.Rewrite:
		e.Way = WayRewrite
	case r.isCheck() && r.command.Background:
		e.Action, e.Way, e.Rule = ActionWait, WayPause, work.Rule
	case r.isCheck():
		e.Action, e.Way, e.Rule = ActionWait, WayWait, work.Rule
	case r.command != nil && r.command.GitDir != "":
		e.Way, e.Rule = WayBudget, work.GitRule
	default:
		e.Reason = whyItPasses(r, c)
	}
	if e.Action == ActionWait {
		e.Reason = r.plan.barred
	}
	return e, nil
}

func whyItPasses(r result, c harness.Call) string {
	guard, work := r.settings.Admission.Guard, r.decision.Work
	switch {
	case r.Warning != "":
		return "see the warning"
	case guard.Resource == "":
		return `no heavy check is queued here: admission.guard.resource is ""`
	case !work.Heavy:
		return cmp.Or(work.Reason, "no rule takes it for heavy")
	case !guard.Waits(c.Harness):
		return fmt.Sprintf("it is heavy, but admission.guard.adapters does not name %s", c.Harness)
	}
	return fmt.Sprintf("only mode = %q queues it: the rewrite takes fewer commands for heavy", config.ModeWait)
}
