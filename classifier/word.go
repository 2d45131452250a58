package classifier

import (
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A word is one argument, as far as the text tells what it will be.
type word struct {
	// value has its quotes removed and its known expansions filled in. An
	// unknown one stands as a $variable, so that a shell can still be given it.
	value string
	// written is the source of a word that has an expansion.
	written string
	// unknown is true when value has an expansion that the text does not tell.
	unknown bool
	// glob is true when the shell may put file names or a brace list here.
	glob bool
	// added is true for the words that xargs appends.
	added bool
	feed  feed
	// node is nil for a word that is not in the text by itself.
	node *syntax.Word
}

func (a word) with(value string) word {
	a.value = value
	return a
}

func (a word) literal() bool { return a.written == "" && !a.unknown && !a.glob }

func (a word) certain() bool { return !a.unknown && !a.glob }

// program is the name that the tables know the word by: "tsc" for
// ./node_modules/.bin/tsc and for zsh's =tsc, and "next" for next@15.
func (a word) program() string {
	name := strings.TrimPrefix(a.value[strings.LastIndexByte(a.value, '/')+1:], "=")
	if at := strings.IndexByte(name, '@'); at > 0 {
		name = name[:at]
	}
	return strings.TrimSuffix(strings.TrimSuffix(name, ".exe"), ".cmd")
}

func literalWords(argv []string) []word {
	words := make([]word, len(argv))
	for i, value := range argv {
		words[i].value = value
	}
	return words
}

// argvOf spells words as Segment.Argv does.
func argvOf(words []word) []string {
	argv := make([]string, 0, len(words))
	for i, a := range words {
		switch {
		case a.added:
		case a.written == "":
			argv = append(argv, a.value)
		case i == 0 || a.node == nil || a.node != words[i-1].node:
			argv = append(argv, a.written)
		}
	}
	return argv
}

// words expands a command's words, and judges the commands inside them.
func (w *walker) words(c context, nodes []*syntax.Word) []word {
	words := make([]word, 0, len(nodes))
	for _, node := range nodes {
		a := w.word(c, node)
		if a.written == "" {
			words = append(words, a)
			continue
		}
		for _, field := range w.fields(c, a) {
			field.written, field.node = a.written, node
			words = append(words, field)
		}
	}
	return words
}

// fields splits "$@", "${list[@]}" and an unquoted $variable.
func (w *walker) fields(c context, a word) []word {
	parts := a.node.Parts
	quoted, isQuoted := parts[0].(*syntax.DblQuoted)
	if isQuoted && len(parts) == 1 {
		parts = quoted.Parts
	}
	if len(parts) != 1 {
		return []word{a}
	}
	if param, ok := parts[0].(*syntax.ParamExp); ok {
		if list := w.elements(c, param); list != nil && w.spend(len(list)*wordCost) {
			return list
		}
	}
	if isQuoted || a.unknown || a.value == "" {
		return []word{a}
	}
	if _, tilde := parts[0].(*syntax.Lit); tilde {
		return []word{a}
	}
	fields := literalWords(strings.Fields(a.value))
	for i := range fields {
		fields[i].glob = strings.ContainsAny(fields[i].value, "*?[")
	}
	return fields
}

func (w *walker) word(c context, node *syntax.Word) word {
	if node == nil {
		return word{}
	}
	s := speller{walker: w, context: c}
	s.parts(node.Parts, bare)
	return s.finish(node)
}

// quoting is the kind of quotes that a place in the text lies in.
type quoting uint8

const (
	bare quoting = iota
	singleQuoted
	doubleQuoted
	inHeredoc
)

// A speller builds the value of a word.
type speller struct {
	walker   *walker
	context  context
	result   word
	expanded bool
	// first holds the first part, so that a word of one part allocates nothing.
	first string
	more  strings.Builder
	// pieces, if set, collects where the value is a copy of the source.
	pieces *[]piece
}

func (s *speller) finish(node *syntax.Word) word {
	s.result.value, s.result.node = s.value(), node
	if s.expanded {
		s.result.written = s.context.source.slice(node.Pos(), node.End())
	}
	return s.result
}

func (s *speller) value() string {
	if s.more.Len() > 0 {
		return s.more.String()
	}
	return s.first
}

func (s *speller) add(text string) {
	if s.first == "" {
		s.first = text
		return
	}
	if s.more.Len() == 0 {
		s.more.WriteString(s.first)
	}
	s.more.WriteString(text)
}

// copied adds text that the source has at offset.
func (s *speller) copied(text string, offset int, in quoting) {
	s.place(text, offset, in)
	s.add(text)
}

// place notes that the next bytes of the value come from the text at offset.
func (s *speller) place(text string, offset int, in quoting) {
	if s.pieces != nil && text != "" {
		*s.pieces = append(*s.pieces, piece{inner: len(s.value()), outer: offset, text: text, quoting: in})
	}
}

func (s *speller) expansion(a word) {
	s.expanded = true
	s.result.unknown = s.result.unknown || !a.certain()
	s.result.feed = max(s.result.feed, a.feed)
	s.add(a.value)
}

func (s *speller) parts(parts []syntax.WordPart, in quoting) {
	w, c := s.walker, s.context
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			s.lit(part, in, i == 0)
		case *syntax.SglQuoted:
			if part.Dollar {
				s.add(unescapeC(part.Value))
			} else {
				s.copied(part.Value, int(part.Left.Offset())+1, singleQuoted)
			}
		case *syntax.DblQuoted:
			s.parts(part.Parts, doubleQuoted)
		case *syntax.ParamExp:
			s.expansion(w.parameter(c, part))
		case *syntax.CmdSubst:
			s.expansion(w.substitution(c, part).word())
		case *syntax.ProcSubst:
			s.expansion(w.processSubstitution(c, part).feed.word())
		default:
			w.within(c, part)
			s.expansion(noFeed.word())
		}
	}
}

