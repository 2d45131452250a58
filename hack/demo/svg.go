//go:build unix

package main

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"unicode/utf8"
)

const cellWidth, cellHeight, margin = 9, 19, 16

var (
	// A piece is a graphic rendition code, a run of the pool's bar, or a run of words.
	piece   = regexp.MustCompile("\x1b\\[([0-9;]*)m|█+|▒+|[^\x1b█▒ ]+( [^\x1b█▒ ]+)*| +")
	colours = map[string]string{"": "#d8dee9", "39": "#d8dee9", "31": "#f47067", "32": "#57ab5a", "33": "#daaa3f"}
)

// A pen is the rendition that a terminal is in.
type pen struct{ colour, weight string }

func (p *pen) apply(codes string) {
	for code := range strings.SplitSeq(codes, ";") {
		switch {
		case code == "0", code == "":
			*p = pen{}
		case code == "1":
			p.weight = ` font-weight="bold"`
		case code == "2":
			p.weight = ` opacity=".6"`
		case colours[code] != "":
			p.colour = code
		}
	}
}

// svg draws a captured screen. Each run is fitted to its cells, so the columns hold in any font.
func svg(screen string) string {
	var out strings.Builder
	width, height := columns*cellWidth+2*margin, lines*cellHeight+2*margin
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" `+
		`font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="15">`+"\n", width, height)
	out.WriteString("<title>tollrun top</title>\n" + `<rect width="100%" height="100%" rx="8" fill="#1c2128"/>` + "\n")
	var p pen
	for row, line := range strings.Split(screen, "\n") {
		x, y := margin, margin+row*cellHeight
		for _, match := range piece.FindAllStringSubmatch(line, -1) {
			text, fill := match[0], colours[p.colour]
			length := utf8.RuneCountInString(text) * cellWidth
			switch first, _ := utf8.DecodeRuneInString(text); first {
			case '\x1b':
				p.apply(match[1])
				continue
			case ' ':
			case '█':
				fmt.Fprintf(&out, `<rect x="%d" y="%d" width="%d" height="15" fill=%q/>`+"\n", x, y+2, length, fill)
			case '▒':
				fmt.Fprintf(&out, `<rect x="%d" y="%d" width="%d" height="15" fill=%q opacity=".4"/>`+"\n", x, y+2, length, fill)
			default:
				fmt.Fprintf(&out, `<text x="%d" y="%d" textLength="%d" fill=%q%s>%s</text>`+"\n", x, y+14, length, fill, p.weight, html.EscapeString(text))
			}
			x += length
		}
	}
	return out.String() + "</svg>\n"
}
