package harness

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
)

// claudeRules holds Claude Code's rules for shell commands.
type claudeRules struct {
	restrict []pattern // deny and ask rules for Bash, and the sandbox's excluded commands
	files    []pattern // deny and ask rules for Read and Edit, which it applies to commands that name a file
}

// A pattern is a rule and the text between its parentheses.
type pattern struct {
	Rule
	content string
}

// Binding returns a deny or ask rule that may match a segment of command.
func (c *claudeRules) Binding(command string, segment classifier.Segment) (Rule, bool) {
	candidates := phrases(segment)
	for _, p := range c.restrict {
		// A rule with an operator in it is about more than one segment.
		whole := strings.ContainsAny(p.content, operators) && p.matchesFromAnyWord(strings.Fields(command))
		if whole || p.matchesFromAnyWord(strings.Fields(segment.Text)) || slices.ContainsFunc(candidates, p.matchesFromAnyWord) {
			return p.Rule, true
		}
	}
	if segment.Owned {
		return c.fileRule(segment.Argv)
	}
	return Rule{}, false
}

// Hidden finds no rule: Claude Code splits a rewritten text as it did the original.
func (c *claudeRules) Hidden(_, _ string) (Rule, bool) { return Rule{}, false }

// fileRule returns a rule whose most specific name is in the path of an argument.
func (c *claudeRules) fileRule(argv []string) (Rule, bool) {
	for _, p := range c.files {
		name := path.Base(strings.TrimRight(p.content, "*/"))
		for _, argument := range argv {
			for part := range strings.FieldsFuncSeq(argument, func(r rune) bool { return strings.ContainsRune("/:=", r) }) {
				if matched, err := path.Match(name, part); matched || err != nil {
					return p.Rule, true
				}
			}
		}
	}
	return Rule{}, false
}

// stem removes the ending that stands for "and any arguments".
func (p pattern) stem() (stem string, open bool) {
	stem, open = strings.CutSuffix(p.content, ":*")
	if open {
		return stem, true
	}
	return strings.CutSuffix(p.content, " *")
}

// matchesFromAnyWord tries every word as the program, with and without its
// directory, because Claude Code sees through assignments and some wrappers.
func (p pattern) matchesFromAnyWord(words []string) bool {
	stem, open := p.stem()
	stem = strings.Join(strings.Fields(stem), " ")
	if open {
		// Versions differ on whether "npm run test:*" covers "npm run test:unit".
		if strings.HasSuffix(p.content, ":*") && matchesFromAnyWord(stem+":*", words) {
			return true
		}
		if matchesFromAnyWord(stem+" *", words) {
			return true
		}
	}
	return matchesFromAnyWord(stem, words)
}

func matchesFromAnyWord(glob string, words []string) bool {
	rest := strings.Join(words, " ")
	if strings.HasPrefix(glob, "*") {
		return matchGlob(glob, rest)
	}
	for _, word := range words {
		directory, _ := filepath.Split(word)
		if matchGlob(glob, rest) || matchGlob(glob, rest[len(directory):]) {
			return true
		}
		rest = rest[min(len(word)+1, len(rest)):]
	}
	return false
}

// matchGlob matches text against a pattern in which * is any run of characters.
func matchGlob(glob, text string) bool {
	head, glob, wild := strings.Cut(glob, "*")
	text, ok := strings.CutPrefix(text, head)
	if !ok || !wild {
		return ok && text == ""
	}
	for {
		head, glob, wild = strings.Cut(glob, "*")
		if !wild {
			return strings.HasSuffix(text, head)
		}
		if _, text, ok = strings.Cut(text, head); !ok {
			return false
		}
	}
}
