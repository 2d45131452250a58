package classifier

import (
	"path"
	"slices"
	"strings"
)

// The functions in this file judge a process by its argv, as /proc shows it.
// None of them looks at the disk.

// FormOf returns the Form of a process that runs in dir. It is the one that
// Classify gives for the same words.
func FormOf(argv []string, dir, worktree string) Form {
	w := newWalker(Policy{}, noDisk{}, Request{Dir: dir, Worktree: worktree})
	w.process(argv)
	return w.summarize().Form
}

// HeavyProgram reports whether a process that has just started is heavy, and by
// which rule. A shell's -c text does not count: each program in it is judged
// when it starts.
func HeavyProgram(policy Policy, argv []string) (rule string, heavy bool) {
	policy.Protect, policy.Deny = false, nil
	w := newWalker(policy, noDisk{}, Request{})
	w.skipsText = true
	w.process(argv)
	work := w.summarize()
	return work.Rule, work.Heavy
}

// IsLauncher reports whether a process only starts others and waits for them: a
// shell, a task runner, git, or a plain wrapper such as env. It is false for a
// test runner, a watcher or a server, which may be timing what they start.
func IsLauncher(argv []string) bool {
	argv = splitTitle(argv)
	if len(argv) == 0 {
		return false
	}
	words := literalWords(argv)
	name := strings.TrimPrefix(words[0].program(), "-") // a login shell
	switch {
	case shells.has(name), taskRunners.has(name), name == "git", strings.HasPrefix(name, "git-"), ownNames.has(name):
		return true
	case name == "bun" || name == "deno":
		// These are runtimes too: `bun run build` is a task, and `bun run app.ts` is not.
		return len(argv) > 2 && names("run task x").has(argv[1]) &&
			!slices.ContainsFunc(argv[2:], func(arg string) bool { return sourceExtensions.has(path.Ext(arg)) })
	case slices.ContainsFunc(packageManagers, func(m packageManager) bool { return m.programs.has(name) }):
		return true
	}
	for i := range launchers {
		l := &launchers[i]
		if !l.programs.has(name) {
			continue
		}
		if !l.interprets {
			return !l.endless && !l.foreign
		}
		// An interpreter is whatever its script is, as in `node npm-cli.js test`.
		w := newWalker(Policy{}, noDisk{}, Request{})
		w.skipsText = true
		c := context{source: &source{}, site: &site{}, step: &step{}}
		w.through(c, l, words)
		if len(c.site.inner) > 0 {
			return IsLauncher(argvOf(c.site.inner[0]))
		}
		return name == "node" && slices.Contains(argv, "--run")
	}
	return false
}

// taskRunners start the commands of a project's own recipes.
const taskRunners names = "make gmake just task go-task mise rake poe invoke inv mage moon turbo nx lerna npm-run-all run-s run-p " +
	"composer tox nox pre-commit pre_commit prek lefthook lefthook-* husky lint-staged lint-staged.js overcommit fish find"

func (w *walker) process(argv []string) {
	argv = splitTitle(argv)
	if len(argv) > 0 {
		words := literalWords(argv)
		w.run(context{source: &source{}, site: &site{}, command: words}, words)
	}
}

// splitTitle undoes setproctitle, after which npm's argv is "npm run build", "", "".
func splitTitle(argv []string) []string {
	if len(argv) == 0 || slices.ContainsFunc(argv[1:], func(arg string) bool { return arg != "" }) {
		return argv
	}
	if first, _, _ := strings.Cut(argv[0], " "); strings.Contains(first, "/") {
		return argv[:1] // a path with a space in it
	}
	return strings.Fields(argv[0])
}

// noDisk is a disk with nothing on it.
type noDisk struct{}

func (noDisk) Find(Location) (Repository, error) { return Repository{}, nil }

func (noDisk) Stat(string) PathKind { return Missing }
