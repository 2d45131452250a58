package classifier

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

// A discard is a git command that can throw away the changes of a whole worktree.
type discard struct {
	verb   string
	valued names
	// needs, if set, are the options of which it takes one to discard anything. One in unless makes it harmless.
	needs, unless names
	// paths says what its operands have to be.
	paths pathRule
	// instead is the form that takes the caller's own paths.
	instead string
}

type pathRule uint8

const (
	// anyOperands name no path.
	anyOperands pathRule = iota
	// wholePath is a path such as ".". With noOrWholePath, naming none means the same.
	wholePath
	noOrWholePath
)

const (
	restoreOwn = "`git restore --staged --worktree -- PATH...`"
	// wholePaths stand for all that lies in the current directory, or in the worktree.
	wholePaths names = ". ./ :/ :/. :(top) .. ../"
)

var discards = []discard{
	{verb: "reset", needs: "--hard", instead: restoreOwn + ", and to move the branch, `git reset --keep COMMIT`"},
	{verb: "checkout", valued: "-b -B", unless: "-p --patch", paths: wholePath, instead: restoreOwn},
	{verb: "checkout", valued: "-b -B", needs: "-f --force", unless: "--", instead: restoreOwn + ", and then check out without -f"},
	{verb: "switch", valued: "-c -C", needs: "-f --force --discard-changes", instead: restoreOwn + ", and then switch without that option"},
	{verb: "restore", valued: "-s --source", unless: "-p --patch -S --staged", paths: wholePath, instead: restoreOwn},
	{verb: "restore", valued: "-s --source", needs: "-W --worktree", unless: "-p --patch", paths: wholePath, instead: restoreOwn},
	{verb: "clean", valued: "-e --exclude", needs: "-f --force", unless: "-n --dry-run -i --interactive", paths: noOrWholePath, instead: "`git clean -fd -- PATH...`"},
	{verb: "stash", valued: "-m --message", unless: "-p --patch -S --staged --pathspec-from-file", paths: noOrWholePath, instead: "`git stash push -- PATH...`"},
}

// matches reports whether a command with these arguments discards all changes in the worktree at top.
func (d *discard) matches(args []word, top string) bool {
	needed, operands, whole := d.needs == "", 0, false
	s := scanner{rest: args, valued: d.valued, abbreviable: d.valued + " " + d.needs + " " + d.unless, clusters: true}
	for arg, ok := s.next(); ok; arg, ok = s.next() {
		switch path := strings.TrimSuffix(arg.value.value, "/*"); {
		case d.unless.has(arg.name), arg.name == "-h":
			return false
		case arg.name != "":
			needed = needed || d.needs.has(arg.name)
		default:
			operands++
			whole = whole || wholePaths.has(path) || path == "*" || filepath.Clean(path) == top
		}
	}
	return needed && (d.paths == anyOperands || whole || d.paths == noOrWholePath && operands == 0)
}

const allowPeerWork = "ALLOW_PEER_WORK"

// protectWork denies a git command that would discard another session's changes, or remove its worktree.
func (w *walker) protectWork(g *gitCall) {
	if w.req.Peers == nil || g.at.Dir == "" {
		return
	}
	if g.verb == "worktree" {
		w.protectLinkedWorktree(g)
		return
	}
	args := g.args
	if g.verb == "stash" && len(args) > 0 && !strings.HasPrefix(args[0].value, "-") {
		switch args[0].value {
		case "push":
			args = args[1:]
		case "save": // its operands are a message
			args = slices.DeleteFunc(slices.Clone(args), func(a word) bool { return !strings.HasPrefix(a.value, "-") })
		default:
			return
		}
	}
	at := slices.IndexFunc(discards, func(d discard) bool { return d.verb == g.verb && d.matches(args, w.repository(g.at).WorkTree) })
	if at < 0 {
		return
	}
	repo := w.repository(g.at)
	if who := w.req.Peers.Coworker(repo.WorkTree); who != "" {
		w.denyWork(&denial{rule: RulePeerChanges, call: g, repo: repo}, g.argv(), repo.WorkTree, fmt.Sprintf(
			"It takes away every uncommitted change in %s, and %s is working there too.\nName only the files that you changed: %s.",
			repo.WorkTree, who, discards[at].instead))
	}
}

