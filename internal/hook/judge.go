package hook

import (
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/crowd"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/repo"
)

// judge decides on a command that is about to run. It needs no daemon.
func judge(layout home.Layout, f flags, c harness.Call) result {
	settings, broken := config.LoadProject(layout, c.Dir)
	if !f.explains {
		settings.Remember(layout)
	}
	p := planFor(f, c, settings)
	repos := repo.New(repo.Options{Getenv: os.Getenv, Exempt: func(clone string) bool {
		theirs, _ := config.LoadProject(layout, clone)
		return !theirs.Git.Protect
	}})
	request := classifier.Request{Command: c.Script, Dir: c.Dir, Getenv: os.Getenv, Bin: p.bin, ProjectRoot: settings.ProjectRoot}
	// The lookups leave time to judge the rest of the text.
	peers := &crowd.Crowd{Home: layout, Repos: repos, Dir: c.Dir, Patience: TimeLimit - time.Second}
	request.Peers = peers
	if f.session {
		request.Getenv = withoutHeld
		if outageOf(layout, c).cause != "" {
			peers.FirstAnswer = briefly
		}
	}
	r := result{settings: settings, plan: p, policy: settings.Policy()}
	if p.rewrites {
		r.policy, request.Rewrite = settings.RewritePolicy(), true
		request.Flags, request.QueueFlags = wrapperFlags(layout, f.adapter, c), waitFlag(c.Timeout)
		request.Keep = func(s classifier.Segment) bool { return s.Owned && !p.ownsGit }
	}
	var checkout repo.Checkout
	if p.inSession {
		checkout = repos.Checkout(c.Dir)
		request.Worktree = checkout.Worktree
	}
	r.decision = classifier.Classify(r.policy, repos, request)
	if p.inSession && r.decision.Action != classifier.Deny {
		r.command = describeCommand(c, r.decision.Work, checkout, settings)
		r.command.PeerWork = peers.WorkersIn(r.decision.Work.PeerWork)
		r.command.Batched = f.adapter.Batches
		if p.waits {
			joinQueue(r.command, r.decision.Work, settings, f.wait)
		}
	}
	switch r.decision.Action {
	case classifier.Deny:
		r.listOtherDenials(repos, request)
		r.Denial = r.decision.Message
	case classifier.Rewrite:
		r.rewrite(c)
	}
	r.recordDecision(c)

	if broken != nil {
		r.fault(c, broken, settings.Meanwhile())
	}
	if r.Denial != "" {
		return r
	}
	if peers.Late() {
		r.fault(c, errors.New("it took too long to find out whether this would harm another session"), "It runs as written.")
	}
	if r.decision.Diagnostic != "" {
		r.fault(c, errors.New(r.decision.Diagnostic), "What could not be judged runs as written.")
	}
	if work := r.decision.Work; p.unqueued != "" && !f.refused && work.Heavy && !work.Exempt && r.policy.Resource != "" {
		r.warn("tollrun: this check runs outside the queue: " + strings.TrimPrefix(p.barred+", and "+p.unqueued, ", and "))
	}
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
