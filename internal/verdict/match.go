package verdict

import (
	"path"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
)

// optionsWithValue are git's global options that take the next word.
var optionsWithValue = []string{"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env", "--super-prefix", "--attr-source"}

// split parts a git command into global options and the rest, which starts
// with the subcommand, also when the program is named git-SUBCOMMAND.
// A kill by name has no such options, and its name stands for the subcommand.
func split(argv []string) (options, command []string) {
	if len(argv) == 0 {
		return nil, nil
	}
	if name, ok := strings.CutPrefix(path.Base(argv[0]), "git-"); ok || IsKill(argv) {
		return nil, append([]string{name}, argv[1:]...)
	}
	at := 1
	for at < len(argv) && strings.HasPrefix(argv[at], "-") {
		if slices.Contains(optionsWithValue, argv[at]) {
			at++
		}
		at++
	}
	at = min(at, len(argv))
	return argv[1:at], argv[at:]
}

// IsGit reports whether a command's program is named git or git-NAME.
func IsGit(argv []string) bool {
	return len(argv) > 0 && (path.Base(argv[0]) == "git" || strings.HasPrefix(path.Base(argv[0]), "git-"))
}

// IsKill reports whether a command's program is named pkill or killall.
func IsKill(argv []string) bool {
	return len(argv) > 0 && (path.Base(argv[0]) == "pkill" || path.Base(argv[0]) == "killall")
}

// Subcommand returns "log" for `git -C dir log` and for `git-log`.
func Subcommand(argv []string) string {
	if _, command := split(argv); len(command) > 0 {
		return command[0]
	}
	return ""
}

// WithoutDirectories drops the -C options of a git command that has already followed them.
func WithoutDirectories(argv []string) []string {
	options, _ := split(argv)
	if i := slices.Index(options, "-C"); i >= 0 && i+1 < len(options) {
		return WithoutDirectories(slices.Concat(argv[:1+i], argv[3+i:]))
	}
	return argv
}

// isLiteral reports whether the denied words are those that the process would have got.
func (d Denial) isLiteral() bool {
	_, denied := split(d.Argv)
	// The * and $ in a pattern for pkill are its own.
	return d.Exact && (IsKill(d.Argv) || !slices.ContainsFunc(denied, expands))
}

// deniesScan reports whether the rule is about lazy fetching.
func (d Denial) deniesScan() bool {
	return d.Rule == classifier.RuleHistorySearch || d.Rule == classifier.RuleObjectEnumeration
}

// rulesOnWords reports whether an exec's Rule tells if the denial's rule applies to it.
// The other rules depend on a project's config, or on what its peers do.
func (d Denial) rulesOnWords() bool { return d.deniesScan() || d.Rule == classifier.RuleCommitTree }

// sameCommand reports whether the denied words can have become the exec's.
func (d Denial) sameCommand(exec Exec) bool {
	_, denied := split(d.Argv)
	_, ran := split(exec.Argv)
	switch {
	case len(ran) > 0 && slices.Equal(denied, ran):
		return true
	case !d.mayExpandTo(ran):
		return false
	case exec.Rule == d.Rule || !d.rulesOnWords():
		return true
	}
	// A grep or show that was fed revisions looks innocent on its own. It is not fed options.
	return slices.ContainsFunc(ran, isObjectID) && spellsOptions(denied, ran)
}

// mayExpandTo reports whether denied words that are not literal fit a subcommand and its arguments.
func (d Denial) mayExpandTo(ran []string) bool {
	_, denied := split(d.Argv)
	pattern := OpenEnded(denied)
	for i, word := range pattern {
		// In the first bundles, a mask may have taken a word's only expansion and left the quotes around it.
		if strings.Contains(word, "***") {
			pattern[i] = strings.NewReplacer(`"`, "", `'`, "").Replace(word)
		}
	}
	return !d.isLiteral() && fits(pattern, ran)
}

// onlyAddsWords reports whether an exec is the denied command with more words anywhere in it.
func (d Denial) onlyAddsWords(exec Exec) bool {
	_, denied := split(d.Argv)
	_, ran := split(exec.Argv)
	var pattern []string
	for _, word := range denied {
		pattern = append(pattern, word, anyWords)
	}
	return fits(pattern, ran)
}

func (d Denial) sameRepository(exec Exec) bool {
	if d.GitDir == "" || d.GitDir == exec.GitDir {
		return true
	}
	// The environment, which the tracer does not read, may name the repository.
	deniedOptions, _ := split(d.Argv)
	options, _ := split(exec.Argv)
	return d.Dir != "" && d.Dir == exec.Dir && slices.Equal(deniedOptions, options)
}

// Covers reports whether the permitted command can have become argv.
func (p Permit) Covers(argv []string) bool {
	options, command := split(argv)
	allowedOptions, allowed := split(p.Argv)
	if IsKill(p.Argv) != IsKill(argv) || !fits(allowedOptions, options) || !fits(allowed, command) {
		return false
	}
	// The hook judged the subcommand and options that it could read: `git log $range` allows no search.
	return p.Override != "" || Subcommand(p.Argv) == Subcommand(argv) && spellsOptions(allowed, command)
}

// spellsOptions reports whether each option among words is written out in the pattern.
func spellsOptions(pattern, words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool { return strings.HasPrefix(word, "-") && !spells(pattern, word) })
}

// spells reports whether a pattern has an option, perhaps with an expansion for its value.
func spells(pattern []string, option string) bool {
	return slices.ContainsFunc(pattern, func(word string) bool {
		literal := literalStart(word)
		return word == option || expands(word) && len(literal) > 1 && strings.HasPrefix(option, literal)
	})
}

// literalStart is the part of a word before any expansion or mask.
func literalStart(word string) string { return word[:strings.IndexAny(word+"$", "$`*?{")] }

const (
	noLazyFetch = "--no-lazy-fetch"
	anyWords    = "$@"
)

// OpenEnded returns argv as a pattern that also takes further words.
func OpenEnded(argv []string) []string { return slices.Concat(argv, []string{anyWords}) }

// expands reports whether a shell or xargs may put other words in word's place.
func expands(word string) bool {
	_, braced, _ := strings.Cut(word, "{")
	isList := strings.HasPrefix(braced, "}") || strings.Contains(braced, "}") && strings.Contains(braced, ",")
	return isList || strings.ContainsAny(strings.ReplaceAll(word, "***", ""), "$`*?") || strings.HasPrefix(word, "~")
}

// fits matches words against a pattern in which each word that expands stands
// for any number of words.
func fits(pattern, words []string) bool {
	p, w, star, resume := 0, 0, -1, 0
	for w < len(words) {
		switch {
		case p < len(pattern) && expands(pattern[p]):
			star, resume = p, w
			p++
		case p < len(pattern) && pattern[p] == words[w]:
			p, w = p+1, w+1
		case star >= 0:
			resume++
			p, w = star+1, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(word string) bool { return !expands(word) })
}

func isObjectID(word string) bool {
	id, _, _ := strings.Cut(word, ":")
	return strings.HasPrefix(word, maskedObjectID) || len(id) >= 7 && strings.Trim(id, "0123456789abcdef") == ""
}
