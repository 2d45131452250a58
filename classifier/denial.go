package classifier

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

type denial struct {
	rule string
	// call and repo are set for git, and words and dir for any other program.
	call  *gitCall
	repo  Repository
	words []word
	dir   string
	// advice is what the message says after the command, for a rule that depends on more than the text.
	advice string
}

// deny keeps the first denial. A walk that only looks at git's own words has no use for these.
func (w *walker) deny(d *denial) {
	if w.listDenial != nil {
		w.listDenial(d)
	}
	if w.denial == nil && w.onGit == nil && w.listGit == nil {
		w.denial = d
	}
}

// overridden reports whether one of tollrun's variables switches a rule off, and notes its use.
func (w *walker) overridden(rule, suffix string, argv []string) bool {
	variable := w.switchOn(suffix)
	if variable != "" {
		w.overrides = append(w.overrides, Override{rule, variable, argv})
	}
	return variable != ""
}

// applyDenyRules applies the user's own rules to one command.
func (w *walker) applyDenyRules(c context, words []word) {
	for _, rule := range w.policy.Deny {
		if c.foreign || !matchesAny([]string{rule.Pattern}, words) {
			continue
		}
		advice := fmt.Sprintf("The user's config forbids %q", rule.Pattern)
		if rule.Reason != "" {
			advice += ": " + strings.TrimSuffix(strings.TrimSpace(rule.Reason), ".")
		}
		d := &denial{rule: RuleProjectDeny, words: words, dir: w.shell.dir, advice: advice + ". Do not get around the rule. If the command is needed, ask the user."}
		if words[0].program() == "git" {
			d.call = w.readGit(c, words)
			d.repo = w.repository(d.call.at)
		}
		w.deny(d)
	}
}

func (d *denial) denied() *Denied {
	denied := &Denied{Argv: argvOf(d.words), Dir: d.dir, GitDir: d.repo.GitDir, Exact: d.exact()}
	if d.call != nil {
		denied.Argv, denied.Dir = d.call.argv(), d.call.start
	}
	if denied.Dir != "" {
		denied.Dir = filepath.Clean(denied.Dir)
	}
	return denied
}

func (d *denial) exact() bool {
	words := d.words
	if d.call != nil {
		words = d.call.words
	}
	return !slices.ContainsFunc(words[1:], func(a word) bool { return !a.literal() })
}

// message tells the model what to do instead. Each indented line is a command
// that the guard allows and that works from where the shell starts.
func (d *denial) message(req Request) string {
	if d.advice != "" {
		return fmt.Sprintf("tollrun denied `%s`, and nothing in this call ran. %s", oneLine(strings.Join(d.denied().Argv, " ")), d.advice)
	}
	var m strings.Builder
	if d.rule == RuleCommitTree {
		m.WriteString("tollrun denied `git commit-tree`, and nothing in this call ran. It makes a commit past the index lock " +
			"and the hooks, which can undo another agent's work. If a peer's commit is in the way, wait for the peer's commit " +
			"to finish and then use `git commit`. To see who is running checks:\n")
		fmt.Fprintf(&m, "  %s admission status", quote(cmp.Or(req.Bin, "tollrun")))
		return m.String()
	}
	git := "git"
	if top := cmp.Or(d.repo.WorkTree, d.repo.GitDir); d.call.at != (Location{Dir: req.Dir}) {
		if d.call.at.GitDir != "" {
			top = d.repo.GitDir
		}
		git += " -C " + quote(top)
	}
	what := "searches the contents of the whole history"
	if d.rule == RuleObjectEnumeration {
		what = "reads every object of the history"
	}
	fmt.Fprintf(&m, "tollrun denied `%s`, and nothing in this call ran. It %s, and %s is a partial clone: "+
		"git would fetch what is missing piece by piece, which can take hours and fill the disk.\n",
		oneLine(strings.Join(d.call.argv(), " ")), what, cmp.Or(d.repo.WorkTree, d.repo.GitDir))
	m.WriteString("Ask for less, with a range such as HEAD~20..HEAD or one of these:\n")
	for _, command := range d.narrower(git) {
		fmt.Fprintf(&m, "  %s %s\n", git, command)
	}
	fmt.Fprintf(&m, "Or download the whole repository once:\n  %s fetch --refetch --no-filter %s\n", git, quote(cmp.Or(d.repo.Remote, "origin")))
	if rerun := d.rerun(req); rerun != "" {
		fmt.Fprintf(&m, "Then rerun it with %s=1:\n  %[1]s=1 %s", noLazyFetchVariable, rerun)
	} else {
		fmt.Fprintf(&m, "Then rerun it with `env %s=1` directly in front of that git. Do not export the variable: it breaks checkouts.", noLazyFetchVariable)
	}
	return m.String()
}

// narrower lists the cheap commands that come closest to the denied one.
func (d *denial) narrower(git string) []string {
	if d.rule == RuleObjectEnumeration {
		return []string{"count-objects -vH", "rev-list --objects --all --missing=print"}
	}
	needle := d.call.walk.needle
	if needle.value == "" || !needle.certain() || needle.value != oneLine(needle.value) {
		return []string{"log --oneline -n 100", "log -p -n 20"}
	}
	text, search, syntax := quote(needle.value), "-S", "-F"
	if d.call.verb != "grep" && d.call.has("-G*") {
		search, syntax = "-G", "-E"
	}
	commands := []string{
		// HEAD~20 does not exist in a short or shallow history.
		fmt.Sprintf("rev-list -n 20 HEAD | %s log --stdin --no-walk %s %s", git, search, text),
		fmt.Sprintf("log --oneline --all %s --grep=%s", syntax, text),
	}
	if d.repo.WorkTree != "" && d.call.at.GitDir == "" {
		commands = slices.Insert(commands, 0, "grep -n "+syntax+" -e "+text)
	}
	return commands
}

// rerun spells the denied command for a shell that starts in req.Dir, if it stands alone.
func (d *denial) rerun(req Request) string {
	const longest = 400
	if !d.exact() || d.call.stdin != noFeed || d.call.start == "" || d.call.at.GitDir != "" {
		return ""
	}
	argv := d.call.argv()
	if d.call.start != req.Dir {
		argv = slices.Insert(argv, 1, "-C", d.call.start)
	}
	if command := quoteAll(argv); len(command) <= longest && !strings.Contains(command, "\n") {
		return command
	}
	return ""
}
