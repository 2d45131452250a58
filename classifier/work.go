package classifier

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
)

// Work describes a whole text as it will run if it is not rewritten.
type Work struct {
	// Heavy is true when the text should take a turn, and Rule says why.
	Heavy bool
	Rule  string
	// Narrow is true when it is not heavy and runs part of a check: a few tests, files or packages.
	Narrow bool
	// Reason says why a text that is not heavy passes.
	Reason string
	// Argv is the command concerned, for a label: the first heavy one, or else the
	// first that does more than look at files. Expansions stand as written, and
	// "…" for an argument of several lines. It is nil if no program runs.
	Argv []string
	// Exempt is true when the user keeps all of the text out of the queue, and
	// Endless when it starts a watcher or a server. Neither should ever wait.
	Exempt, Endless bool
	// GitRule is the rule for git work that needs limits in the partial clone at GitDir.
	GitRule, GitDir string
	// Detaches is true when the text asks to outlive its shell, as nohup does.
	Detaches bool
	// Background is true when the shell does not wait for the command concerned.
	Background bool
	Form       Form
	// Dirs are the first few directories in which it does more than look at files.
	Dirs []string
	// AllowsPeerKill is true when the override of [RulePeerKill] stands before any of its
	// commands. PeerKills are the protected processes that it is then known to signal.
	AllowsPeerKill bool
	PeerKills      []int
	// PeerWork are the worktrees, or the directories around them, from which it takes a peer's work under an override.
	PeerWork []string
}

// A step is one program that does the work itself. In `timeout 9 npx tsc | tail`
// the steps are tsc and tail.
type step struct {
	words []word
	// command is the simple command that led to it, wrappers and all.
	command []word
	dir     string
	// actsIn is where git's -C leads.
	actsIn string
	stdin  stream
	site   *site
	// rule is set if it is heavy. known is true if a table has its program, and
	// verb is then the subcommand or task that the table matched.
	rule, verb string
	known      bool
	// opaque is true when the step stands for all that it starts, as `pnpm build` does.
	opaque             bool
	exempt, background bool
	// narrow is true for part of a check, and limited for git work that needs limits.
	narrow, limited bool
}

// findings is what a walk gathers for Work.
type findings struct {
	steps []*step
	// reason is the first one found why a command that a rule knows is not heavy.
	reason          string
	gitRule, gitDir string
	gitSite         *site
	// skipped lists the commands that the skip variable kept out of the queue.
	skipped []Override
	// peerKillOverride is the variable that allows the peerKills.
	peerKillOverride string
	peerKills        []int
	peerWork         []string
	// waits is true after the wait builtin.
	detaches, waits bool
	// inherited holds the variables read from the environment as value, $name, value, ….
	inherited []string
}

// The reasons why a text passes.
const (
	reasonNoResource = "admission.guard.resource is not set, so nothing is queued"
	reasonUnknown    = "no rule knows it as heavy"
	reasonUnread     = "its text could not be read"
	reasonNoProgram  = "it starts no program"
	reasonPattern    = "it matches a pattern in admission.guard.light"
	reasonWrapped    = "it runs under tollrun already"
	reasonEndless    = "it starts a watcher or a server, which would never give its turn back"
	reasonNarrow     = "it runs only a few tests, files or packages"
	reasonInstant    = "one of its arguments makes it end at once"
)

const (
	detachingPrograms names = "nohup setsid daemonize"
	detachingOptions  names = "--detach --detached --daemonize"

	// trivialPrograms look at files, filter output or tidy up. They are left out
	// of a Form that has anything else in it.
	trivialPrograms names = "awk basename cat chmod column cp cut date diff dirname echo egrep false file find grep head jq less ln " +
		"ls mkdir mktemp mv nl nproc printf pwd rg rm sed sleep sort stat tail tee touch tr true uniq wc which"
	trivialGit names = gitReaders + " status add branch"
)

// beginStep opens a step for a program. endStep drops it again if the program
// only started others.
func (w *walker) beginStep(c context, words []word) *step {
	name := words[0].program()
	// To git, --detach is about HEAD.
	asksToDetach := name != "git" && slices.ContainsFunc(words, func(a word) bool { return detachingOptions.has(a.value) })
	s := &step{words: words, command: c.command, stdin: c.stdin, site: c.site, background: c.background}
	if c.uncalled {
		return s
	}
	w.work.detaches = w.work.detaches || detachingPrograms.has(name) || asksToDetach && !w.startsAnother(name)
	if c.light {
		s.exempt = true
		w.explain(reasonPattern)
	} else if variable := w.switchOn("ADMISSION_SKIP"); variable != "" {
		s.exempt = true
		w.explain(variable + " is set")
	}
	return s
}

