// Package settings edits other programs' JSON and TOML files in place.
//
// A parser finds the offsets and an edit splices bytes in or out, so order,
// comments, indentation and line ends all stay as the user wrote them.
package settings

import "strings"

// span is the text from start up to end.
type span struct{ start, end int }

// list is the bracketed, comma-separated syntax that JSON objects and arrays
// share with TOML arrays and inline tables.
type list struct {
	open, close int // offsets of the brackets
	items       []span
}

// add inserts an item after the last one. render is given the item's
// indentation, and whether it shares its line with the others.
func (l list) add(text string, expand bool, render func(indent string, inline bool) string) string {
	eol, outer := lineEnd(text), indentAt(text, l.open)
	at := len(strings.TrimRight(text[:l.close], " \t\r\n"))
	lineBreak := strings.IndexAny(text[at:l.close], "\r\n")
	if lineBreak >= 0 {
		at += lineBreak
	}

	if len(l.items) == 0 {
		if lineBreak < 0 && !expand {
			return text[:at] + render("", true) + text[at:]
		}
		indent := outer + indentUnit(text)
		item := eol + indent + render(indent, false)
		if lineBreak < 0 {
			item += eol + outer
		}
		return text[:at] + item + text[at:]
	}

	last := l.items[len(l.items)-1]
	item := " " + render("", true)
	if lineBreak >= 0 {
		indent := outer + indentUnit(text)
		if startsLine(text, last.start) {
			indent = indentAt(text, last.start)
		}
		item = eol + indent + render(indent, false)
	}
	if commaAfter(text, last.end) >= 0 {
		return text[:at] + item + "," + text[at:]
	}
	return text[:last.end] + "," + text[last.end:at] + item + text[at:]
}

// remove takes out item i with its comma, and keeps the comments around it.
func (l list) remove(text string, i int) string {
	start, end := l.items[i].start, l.items[i].end
	comma := commaAfter(text, end)
	if comma >= 0 {
		text = text[:comma] + text[comma+1:]
	}

	switch rest := strings.TrimLeft(text[end:], " \t"); {
	case startsLine(text, start) && (strings.HasPrefix(rest, "\n") || strings.HasPrefix(rest, "\r\n")):
		start = len(strings.TrimSuffix(text[:strings.LastIndexByte(text[:start], '\n')], "\r"))
	case startsLine(text, start), i == 0:
		end = len(text) - len(rest)
	default:
		start = len(strings.TrimRight(text[:start], " \t"))
	}
	text = text[:start] + text[end:]

	if comma < 0 && i > 0 {
		comma = commaAfter(text, l.items[i-1].end)
		text = text[:comma] + text[comma+1:]
	}
	return text
}

// holdsOnly reports whether the list has one item and no comment beside it.
func (l list) holdsOnly(text string) bool {
	return len(l.items) == 1 &&
		strings.Trim(text[l.open+1:l.items[0].start]+text[l.items[0].end:l.close], " \t\r\n,") == ""
}

// commaAfter finds the comma that follows an item, past any comments, or -1.
// The text has been parsed, so every comment ends.
func commaAfter(text string, at int) int {
	for {
		switch rest := text[at:]; {
		case rest[0] == ',':
			return at
		case rest[0] == '#', strings.HasPrefix(rest, "//"):
			at += strings.IndexByte(rest, '\n')
		case strings.HasPrefix(rest, "/*"):
			at += strings.Index(rest[2:], "*/") + len("/**/")
		case strings.IndexByte(" \t\r\n", rest[0]) >= 0:
			at++
		default:
			return -1
		}
	}
}

func lineStart(text string, at int) int {
	return strings.LastIndexByte(text[:at], '\n') + 1
}

func lineNumber(text string, at int) int {
	return strings.Count(text[:at], "\n") + 1
}

func indentAt(text string, at int) string {
	line := text[lineStart(text, at):at]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func startsLine(text string, at int) bool {
	return lineStart(text, at)+len(indentAt(text, at)) == at
}

// indentUnit is one level of the file's indentation.
func indentUnit(text string) string {
	for line := range strings.Lines(text) {
		if rest := strings.TrimLeft(line, " \t"); rest != line && strings.HasPrefix(rest, `"`) {
			return line[:len(line)-len(rest)]
		}
	}
	return "  "
}

func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// byteOrderMark starts files that Windows editors save. It is kept, and hidden from the parsers.
const byteOrderMark = "\ufeff"

func cutMark(text string) (mark, rest string) {
	rest = strings.TrimPrefix(text, byteOrderMark)
	return text[:len(text)-len(rest)], rest
}
