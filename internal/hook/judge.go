package hook

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/repo"
)

// judge decides on a command that is about to run. It needs no daemon.
func judge(layout home.Layout, f flags, c harness.Call) result {
	// A file with an error is left out, and what remains still denies.
	settings, broken := config.LoadProject(layout, c.Dir)
	bin, noBin := os.Executable()
	repos := repo.New(repo.Options{Getenv: os.Getenv, Exempt: func(clone string) bool {
		theirs, _ := config.LoadProject(layout, clone)
		return !theirs.Git.Protect
	}})
	request := classifier.Request{Command: c.Script, Dir: c.Dir, Getenv: os.Getenv, Bin: bin, ProjectRoot: settings.ProjectRoot}
	targets := targetSearch{layout: layout}
	request.Targets = targets.find
	guard := settings.Admission.Guard
	inSession := f.session && settings.Sessions.Enabled
	waits := inSession && f.wait > 0 && guard.Mode == config.ModeWait

	r := result{settings: settings}
	if inSession {
		checkout := repos.Checkout(c.Dir)
		asWritten := request
		asWritten.Worktree = checkout.Worktree
		r.decision = classifier.Classify(settings.Policy(), repos, asWritten)
		if r.decision.Action != classifier.Deny {
			r.command = describeCommand(c, r.decision.Work, checkout, settings)
			if waits && broken == nil && guard.Waits(c.Harness) {
				joinQueue(r.command, r.decision.Work, settings, f.wait)
			}
		}
	}
	if f.session || f.explains {
		request.Getenv = withoutHeld
	}
	// The daemon gives a session's git work its budgets, so that needs no prefix.
	filter := permissionFilter{adapter: f.adapter, call: c, keepGit: inSession}
	if !waits {
		request.Rewrite = hasDaemon && broken == nil && noBin == nil && !c.NoRewrite && guard.Rewrites(c.Harness)
		request.Flags, request.QueueFlags, request.Keep = wrapperFlags(layout, f.adapter, c), waitFlag(c.Timeout), filter.keep
		work := r.decision.Work
		r.decision = classifier.Classify(settings.Policy(), repos, request)
		r.decision.Work = work
		filter.review(&r.decision)
	}
	switch r.decision.Action {
	case classifier.Deny:
		r.listOtherDenials(repos, request)
		r.Denial, r.command = r.decision.Message, nil
	case classifier.Rewrite:
		r.rewrite(c)
	}
	r.recordDecision(c)

	if broken != nil {
		r.fault(c, broken, "Until the config is fixed, commands are still denied but none is queued.")
	}
	if noBin != nil && !waits {
		r.fault(c, noBin, "No command is queued.")
	}
	if r.Denial != "" {
		return r
	}
	if targets.late {
		r.fault(c, errors.New("it took too long to find out whose processes this would end"), "It runs as written.")
	}
	if r.decision.Diagnostic != "" {
		r.fault(c, errors.New(r.decision.Diagnostic), "What could not be judged runs as written.")
	}
	filter.explain(&r)
	return r
}

// withoutHeld hides the variable by which a job tells its children that it holds a slot. A harness
// may have inherited it from a job that ended long ago, and the daemon knows who really holds one.
func withoutHeld(name string) string {
	if strings.HasSuffix(name, "_ADMISSION_HELD") {
		return ""
	}
	return os.Getenv(name)
}

func (r *result) rewrite(c harness.Call) {
	queued := slices.ContainsFunc(r.decision.Segments, func(s classifier.Segment) bool { return !s.Owned })
	input, err := c.Rewrite(r.decision.Command, queued)
	if err != nil {
		r.decision = classifier.Decision{Action: classifier.Pass, Command: c.Text}
		r.unjudged(c, err)
		return
	}
	r.Input = input
	r.inform(r.decision.Message)
}

func wrapperFlags(layout home.Layout, adapter harness.Harness, c harness.Call) []string {
	switch {
	case adapter.Name == "":
		return nil
	case adapter.Sandboxed: // these harnesses name the conversation in each command's environment
		return []string{harness.CallFlag, c.ID, "--mailbox", layout.Mailbox}
	}
	return []string{harness.CallFlag, c.ID, harness.OwnerFlag, protocol.ConversationOwner(c.Harness, c.Session)}
}

// waitFlag ends a wrapper's wait a tenth before the harness's timeout, so
// that the model hears from tollrun that the command did not run.
func waitFlag(timeout time.Duration) []string {
	if timeout == 0 {
		return nil
	}
	return []string{"--wait", display.Duration(timeout - timeout/10)}
}

// Targets lists what a kill by name would hit, as the hook finds it for these arguments of pgrep.
func Targets(layout home.Layout, search []string) []classifier.Target {
	return (&targetSearch{layout: layout}).find(search)
}
