package classifier

import (
	"errors"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxReparsedBytes bounds the work of salvaging one text.
const maxReparsedBytes = MaxCommandBytes

// salvage returns the commands that bash would still run of a text that does
// not parse. Bash reads what stands between backquotes only when it gets there,
// and it runs each complete line before it reads the next.
func (w *walker) salvage(s *source, err error) []*syntax.Stmt {
	text := *s
	for err != nil {
		var ok bool
		if text.text, ok = w.blankBackquotes(text, err); !ok {
			break
		}
		_, err = text.parse()
	}
	var stmts []*syntax.Stmt
	complete := 0
	for stmt, failure := range syntax.NewParser(syntax.Variant(s.language)).StmtsSeq(strings.NewReader(text.text)) {
		if failure != nil {
			return stmts[:complete]
		}
		stmts = append(stmts, stmt)
		if rest := strings.TrimLeft(text.text[min(int(stmt.End().Offset()), len(text.text)):], " \t;&"); names("\n* #*").has(rest) {
			complete = len(stmts)
		}
	}
	return stmts
}

// blankBackquotes puts spaces between the pair of backquotes that holds a parse
// error, so that all other offsets stay. It reports false if there is no such pair.
func (w *walker) blankBackquotes(s source, err error) (string, bool) {
	at, ok := errorOffset(err)
	if !ok {
		return s.text, false
	}
	var quotes []int
	for i := 0; i < len(s.text); i++ {
		switch s.text[i] {
		case '\\':
			i++
		case '`':
			quotes = append(quotes, i)
		}
	}
	// An error on a backquote itself may belong to the pair that it opens or closes.
	next, _ := slices.BinarySearch(quotes, at+1)
	for _, i := range []int{next - 1, next - 2} {
		if i < 0 || i+1 >= len(quotes) || quotes[i+1] < at {
			continue
		}
		w.reparsed += len(s.text) + wordCost
		if w.reparsed > maxReparsedBytes {
			break
		}
		from, to, blanked := quotes[i]+1, quotes[i+1], s
		blanked.text = s.text[:from] + strings.Repeat(" ", to-from) + s.text[to:]
		_, err := blanked.parse()
		if later, ok := errorOffset(err); err == nil || ok && later > to {
			return blanked.text, true
		}
	}
	return s.text, false
}

func errorOffset(err error) (int, bool) {
	if parse, ok := errors.AsType[syntax.ParseError](err); ok {
		return int(parse.Pos.Offset()), true
	}
	if language, ok := errors.AsType[syntax.LangError](err); ok {
		return int(language.Pos.Offset()), true
	}
	return 0, false
}
