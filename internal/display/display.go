// Package display formats values for terminals and for programs.
package display

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Text escapes whatever a terminal would obey or hide, so that s stays one line of text.
func Text(s string) string {
	var out strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
			continue
		}
		out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
	}
	return out.String()
}

// Cut shortens s to at most width characters.
func Cut(s string, width int) string {
	runes := []rune(s)
	if len(runes) <= width {
		return s
	}
	if width < 1 {
		return ""
	}
	return string(runes[:width-1]) + "…"
}

// Size spells a byte count as flags and config accept it, such as 1.5GiB.
func Size(bytes int64) string {
	value, unit := float64(bytes), "B"
	for _, larger := range [...]string{"KiB", "MiB", "GiB", "TiB"} {
		if value > -1024 && value < 1024 {
			break
		}
		value, unit = value/1024, larger
	}
	return strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0") + unit
}

// Duration spells d to the precision that a person wants, such as 1h or 2m5s.
func Duration(d time.Duration) string {
	switch {
	case d < time.Second:
		d = d.Round(time.Millisecond)
	case d < 10*time.Second:
		d = d.Round(100 * time.Millisecond)
	default:
		d = d.Round(time.Second)
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Count spells n with its noun, which takes a plain s in the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Ports spells the ports that a job listens on, such as ":3000 :5432". A long list is cut.
func Ports(ports []int) string {
	const most = 3
	var words []string
	for _, port := range ports[:min(len(ports), most)] {
		words = append(words, ":"+strconv.Itoa(port))
	}
	if len(ports) > most {
		words = append(words, "+"+strconv.Itoa(len(ports)-most))
	}
	return strings.Join(words, " ")
}

// JSON writes the --json form of a report. Whatever a terminal would obey or hide is escaped.
func JSON[Report any](w io.Writer, report Report) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(report); err != nil {
		return err
	}
	_, err := w.Write(EscapeJSON(text.Bytes()))
	return err
}

// EscapeJSON escapes the C1 controls, bidirectional overrides and other unprintable
// characters that encoding/json leaves in its strings. The value stays the same.
func EscapeJSON(text []byte) []byte {
	hidden := func(r rune) bool { return r > '~' && !unicode.IsPrint(r) }
	var out []byte
	for {
		at := bytes.IndexFunc(text, hidden)
		if at < 0 && out == nil {
			return text
		} else if at < 0 {
			return append(out, text...)
		}
		r, size := utf8.DecodeRune(text[at:])
		out, text = append(out, text[:at]...), text[at+size:]
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
}

// Table writes rows in aligned columns. Every cell goes through Text.
func Table(w io.Writer, rows [][]string) error {
	buffer := bufio.NewWriter(w) // tabwriter makes a write of each cell and each gap
	table := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = Text(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return errors.Join(table.Flush(), buffer.Flush())
}
