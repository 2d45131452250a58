package hook

import (
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/home"
)

// An Explanation is what the hook would do with a command.
type Explanation struct {
	Action     classifier.Action `json:"action"`
	Rule       string            `json:"rule"`
	Command    string            `json:"command"` // as it would run, or as it was denied
	Classifier string            `json:"classifier"`

	Message    string   `json:"message,omitempty"`    // for the model
	Diagnostic string   `json:"diagnostic,omitempty"` // for the user
	Overrides  []string `json:"overrides,omitempty"`  // the variables that switched a rule off
	Resource   string   `json:"resource,omitempty"`   // empty where heavy checks are not queued
	Config     []string `json:"config,omitempty"`     // the files that were read
}

// Explain judges a command as the hook would in dir, and neither tells the
// daemon nor makes a record. Without an adapter it leaves out what depends on
// the harness: the user's permission rules and the flags of one call.
func Explain(layout home.Layout, adapterName, command, dir string) (Explanation, error) {
	var a adapter
	c := call{event: beforeCommand, dir: dir, input: input{key: "command", text: command}}
	if adapterName != "" {
		var err error
		if a, err = findAdapter(adapterName); err != nil {
			return Explanation{}, err
		}
		if c, err = a.readPayload(a.sample(command, dir)); err != nil {
			return Explanation{}, err
		}
	}
	r := judge(layout, a, c)
	e := Explanation{
		Action:     r.decision.Action,
		Rule:       r.decision.Rule,
		Command:    r.decision.Command,
		Classifier: r.settings.Policy().Identity(),
		Message:    r.decision.Message,
		Diagnostic: r.warning,
		Resource:   r.settings.Admission.Guard.Resource,
		Config:     r.settings.Files,
	}
	for _, override := range r.decision.Overrides {
		e.Overrides = append(e.Overrides, override.Variable)
	}
	return e, nil
}
