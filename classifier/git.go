package classifier

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A gitCall is one git process.
type gitCall struct {
	words []word
	// verb is the subcommand, and args are what follows it.
	verb string
	args []word
	// start is where the process starts. at is empty when the text does not tell.
	start string
	at    Location
	// override is the variable or flag that turns lazy fetching off.
	override string
	// noNegotiation marks the fetch that git starts for missing objects.
	noNegotiation bool
	stdin         feed
	toHead        bool
	walk          *revisionWalk
}

const (
	noLazyFetchVariable = "GIT_NO_LAZY_FETCH"
	noLazyFetchFlag     = "--no-lazy-fetch"

	gitValued names = "-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source --shallow-file"
	// With a gitInert option, git prints something and runs no subcommand.
	gitInert names = "-h -v --help --version --html-path --man-path --info-path --list-cmds"
	// gitReaders write neither the index nor the worktree, so they may share an owned job.
	gitReaders names = "log show grep diff diff-tree rev-list rev-parse cat-file ls-tree ls-files shortlog merge-base " +
		"for-each-ref count-objects describe"
)

func (w *walker) readGit(c context, words []word) *gitCall {
	g := &gitCall{words: words, start: w.shell.dir, stdin: c.stdin.feed, toHead: c.toHead}
	if value, ok := w.environment(c, noLazyFetchVariable); ok && isGitTrue(value.value) {
		g.override = noLazyFetchVariable
	}
	dir := w.shell.dir
	gitDir, hasGitDir := w.environment(c, "GIT_DIR")
	if verb, dashed := strings.CutPrefix(words[0].program(), "git-"); dashed {
		g.verb, g.args = verb, words[1:]
	}
	var settings []string
	s := scanner{rest: words[1:], valued: gitValued}
	for arg, ok := s.next(); ok && g.verb == ""; arg, ok = s.next() {
		switch arg.name {
		case "":
			g.verb, g.args = arg.value.value, s.rest
		case "-C":
			dir = resolve(dir, arg.value)
		case "-c":
			settings = append(settings, arg.value.value)
		case "--git-dir":
			gitDir, hasGitDir = arg.value, true
		case noLazyFetchFlag:
			g.override = noLazyFetchFlag
		default:
			if gitInert.has(arg.name) {
				g.verb = "help"
			}
		}
	}
	for _, setting := range settings {
		g.noNegotiation = g.noNegotiation || setting == "fetch.negotiationAlgorithm=noop"
		if alias, ok := strings.CutPrefix(setting, "alias."+g.verb+"="); ok && g.verb != "commit-tree" {
			if fields := strings.Fields(strings.TrimPrefix(alias, "!git ")); len(fields) > 0 {
				g.verb, g.args = fields[0], append(literalWords(fields[1:]), g.args...)
			}
		}
	}
	if len(g.args) > 0 && (g.args[0].value == "--help" || len(g.args) == 1 && g.args[0].value == "-h") {
		g.verb = "help"
	}
	g.at.Dir = dir
	if hasGitDir {
		g.at.GitDir = resolve(dir, gitDir)
		if g.at.GitDir == "" {
			g.at.Dir = ""
		}
	}
	return g
}

func isGitTrue(value string) bool {
	return names("true yes on").has(strings.ToLower(value)) || isNumber(value) && strings.Trim(value, "0") != ""
}

// git applies the git rules to one command.
func (w *walker) git(c context, words []word) stream {
	g := w.readGit(c, words)
	if w.onGit != nil {
		w.onGit(g)
	}
	c.step.known, c.step.verb, c.step.opaque, c.step.actsIn = true, g.verb, true, g.at.Dir
	c.site.spared = c.site.spared || inIsolatedWorktree(w.req.Dir) || inIsolatedWorktree(g.at.Dir)
	if w.onGit == nil {
		w.protectWork(g)
		w.stash(g)
	}
	class, rule := w.judgeGit(g)
	if w.listGit != nil {
		w.listGit(c, g, class, rule)
		class = GitUntouched
	}
	switch {
	case class == GitDenied && w.denial == nil:
		w.denial = &denial{rule: rule, call: g, repo: w.repository(g.at)}
	case class == GitOwned:
		w.own(c, g, rule)
	case !gitReaders.has(g.verb):
		c.site.writes = true
	}
	if w.onGit == nil { // a process is judged for itself, and its children when they start
		w.throughGit(c, g)
	}
	w.noteNewRepository(g)
	if !c.captured {
		return stream{}
	}
	return w.gitOutput(g)
}

// own asks for limits on a git command.
func (w *walker) own(c context, g *gitCall, rule string) {
	if w.skips(rule, g.words) {
		return
	}
	c.step.limited = true
	if !c.noPrefix && c.site.owned == "" {
		c.site.owned = rule
	}
	if w.work.gitSite == nil && !c.uncalled {
		w.work.gitSite, w.work.gitRule, w.work.gitDir = c.site, rule, w.repository(g.at).GitDir
	}
}

// gitLaunchers are the subcommands that run a command from their arguments.
var gitLaunchers = []launcher{
	{programs: "submodule", verbs: "foreach", joins: true},
	{programs: "bisect", verbs: "run"},
	{programs: "rebase", valued: "-x --exec", text: "-x --exec", afterDashes: true},
}

