package hook

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/permission"
	"github.com/tollrun/tollrun/internal/repo"
)

// judge decides on a command that is about to run. It needs no daemon.
func judge(layout home.Layout, a adapter, c call) ruling {
	// A file with an error is left out, and what remains still denies.
	settings, broken := config.LoadProject(layout, c.dir)
	bin, lost := os.Executable()
	policy := settings.Policy()
	keeper := keeper{adapter: a, call: c}
	request := classifier.Request{
		Command:     c.input.text,
		Dir:         c.dir,
		Getenv:      os.Getenv,
		Bin:         bin,
		ProjectRoot: settings.ProjectRoot,
		Rewrite:     canWrap && broken == nil && lost == nil && !c.denyOnly && a.rewritesUnder(settings),
		Flags:       wrapperFlags(layout, a, c),
		QueueFlags:  waitFlag(c.timeout),
		Keep:        keeper.keep,
	}
	repos := repo.New(repo.Options{Getenv: os.Getenv, Exempt: func(clone string) bool {
		theirs, _ := config.LoadProject(layout, clone)
		return !theirs.Git.Protect
	}})

	r := ruling{decision: classifier.Classify(policy, repos, request), settings: settings}
	keeper.review(&r.decision)
	switch r.decision.Action {
	case classifier.Deny:
		r.denial = r.decision.Message
	case classifier.Rewrite:
		r.rewrite(c)
	}
	r.recordDecision(c)

	if broken != nil {
		r.trouble(c, broken, "Until the config is fixed, commands are still denied but none is queued.")
	}
	if lost != nil {
		r.trouble(c, lost, "No command is queued.")
	}
	if r.denial != "" {
		return r
	}
	if r.decision.Diagnostic != "" {
		r.trouble(c, errors.New(r.decision.Diagnostic), "What could not be judged runs as written.")
	}
	keeper.explain(&r)
	return r
}

// rewritesUnder is true for the nameless adapter too, with which explain shows the rules alone.
func (a adapter) rewritesUnder(settings config.Config) bool {
	return a.name == "" || slices.Contains(settings.Admission.Guard.Adapters, a.name)
}

func (r *ruling) rewrite(c call) {
	updated, err := c.input.replace(r.decision.Command)
	if err != nil {
		r.decision = classifier.Decision{Action: classifier.Pass, Command: c.input.text}
		r.fault(c, err)
		return
	}
	if slices.ContainsFunc(r.decision.Segments, func(s classifier.Segment) bool { return !s.Owned }) {
		updated = updated.withTimeout("timeout", c.queuedTimeout)
	}
	r.input = updated
	r.inform(r.decision.Message)
}

const callFlag, ownerFlag = "--call", "--owner"

func wrapperFlags(layout home.Layout, a adapter, c call) []string {
	switch {
	case a.name == "":
		return nil
	case a.sandboxed: // these harnesses name the conversation in each command's environment
		return []string{callFlag, c.id, "--mailbox", layout.Mailbox}
	}
	return []string{callFlag, c.id, ownerFlag, c.owner()}
}

// waitFlag ends the wait for a slot a tenth before the harness's timeout, so
// that the model hears from us that the command did not run.
func waitFlag(timeout time.Duration) []string {
	if timeout == 0 {
		return nil
	}
	return []string{"--wait", display.Duration(timeout - timeout/10)}
}

// A keeper leaves a segment as written where a prefix would change what the user's permission rules do.
type keeper struct {
	adapter adapter
	call    call

	rules      rules // read when the first segment asks: most commands have none
	unreadable error
	reasons    []string
}

func (k *keeper) keep(segment classifier.Segment) bool {
	if k.adapter.rules == nil {
		return false
	}
	if k.rules == nil && k.unreadable == nil {
		k.rules, k.unreadable = k.adapter.rules(k.call)
	}
	if k.unreadable != nil {
		return true
	}
	rule, bound := k.rules.Binding(k.call.input.text, segment)
	if bound {
		k.note(segment, rule)
	}
	return bound
}

// review takes a rewrite back if it would hide the text's other commands from a rule.
func (k *keeper) review(d *classifier.Decision) {
	if d.Action != classifier.Rewrite || k.rules == nil {
		return
	}
	if rule, hidden := k.rules.Hidden(k.call.input.text, d.Command); hidden {
		k.note(d.Segments[0], rule)
		*d = classifier.Decision{Action: classifier.Pass, Command: k.call.input.text, Diagnostic: d.Diagnostic, Overrides: d.Overrides}
	}
}

func (k *keeper) note(segment classifier.Segment, rule permission.Rule) {
	k.reasons = append(k.reasons, fmt.Sprintf("tollrun left `%s` as written, with no queue and no limits: a prefix would get in the way of %s.",
		display.Text(display.Cut(segment.Text, 70)), display.Text(rule.String())))
}

func (k *keeper) explain(r *ruling) {
	const most = 3
	if k.unreadable != nil {
		r.trouble(k.call, fmt.Errorf("cannot read the permission rules: %w", k.unreadable), "The command runs as written, with no queue and no limits.")
	}
	for _, reason := range k.reasons[:min(most, len(k.reasons))] {
		r.warn(reason)
		r.inform(reason)
	}
}
