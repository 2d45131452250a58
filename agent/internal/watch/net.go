package watch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/verdict"
)

// The rules of the notes that no classifier rule names.
const (
	ruleMaintenance = "git/maintenance"
	ruleManyFetches = "git/many-fetches"
)

// upkeep is what maintenance starts once it has found work to do. Most of its runs find none.
var upkeep = []string{"gc", "repack", "pack-objects", "multi-pack-index", "commit-graph", "prune"}

// A fate is what the daemon does about one git command in a protected clone.
type fate struct {
	classifier.GitVerdict
	user    principal
	owner   string
	project config.Config
	job     string // the job that counts its fetches
	// report says why it is only reported.
	report string
}

// A loop is the untouched commands of one parent that have fetched.
type loop struct {
	commands, fetches int
	last              time.Time
}

// net catches the git commands that no text showed to the hook.
func (w *Watcher) net(g *git) {
	switch subcommand := verdict.Subcommand(g.Argv); {
	case g.Dir == "":
	case subcommand == "fetch" && slices.Contains(g.Argv, "--stdin"):
		if classifier.ClassifyGit(classifier.Policy{}, nowhere{}, g.Argv, g.Dir).LazyFetch {
			w.lazyFetch(g)
		}
	case slices.Contains(upkeep, subcommand) && g.Parent != g.Under:
		w.maintenance(g)
	}
}

func (w *Watcher) lazyFetch(fetch *git) {
	behind := w.gits.running[fetch.Under]
	if behind == nil {
		// It started before its tree was watched.
		if behind = w.describeParent(fetch); behind == nil {
			return
		}
		w.gits.running[behind.Process] = behind
	}
	g := behind.command()
	g.fetches, g.noticed = g.fetches+1, fetch.Time
	undecided := g.fate == nil
	if undecided {
		g.fate = w.decide(g, fetch)
	}
	switch f := g.fate; {
	case f.job != "":
		w.options.Jobs.Fetched(f.job)
	case !f.Partial:
		return
	case f.Class == classifier.GitUntouched:
		w.countInLoop(g)
	case undecided:
		w.adopt(g)
	case f.report != "":
		w.reportGit(g, f.report)
	}
	w.metrics.fetches.WithLabelValues(string(g.fate.Class)).Inc()
}

// maintenance adopts the parent of a child if that is maintenance which has detached.
func (w *Watcher) maintenance(child *git) {
	if w.gits.running[child.Parent] != nil {
		return
	}
	daemon := w.describeParent(child)
	if daemon == nil || !classifier.ClassifyGit(classifier.Policy{}, nowhere{}, daemon.Argv, daemon.Dir).Maintenance {
		return
	}
	// No exit is reported for a mere fork: the sweep forgets it.
	w.gits.running[daemon.Process] = daemon
	child.under, daemon.noticed = daemon, child.Time
	daemon.fate = w.decide(daemon, child)
	if f := daemon.fate; f.Partial && f.job == "" {
		f.Class, f.Rule = classifier.GitOwned, ruleMaintenance
		w.adopt(daemon)
	}
}

// describeParent reads from /proc the git process whose exec the tracer did not report.
func (w *Watcher) describeParent(child *git) *git {
	parent := processOf(child.Parent)
	described, err := parent.Describe()
	if err != nil || len(described.Argv) == 0 || !isGit(described.Argv[0]) {
		return nil
	}
	grandparent, _ := parent.Parent()
	dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", parent.PID))
	return &git{seenExec: seenExec{tree: child.tree, Event: bpf.Event{
		Time: child.Time, UID: described.UID, Process: child.Parent, Parent: bpf.Process(grandparent),
		Argv: verdict.WithoutDirectories(described.Argv), Dir: cmp.Or(dir, child.Dir),
	}}}
}