// throughGit looks for denials in the command that git is told to run. Such a
// git moves the worktree about, so it gets no prefix even if that command is heavy.
func (w *walker) throughGit(c context, g *gitCall) {
	for i := range gitLaunchers {
		if l := &gitLaunchers[i]; l.programs.has(g.verb) {
			c.site = &site{}
			defer w.restore(w.save())
			w.shell.dir = g.at.Dir
			if g.verb == "submodule" {
				w.shell.dir = ""
			}
			w.through(c, l, append([]word{{value: g.verb}}, g.args...))
		}
	}
}

// inIsolatedWorktree recognises Claude Code's worktrees, where it refuses wrapped git.
func inIsolatedWorktree(dir string) bool {
	return strings.Contains(filepath.ToSlash(dir), "/.claude/worktrees/")
}

func (w *walker) judgeGit(g *gitCall) (GitClass, string) {
	if g.verb == "commit-tree" {
		if w.overridden(RuleCommitTree, "ALLOW_COMMIT_TREE", g.argv()) {
			return GitUntouched, ""
		}
		return GitDenied, RuleCommitTree
	}
	// A treeless clone is the worst case, so most commands need no look at the disk.
	if !w.policy.Protect || w.shapeOf(g, Treeless).class == GitUntouched {
		return GitUntouched, ""
	}
	repo := w.repository(g.at)
	if repo.Filter == Full || repo.Exempt {
		return GitUntouched, ""
	}
	found := w.shapeOf(g, repo.Filter)
	if found.class == GitDenied && g.override != "" {
		w.overrides = append(w.overrides, Override{found.rule, g.override, g.argv()})
		return GitOwned, ruleNoLazyFetch
	}
	return found.class, found.rule
}

func (g *gitCall) argv() []string {
	if verb, dashed := strings.CutPrefix(g.words[0].program(), "git-"); dashed {
		return append([]string{"git", verb}, argvOf(g.words[1:])...)
	}
	return append([]string{"git"}, argvOf(g.words[1:])...)
}

func (g *gitCall) has(options names) bool {
	return slices.ContainsFunc(g.args, func(a word) bool { return options.has(a.value) })
}

// repository finds the repository at a location: one that the text itself has
// made by then, or else the one on the disk.
func (w *walker) repository(at Location) Repository {
	if at == (Location{}) {
		return Repository{}
	}
	if repo, ok := w.found[at]; ok {
		return repo
	}
	if len(w.created) > 0 && at.GitDir == "" {
		for dir := filepath.Clean(at.Dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if repo, ok := w.created[dir]; ok {
				return repo
			}
		}
	}
	repo, err := w.repos.Find(at)
	if err != nil {
		w.note(err.Error())
		repo = Repository{GitDir: repo.GitDir}
	}
	if w.found == nil {
		w.found = map[Location]Repository{}
	}
	w.found[at] = repo
	return repo
}

// noteNewRepository follows git clone, init and worktree add, whose directory is
// not on the disk yet when a later command of the same text uses it.
func (w *walker) noteNewRepository(g *gitCall) {
	if !names("clone init worktree").has(g.verb) {
		return
	}
	repo := Repository{Remote: "origin"}
	var operands []word
	s := scanner{rest: g.args, clusters: true, valued: "-b -B -o -c -j -u --branch --origin --config --depth --filter --jobs " +
		"--reference --template --separate-git-dir --shallow-since --shallow-exclude --upload-pack --reason --initial-branch"}
	for arg, ok := s.next(); ok; arg, ok = s.next() {
		switch arg.name {
		case "":
			operands = append(operands, arg.value)
		case "--filter":
			repo.Filter = FilterOf(arg.value.value)
		case "-o", "--origin":
			repo.Remote = arg.value.value
		}
	}
	if g.verb == "clone" && len(operands) == 1 {
		url := operands[0].value
		operands = append(operands, operands[0].with(strings.TrimSuffix(path.Base(url[strings.LastIndexByte(url, ':')+1:]), ".git")))
	}
	if g.verb == "init" {
		operands = slices.Concat([]word{{}}, operands, []word{{value: "."}})
	}
	if len(operands) < 2 || g.verb == "worktree" && operands[0].value != "add" {
		return
	}
	dir := resolve(g.at.Dir, operands[1])
	if dir == "" {
		return
	}
	dir = filepath.Clean(dir)
	if g.verb == "init" && w.repository(Location{Dir: dir}).WorkTree == dir {
		return // it is a repository already, and stays as it is
	}
	repo.GitDir = filepath.Join(dir, ".git")
	if g.verb == "worktree" {
		repo = w.repository(g.at)
	}
	repo.WorkTree = dir
	if w.created == nil {
		w.created = map[string]Repository{}
	}
	w.created[dir], w.found = repo, nil
}

// gitOutput tells what a git command feeds to the next one.
func (w *walker) gitOutput(g *gitCall) stream {
	switch g.verb {
	case "rev-parse":
		if len(g.args) == 1 && g.args[0].value == "--show-toplevel" {
			if top := w.repository(g.at).WorkTree; top != "" {
				return streamOf(word{value: top})
			}
		}
		return stream{feed: feedOf(g.args)}
	case "log", "rev-list", "reflog":
		if w.policy.Protect {
			return stream{feed: w.revisions(g).feed()}
		}
	}
	return stream{}
}