// startsAnother reports whether a program's later arguments may be another program's.
func (w *walker) startsAnother(name string) bool {
	return slices.ContainsFunc(launchers, func(l launcher) bool { return l.programs.has(name) })
}

// endStep files c's step. The steps from index first on are those that it started.
func (w *walker) endStep(c context, first int) {
	s, inner := c.step, w.work.steps[first:]
	switch {
	case c.uncalled:
	case len(inner) == 0 || s.opaque:
		for _, started := range inner {
			s.rule = cmp.Or(s.rule, started.rule)
			s.narrow = s.narrow || started.narrow
		}
		s.dir = w.shell.dir
		w.work.steps = append(w.work.steps[:first], s)
	case s.rule != "":
		inner[0].rule = s.rule
	}
}

func (w *walker) explain(reason string) { w.work.reason = cmp.Or(w.work.reason, reason) }

func (s *step) heavy() bool { return s.rule != "" && !s.site.endless && !s.site.wrapped }

func (s *step) trivial() bool {
	name := s.words[0].program()
	return s.rule == "" && (trivialPrograms.has(name) || name == "git" && trivialGit.has(s.verb) && !s.limited)
}

// summarize turns the steps of a walk into its Work.
func (w *walker) summarize() Work {
	found := &w.work
	work := Work{Detaches: found.detaches, Dirs: dirsOf(found.steps), AllowsPeerKill: found.peerKillOverride != "", PeerKills: found.peerKills}
	work.PeerWork = found.peerWork
	if s := found.gitSite; s != nil && !s.writes && !s.wrapped && !s.endless {
		work.GitRule, work.GitDir = found.gitRule, found.gitDir
	}
	steps := preferring(found.steps, func(s *step) bool { return !s.trivial() })
	if len(steps) == 0 {
		work.Reason = reasonNoProgram
		return work
	}
	concerned := preferring(steps, (*step).heavy)
	work.Argv, work.Form = w.label(concerned[0].command), formOf(steps, cmp.Or(w.req.Worktree, w.req.ProjectRoot, w.req.Dir))
	work.Background = !found.waits && !slices.ContainsFunc(concerned, func(s *step) bool { return !s.background })
	if concerned[0].heavy() {
		work.Heavy, work.Rule = true, concerned[0].rule
		return work
	}
	work.Narrow = slices.ContainsFunc(steps, func(s *step) bool { return s.narrow })
	work.Exempt = !slices.ContainsFunc(steps, func(s *step) bool { return !s.exempt && !s.site.wrapped })
	work.Endless = slices.ContainsFunc(steps, func(s *step) bool { return s.site.endless })
	switch {
	case w.policy.Resource == "":
		work.Reason = reasonNoResource
	case steps[0].site.wrapped:
		work.Reason = reasonWrapped
	case work.Endless:
		work.Reason = reasonEndless
	default:
		work.Reason = cmp.Or(found.reason, reasonUnknown)
	}
	return work
}

// preferring returns the steps that are wanted, or all of them if none is.
func preferring(steps []*step, wanted func(*step) bool) []*step {
	if !slices.ContainsFunc(steps, wanted) {
		return steps
	}
	return slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return !wanted(s) })
}

// label spells a command without the here-documents and scripts in its arguments.
// Text for an inner shell has had its variables filled in, so those go back.
func (w *walker) label(command []word) []string {
	argv := argvOf(command)
	for i, arg := range argv {
		for pair := range slices.Chunk(w.work.inherited, 2) {
			arg = strings.ReplaceAll(arg, pair[0], pair[1])
		}
		if strings.Contains(arg, "\n") {
			arg = "…"
		}
		argv[i] = arg
	}
	return argv
}

// noteInherited remembers a value from the environment that is long enough to be a secret.
func (w *walker) noteInherited(name, value string) {
	const shortest = 8
	if len(value) >= shortest && name != "HOME" && !slices.Contains(w.work.inherited, value) {
		w.work.inherited = append(w.work.inherited, value, "$"+name)
	}
}

// maxDirs bounds Work.Dirs.
const maxDirs = 4

// dirsOf lists where the steps that do more than look at files run.
func dirsOf(steps []*step) (dirs []string) {
	for _, s := range steps {
		if dir := cmp.Or(s.actsIn, s.dir); dir != "" && !s.trivial() && len(dirs) < maxDirs && !slices.Contains(dirs, filepath.Clean(dir)) {
			dirs = append(dirs, filepath.Clean(dir))
		}
	}
	return dirs
}
