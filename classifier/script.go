package classifier

import (
	"sort"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// A source is shell text: the request's, or one that a command hands to a shell.
type source struct {
	text     string
	language syntax.LangVariant
	// request is true for the request's own text.
	request bool
	// guessed is true when placeholders stand for part of the text.
	guessed bool
	// expanded is true for an eval's text that has any expansion in it.
	expanded bool
	// pieces say where the text of an eval is a copy of the request's.
	pieces []piece
}

func sourceOf(text word) *source { return &source{text: text.value, guessed: text.unknown} }

// A piece is text at offset inner of an eval's, and at outer of the request's.
type piece struct {
	inner, outer int
	text         string
	quoting      quoting
}

func (s *source) slice(from, to syntax.Pos) string {
	end := min(int(to.Offset()), len(s.text))
	return s.text[min(int(from.Offset()), end):end]
}

func (s *source) parse() (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(s.language)).Parse(strings.NewReader(s.text), "")
}

// pieceAt returns the part of a piece from an offset of the eval's text on.
func (s *source) pieceAt(offset int) (piece, bool) {
	i := sort.Search(len(s.pieces), func(i int) bool { return s.pieces[i].inner+len(s.pieces[i].text) > offset })
	if i == len(s.pieces) || s.pieces[i].inner > offset {
		return piece{}, false
	}
	p := s.pieces[i]
	skip := offset - p.inner
	return piece{offset, p.outer + skip, p.text[skip:], p.quoting}, true
}

// script follows text that a command hands to a shell.
func (w *walker) script(c context, text *source, language syntax.LangVariant) stream {
	if w.skipsText || !w.spend(len(text.text)) {
		return stream{}
	}
	text.language = language
	file, err := text.parse()
	if err != nil {
		if !text.guessed {
			w.note("text that the command hands to a shell does not parse: " + err.Error())
		}
		file, c.noPrefix = &syntax.File{Stmts: w.salvage(text, err)}, true
	}
	c.source, c.backquoted = text, false
	defer w.uncalled(len(w.declared))
	return w.list(c, file.Stmts)
}

func (w *walker) scriptOnStdin(c context, language syntax.LangVariant) stream {
	text := sourceOf(c.stdin.word())
	c.stdin = stream{}
	return w.script(c, text, language)
}

// evalText joins the arguments of eval as the shell does.
func (w *walker) evalText(c context, args []*syntax.Word) *source {
	text := &source{}
	s := speller{walker: w, context: c}
	if c.source.request && !c.backquoted {
		s.pieces = &text.pieces
	}
	for i, arg := range args {
		if i > 0 || arg.Lit() != "--" {
			s.parts(arg.Parts, bare)
			s.add(" ")
		}
	}
	text.text, text.guessed, text.expanded = s.value(), s.result.unknown, s.expanded
	return text
}

// eval runs its text in the shell itself, so prefixes go inside that text.
func (w *walker) eval(c context, node *syntax.CallExpr) stream {
	text := w.evalText(c, node.Args[1:])
	if len(node.Assigns) > 0 {
		defer w.vars.restore(w.vars.mark())
	}
	for _, assign := range node.Assigns {
		w.assign(c, assign, true)
	}
	return w.script(w.joined(c), text, c.source.language)
}

const shells names = "sh bash zsh dash ash ksh mksh rbash"

func languageOf(shell string) syntax.LangVariant {
	if shell == "zsh" {
		return syntax.LangZsh
	}
	return syntax.LangBash
}

// runShell follows a shell's -c text, its standard input or its script's name.
func (w *walker) runShell(c context, name string, args []word) stream {
	var hasText, readsStdin bool
	for len(args) > 0 {
		flags := args[0].value
		if flags == "" || flags[0] != '-' && flags[0] != '+' {
			break
		}
		skip := 1
		switch {
		case flags == "--help" || flags == "--version":
			return stream{}
		case flags == "--rcfile" || flags == "--init-file":
			skip++
		case strings.HasPrefix(flags, "--"):
		case flags[0] == '-' && strings.Contains(flags, "n"):
			return stream{} // it only checks the syntax
		default:
			hasText, readsStdin = hasText || strings.Contains(flags, "c"), readsStdin || strings.Contains(flags, "s")
			skip += strings.Count(flags, "o") + strings.Count(flags, "O")
		}
		args = args[min(skip, len(args)):]
		if flags == "--" || flags == "-" {
			break
		}
	}
	switch {
	case hasText && len(args) > 0:
		// The word after the text is $0, unless it stands for all that xargs adds.
		params := args[min(2, len(args)):]
		if len(args) == 2 && args[1].feed != noFeed {
			params = args[1:]
		}
		return w.script(w.newShell(c, params), sourceOf(args[0]), languageOf(name))
	case len(args) > 0 && !readsStdin && args[0].value != "/dev/stdin":
		return w.launch(c, args)
	case !hasText && c.stdin.hasText:
		return w.scriptOnStdin(w.newShell(c, args), languageOf(name))
	}
	return stream{}
}

// shellText follows text that a launcher hands to sh.
func (w *walker) shellText(c context, text word) stream {
	return w.script(w.newShell(c, nil), sourceOf(text), syntax.LangBash)
}

func (w *walker) newShell(c context, args []word) context {
	w.shell = shell{dir: w.shell.dir, args: args}
	c.started = w.vars.tick()
	return c
}