func (s *speller) lit(part *syntax.Lit, in quoting, leads bool) {
	text, offset := part.Value, int(part.Pos().Offset())
	if in == bare && leads && strings.HasPrefix(text, "~") {
		if text == "~" || text[1] == '/' {
			s.expansion(s.walker.lookup(s.context, "HOME").word)
			text, offset = text[1:], offset+1
		} else {
			s.expanded, s.result.unknown = true, true
		}
	}
	for text != "" {
		run, rest, escaped := strings.Cut(text, `\`)
		s.result.glob = s.result.glob || in == bare && isPattern(run)
		s.copied(run, offset, in)
		if !escaped {
			return
		}
		s.place(`\`, offset+len(run), in)
		if rest == "" || in != bare && !strings.Contains("$`\\", rest[:1]) && (in == inHeredoc || rest[0] != '"') {
			s.add(`\`)
			text, offset = rest, offset+len(run)+1
			continue
		}
		s.add(rest[:1])
		text, offset = rest[1:], offset+len(run)+2
	}
}

func isPattern(text string) bool {
	for i := range len(text) {
		switch text[i] {
		case '*', '?':
			return true
		case '[':
			if len(text) > 1 {
				return true
			}
		case '{':
			// {} belongs to find and xargs, and ^{tree} and @{1} to git.
			return strings.ContainsAny(text[i:], ",*?[") || strings.Contains(text[i:], "..") && (i == 0 || text[i-1] != '@')
		}
	}
	return false
}

// unescapeC reads the backslashes of $'...' and printf.
func unescapeC(text string) string {
	var out strings.Builder
	for {
		run, rest, escaped := strings.Cut(text, `\`)
		out.WriteString(run)
		if !escaped || rest == "" {
			return out.String()
		}
		char, multibyte, tail, err := strconv.UnquoteChar(text[len(run):], '\'')
		switch {
		case err == nil && !multibyte: // \xe9 is one byte, not é
			out.WriteByte(byte(char))
			text = tail
		case err == nil:
			out.WriteRune(char)
			text = tail
		case rest[0] == '"':
			text = rest
		default:
			out.WriteByte('\\')
			text = rest
		}
	}
}

// heredoc expands the body of a here-document.
func (w *walker) heredoc(c context, redirect *syntax.Redirect) word {
	if redirect.Hdoc == nil {
		return word{}
	}
	if delimiter := redirect.Word.Lit(); delimiter == "" || strings.Contains(delimiter, `\`) {
		return word{value: redirect.Hdoc.Lit()}
	}
	s := speller{walker: w, context: c}
	s.parts(redirect.Hdoc.Parts, inHeredoc)
	return s.result.with(s.value())
}
