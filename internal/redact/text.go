package redact

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	// maxText bounds what is parsed. Of a longer text only the first word is kept.
	maxText  = 8 << 10
	ellipsis = " …"
)

// Text masks shell text without a look at the disk.
func Text(text string) string { return Files(nil).Text(text) }

// Command masks the one command of a call whose words are argv, or the whole text if argv is empty.
func (f Files) Command(text string, argv []string) string {
	if len(argv) == 0 || StandsAlone(text, argv) {
		return f.Text(text)
	}
	words := f.Argv(argv)
	for i, word := range words {
		words[i] = quote(word)
	}
	return strings.Join(words, " ")
}

// StandsAlone reports whether text surely is nothing but the command whose words are argv.
func StandsAlone(text string, argv []string) bool {
	text = strings.TrimSpace(text)
	program, _, _ := strings.Cut(text, " ")
	return len(argv) > 0 && path.Base(program) == path.Base(argv[0]) && !strings.Contains(program, "=") && !strings.ContainsAny(text, "\n;&|<>(`#")
}

// A span is a word of a text, and what takes its place.
type span struct {
	start, end int
	masked     string
}

// Text masks the first line of shell text, up to any comment. An ellipsis stands for the rest.
func (f Files) Text(text string) string {
	text = strings.TrimSpace(text)
	spans, ok := f.spans(text)
	if !ok {
		first := leading(text, func(r rune) bool { return !strings.ContainsRune(" \t\r\n", r) })
		return f.program(first) + ellipsis
	}
	var clean strings.Builder
	at := 0
	for _, s := range append(spans, span{start: len(text), end: len(text)}) {
		gap := strings.ReplaceAll(text[at:max(at, s.start)], "\\\n", "")
		if end := strings.IndexAny(gap, "\n#"); end >= 0 {
			return strings.TrimSpace(clean.String()+maskGap(gap[:end])) + ellipsis
		}
		clean.WriteString(maskGap(gap) + s.masked)
		at = s.end
	}
	return clean.String()
}

// spans lists the words of a text in order, but not the words within those.
func (f Files) spans(text string) (spans []span, ok bool) {
	if len(text) > maxText {
		return nil, false
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, false
	}
	add := func(node syntax.Node, value, masked string) {
		s := span{int(node.Pos().Offset()), min(int(node.End().Offset()), len(text)), quote(masked)}
		if masked == value {
			s.masked = text[s.start:s.end]
		}
		spans = append(spans, s)
	}
	for node := range syntax.Preorder(file) {
		switch node := node.(type) {
		case *syntax.CallExpr:
			argv := make([]string, len(node.Args))
			for i, word := range node.Args {
				argv[i] = valueOf(text, word)
			}
			for i, masked := range f.Argv(argv) {
				add(node.Args[i], argv[i], masked)
			}
		case *syntax.Assign, *syntax.Word:
			value := valueOf(text, node)
			add(node, value, f.word(value))
		}
	}
	// Of two that begin together, the outer one was added first.
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	end := 0
	return slices.DeleteFunc(spans, func(s span) bool {
		if s.start < end {
			return true
		}
		end = s.end
		return false
	}), true
}

// valueOf is a word's text without the quotes around it.
func valueOf(text string, word syntax.Node) string {
	source := text[word.Pos().Offset():min(int(word.End().Offset()), len(text))]
	if last := len(source) - 1; last > 0 && strings.ContainsRune(`'"`, rune(source[0])) && strings.IndexByte(source[1:], source[0]) == last-1 {
		return source[1:last]
	}
	return source
}

// maskGap is for what lies between words: operators, keywords, and the names of loop variables and functions.
func maskGap(gap string) string {
	isOperator := func(r rune) bool { return strings.ContainsRune(" \t\r;&|<>(){}", r) }
	var clean strings.Builder
	for gap != "" {
		operators := leading(gap, isOperator)
		word := leading(gap[len(operators):], func(r rune) bool { return !isOperator(r) })
		clean.WriteString(operators + Word(word))
		gap = gap[len(operators)+len(word):]
	}
	return clean.String()
}

// quote leaves a word with an expansion as it is: that still has the quotes that it was written with.
func quote(word string) string {
	if word == "" || strings.ContainsAny(word, " \t\r\n;&|<>()'\"\\") && !strings.ContainsAny(word, "$`") {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return word
}
