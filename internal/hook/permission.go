package hook

import (
	"fmt"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
)

// A permissionFilter leaves a segment as written where a prefix would change what the user's permission rules do.
type permissionFilter struct {
	adapter harness.Harness
	call    harness.Call
	keepGit bool // git work stays as written, whatever the rules say

	loaded     bool // rules are read for the first segment: most commands have none
	rules      harness.Rules
	unreadable error
	reasons    []string
}

func (f *permissionFilter) keep(segment classifier.Segment) bool {
	if segment.Owned && f.keepGit {
		return true
	}
	if !f.loaded {
		f.loaded = true
		f.rules, f.unreadable = f.adapter.Rules(f.call)
	}
	if f.unreadable != nil || f.rules == nil {
		return f.unreadable != nil
	}
	rule, bound := f.rules.Binding(f.call.Text, segment)
	if bound {
		f.note(segment, rule)
	}
	return bound
}

// review takes a rewrite back if it would hide the text's other commands from a rule.
func (f *permissionFilter) review(d *classifier.Decision) {
	if d.Action != classifier.Rewrite || f.rules == nil {
		return
	}
	if rule, hidden := f.rules.Hidden(f.call.Text, d.Command); hidden {
		f.note(d.Segments[0], rule)
		*d = classifier.Decision{Action: classifier.Pass, Command: f.call.Text, Diagnostic: d.Diagnostic, Overrides: d.Overrides}
	}
}

func (f *permissionFilter) note(segment classifier.Segment, rule harness.Rule) {
	f.reasons = append(f.reasons, fmt.Sprintf("tollrun left `%s` as written, outside the queue: a prefix would get in the way of %s.",
		display.Text(display.Cut(segment.Text, 70)), display.Text(rule.String())))
}

func (f *permissionFilter) explain(r *result) {
	const most = 3
	if f.unreadable != nil {
		r.fault(f.call, fmt.Errorf("cannot read the permission rules: %w", f.unreadable), "The command runs as written, outside the queue.")
	}
	for _, reason := range f.reasons[:min(most, len(f.reasons))] {
		r.warn(reason)
		r.inform(reason)
	}
}