// decide judges a command as the hook would have judged its words.
func (w *Watcher) decide(g, child *git) *fate {
	agent, seen := w.options.Config(), w.viewOf(g.seenExec)
	f := &fate{user: principal{g.UID, seen.container}, project: agent}
	repositories := seen.repositories(func(clone string) bool {
		f.project = seen.project(agent, clone)
		return !f.project.Git.Protect
	})
	policy := classifier.Policy{Protect: true}
	if f.GitVerdict = classifier.ClassifyGit(policy, repositories, g.Argv, g.Dir); f.GitDir == "" {
		// Git has moved into its repository by the time it starts a child.
		f.GitVerdict = classifier.ClassifyGit(policy, repositories, verdict.WithoutDirectories(g.Argv), child.Dir)
	}
	if id, ownedGit := w.options.Jobs.JobOf(processOf(g.Process)); ownedGit {
		f.job = id
	}

	w.mu.Lock()
	if g.tree != nil {
		f.owner = g.tree.owner
	}
	harness := g.tree.innermost(func(t *tree) bool { return t.harness })
	if harness != nil {
		f.owner = harness.owner
	} else if agent.Git.Enforce != config.EnforceHost {
		f.report = `it does not run under a harness, and git.enforce is not "host"`
	}
	w.mu.Unlock()

	if g.tree != nil && g.tree.principal != f.user {
		f.owner = "" // the name of another user's conversation
	}
	return f
}

func (w *Watcher) adopt(g *git) {
	f := g.fate
	if f.report != "" {
		w.reportGit(g, f.report)
		return
	}
	argv, _ := spool.Argv(g.Argv)
	git := f.project.Git
	adoption := Adoption{
		Main: processOf(g.Process), UID: f.user.uid, Container: f.user.container, Owner: f.owner,
		Dir: g.Dir, GitDir: f.GitDir, Rule: f.Rule, Argv: argv, Fetches: g.fetches,
		Project: protocol.Limits{Memory: git.Memory.String(), Deadline: time.Duration(git.Deadline), MaxGrowth: git.MaxGrowth.String()},
	}
	if f.Class == classifier.GitDenied {
		adoption.MaxFetches = int(min(git.MaxLazyFetches, w.options.Config().Git.MaxLazyFetches))
	}
	var err error
	switch f.job, err = w.options.Jobs.Adopt(adoption); {
	case err == nil:
		w.noteGit(g, g.Process, f.Rule, fmt.Sprintf("no hook saw it; adopted as job %s", f.job))
	case errors.Is(err, cgroup.ErrGone):
	default:
		f.report = "it could not be adopted: " + err.Error()
		w.reportGit(g, f.report)
	}
}

func (w *Watcher) reportGit(g *git, why string) {
	what := "detached maintenance"
	if g.fetches > 0 {
		what = fetchCount(g.fetches)
	}
	w.noteGit(g, g.Process, g.fate.Rule, fmt.Sprintf("%s; only reported, because %s", what, why))
}

// countInLoop never stops a command: a half-done checkout is worse than a large one.
func (w *Watcher) countInLoop(g *git) {
	l := w.gits.loops[g.Parent]
	if l == nil {
		l = &loop{}
		w.gits.loops[g.Parent] = l
	}
	if l.fetches, l.last = l.fetches+1, time.Now(); g.fetches == 1 {
		l.commands++
	}
	if l.fetches >= int(g.fate.project.Git.MaxLazyFetches) {
		w.noteGit(g, g.Parent, ruleManyFetches, fmt.Sprintf("%s by %s under pid %d; such commands are never stopped",
			fetchCount(l.fetches), display.Count(max(l.commands, 1), "git command"), g.Parent.PID))
	}
}

func fetchCount(n int) string {
	if n == 1 {
		return "1 lazy fetch"
	}
	return fmt.Sprintf("%d lazy fetches", n)
}

// noteGit replaces the last note about the same process.
func (w *Watcher) noteGit(g *git, about bpf.Process, rule, reason string) {
	argv, _ := spool.Argv(g.Argv)
	w.note(verdict.Note{
		ID: fmt.Sprintf("%s:%d@%d", rule, about.PID, about.Start), Time: g.noticed, Origin: g.fate.user.origin("", g.fate.owner),
		Kind: verdict.Git, Rule: rule, Command: display.Command(argv), Dir: g.Dir, Reason: reason,
	})
}
