package classifier

import (
	"slices"

	"mvdan.cc/sh/v3/syntax"
)

// GitCommand is one git process that a text may start.
type GitCommand struct {
	// Argv starts with "git". A word with an expansion stands as it was written.
	Argv []string
	// Exact is true when Argv is what the process would get.
	Exact bool
	// Repeats is true when the text may start it more than once, as in a loop or under xargs.
	Repeats bool
	Class   GitClass
	Rule    string
	// GitDir is the repository's common directory. It is set only for a denied command.
	GitDir string
	// Override is the variable or option that switched a rule off for it.
	Override string
}

// GitCommands lists the git commands in a text, also behind wrappers and inner shells.
// Unlike Classify it goes on after a denied one. It reports whether it read all of the text.
func GitCommands(policy Policy, repos Repositories, req Request) (commands []GitCommand, whole bool) {
	w := newWalker(policy, repos, req)
	w.listGit = func(c context, g *gitCall, class GitClass, rule string) {
		command := GitCommand{Argv: g.argv(), Class: class, Rule: rule}
		command.Exact = !slices.ContainsFunc(g.words[1:], func(a word) bool { return !a.literal() })
		command.Repeats = c.looping || c.repeated || !command.Exact
		if class == GitDenied {
			command.GitDir = w.repository(g.at).GitDir
		}
		if len(w.overrides) > 0 {
			command.Override, w.overrides = w.overrides[len(w.overrides)-1].Variable, nil
		}
		commands = append(commands, command)
	}
	whole = w.readAll()
	return commands, whole
}

// DeniedByContext lists the commands in a text, git or not, that a user's rule or a peer's work makes denied.
func DeniedByContext(policy Policy, repos Repositories, req Request) (commands []GitCommand) {
	w := newWalker(policy, repos, req)
	w.listGit = func(context, *gitCall, GitClass, string) {}
	w.listDenial = func(d *denial) {
		denied := d.denied()
		commands = append(commands, GitCommand{Argv: denied.Argv, Exact: denied.Exact, Class: GitDenied, Rule: d.rule, GitDir: denied.GitDir})
	}
	w.readAll()
	return commands
}

func (w *walker) readAll() (whole bool) {
	if len(w.req.Command) > MaxCommandBytes {
		return false
	}
	text := &source{text: w.req.Command, language: syntax.LangBash, request: true}
	file, err := text.parse()
	if err != nil {
		return false
	}
	w.list(context{source: text}, file.Stmts)
	w.uncalled(0)
	return w.denial == nil && w.diagnostic == ""
}