// protectLinkedWorktree reads `git worktree remove` and `move`.
func (w *walker) protectLinkedWorktree(g *gitCall) {
	operands := slices.DeleteFunc(slices.Clone(g.args), func(a word) bool { return strings.HasPrefix(a.value, "-") })
	if len(operands) < 2 || !names("remove move").has(operands[0].value) || !operands[1].certain() {
		return
	}
	dir := resolve(g.at.Dir, operands[1])
	if all, ok := w.repos.(Worktrees); ok {
		// Git first takes the word for the end of a worktree's path.
		ends := slices.DeleteFunc(all.Worktrees(g.at), func(top string) bool { return !strings.HasSuffix(top, "/"+operands[1].value) })
		if len(ends) == 1 {
			dir = ends[0]
		}
	}
	w.protectWorktree(&denial{call: g, repo: w.repository(g.at)}, g.argv(), dir)
}

func (w *walker) protectWorktree(d *denial, argv []string, dir string) {
	if who := w.req.Peers.Resident(dir); who != "" {
		d.rule = RulePeerWorktree
		w.denyWork(d, argv, dir, fmt.Sprintf("It takes away %s, in which %s lives. Leave it until that session has ended.", filepath.Clean(dir), who))
	}
}

// protectFiles denies an rm of another session's worktree, or of an index.lock that a live git holds.
func (w *walker) protectFiles(words []word) {
	if w.req.Peers == nil {
		return
	}
	recursive := slices.ContainsFunc(words[1:], func(a word) bool {
		return names("--recursive").complete(a.value) == "--recursive" || hasLetter(a, "rR")
	})
	for _, a := range words[1:] {
		if recursive && a.glob && !a.unknown {
			for _, dir := range w.req.Peers.Matches(w.shell.dir, alternatives(a.value)) {
				w.protectWorktree(&denial{words: words, dir: w.shell.dir}, argvOf(words), dir)
			}
		}
		if a.glob && filepath.Base(a.value) == "*.lock" {
			a = word{value: filepath.Join(filepath.Dir(a.value), "index.lock"), unknown: a.unknown}
		}
		path := resolve(w.shell.dir, a)
		switch {
		case path == "" || a.value == "" || a.value[0] == '-':
		case filepath.Base(path) == "index.lock":
			if holder := w.req.Peers.LockHolder(path); holder != "" {
				w.denyWork(&denial{rule: RuleIndexLock, words: words, dir: w.shell.dir}, argvOf(words), w.repository(Location{Dir: w.shell.dir}).WorkTree, fmt.Sprintf(
					"The lock is not stale: %s holds it, and removes it when it is done. Wait for that, and then run your git command again.", holder))
			}
		case recursive && w.repos.Stat(path) == Directory:
			w.protectWorktree(&denial{words: words, dir: w.shell.dir}, argvOf(words), path)
		}
	}
}

// alternatives spells out a word's brace lists, such as {a,b} and {1..3}, as far as a bound allows.
func alternatives(pattern string) []string {
	const most = 64
	patterns := []string{pattern}
	for i := 0; i < len(patterns) && len(patterns) < most && len(pattern) < maxPath; {
		before, after, closed := strings.Cut(patterns[i], "}")
		open := strings.LastIndexByte(before, '{')
		if !closed || open < 0 {
			i++
			continue
		}
		list := before[open+1:]
		if len(list) == len("1..3") && list[1:3] == ".." {
			list = "[" + list[:1] + "-" + list[3:] + "]"
		}
		items := strings.SplitN(list, ",", most)
		for at, item := range items {
			items[at] = before[:open] + item + after
		}
		patterns = slices.Replace(patterns, i, i+1, items...)
	}
	return patterns
}

func (w *walker) denyWork(d *denial, argv []string, dir, advice string) {
	if w.overridden(d.rule, allowPeerWork, argv) {
		w.work.peerWork = append(w.work.peerWork, dir)
		return
	}
	d.advice = advice + "\nIf the user asked for it all the same, put TOLLRUN_ALLOW_PEER_WORK=1 in front of the command."
	w.deny(d)
}
