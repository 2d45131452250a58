package gitwatch

import (
	"errors"
	"fmt"
	"time"

	"github.com/tollrun/tollrun/agent/internal/tracing"
	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// A gitDecision is what the daemon does about one git command in a protected clone.
type gitDecision struct {
	classifier.GitVerdict
	user    tracing.User
	owner   string
	project config.Config
	job     string // the job that counts its fetches
	// onlyReported says why it is not adopted.
	onlyReported string
}

// decide judges g as the hook would have judged its words. Child is what gave it away.
func (w *Watcher) decide(g, child *gitProcess) *gitDecision {
	daemon, view := w.options.Config(), w.options.Tracer.ViewOf(g.Event)
	d := &gitDecision{user: tracing.User{UID: g.UID, Container: view.Container}, project: daemon}
	repositories := view.Repositories(func(clone string) bool {
		d.project = view.ProjectConfig(daemon, clone)
		return !d.project.Git.Protect
	})
	policy := classifier.Policy{Protect: true}
	d.GitVerdict = classifier.ClassifyGit(policy, repositories, g.Argv, g.Dir)
	if d.GitDir == "" {
		// Git has moved into its repository by the time it starts a child.
		d.GitVerdict = classifier.ClassifyGit(policy, repositories, verdict.WithoutDirectories(g.Argv), child.Dir)
	}
	if id, countsFetches := w.options.Jobs.JobOf(proc.Process(g.Process)); countsFetches {
		d.job = id
	}

	tree := g.Tree
	if harness := tree.Harness(); harness != nil {
		tree = harness
	} else if daemon.Git.Enforce != config.EnforceHost {
		d.onlyReported = `it does not run under a harness, and git.enforce is not "host"`
	}
	// A user must not learn the name of another's conversation.
	if tree != nil && tree.User == d.user {
		d.owner = tree.Owner()
	}
	return d
}

func (w *Watcher) adopt(g *gitProcess) {
	d := g.decision
	if d.onlyReported != "" {
		w.report(g)
		return
	}
	argv, _ := spool.Argv(g.Argv)
	git := d.project.Git
	adoption := Adoption{
		Main: proc.Process(g.Process), UID: d.user.UID, Container: d.user.Container, Owner: d.owner,
		Dir: g.Dir, GitDir: d.GitDir, Rule: d.Rule, Argv: argv, Fetches: g.fetches,
		Project: protocol.Limits{Memory: git.Memory.String(), Deadline: time.Duration(git.Deadline), MaxGrowth: git.MaxGrowth.String()},
	}
	if d.Class == classifier.GitDenied {
		adoption.MaxFetches = int(min(git.MaxLazyFetches, w.options.Config().Git.MaxLazyFetches))
	}
	switch job, err := w.options.Jobs.Adopt(adoption); {
	case err == nil:
		d.job = job
		w.note(g, g.Process, d.Rule, "no hook saw it; adopted as job "+job)
	case errors.Is(err, proc.ErrGone):
	default:
		d.onlyReported = "it could not be adopted: " + err.Error()
		w.report(g)
	}
}

func (w *Watcher) report(g *gitProcess) {
	what := "detached maintenance"
	if g.fetches > 0 {
		what = fetchCount(g.fetches)
	}
	w.note(g, g.Process, g.decision.Rule, fmt.Sprintf("%s; only reported, because %s", what, g.decision.onlyReported))
}

// note replaces the last note about the same process.
func (w *Watcher) note(g *gitProcess, about bpf.Process, rule, reason string) {
	argv, _ := spool.Argv(g.Argv)
	d := g.decision
	w.options.Evidence.Note(verdict.Note{
		ID: fmt.Sprintf("%s:%d@%d", rule, about.PID, about.Start), Time: g.noticed,
		Origin: verdict.Origin{UID: d.user.UID, Container: d.user.Container, Owner: d.owner},
		Kind:   verdict.Git, Rule: rule, Command: redact.Files(nil).Command("", argv), Dir: g.Dir, Reason: reason,
	})
}
