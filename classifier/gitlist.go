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
	if len(req.Command) > MaxCommandBytes {
		return nil, false
	}
	text := &source{text: req.Command, language: syntax.LangBash, request: true}
	file, err := text.parse()
	if err != nil {
		return nil, false
	}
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
	w.list(context{source: text}, file.Stmts)
	w.uncalled(0)
	return commands, w.denial == nil && w.diagnostic == ""
}
