package classifier

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	labelPrefix = "agent: "
	labelLength = 70
)

// rewrite inserts the prefixes.
func (w *walker) rewrite(d *Decision) {
	var sites []*site
	for _, s := range w.wanted() {
		s.segment = s.describe()
		if w.req.Keep != nil && w.req.Keep(s.segment) {
			continue
		}
		if s.backquoted && !w.fitsBackquotes(s) {
			w.note("a path in the prefix has a character that cannot stand between backquotes: use $(...)")
		} else {
			sites = append(sites, s)
		}
	}
	text := w.insert(sites)
	// Where a command of such an eval starts may depend on a variable's value.
	doubtful := func(s *site) bool { return s.source.expanded }
	if slices.ContainsFunc(sites, doubtful) && !w.onlyInserts(text) {
		sites = slices.DeleteFunc(sites, doubtful)
		text = w.insert(sites)
	}
	for _, s := range sites {
		d.Segments = append(d.Segments, s.segment)
	}
	if len(sites) > 0 {
		d.Action, d.Rule, d.Command, d.Message = Rewrite, d.Segments[0].Rule, text, w.rewriteMessage(d.Segments)
	}
}

func (w *walker) insert(sites []*site) string {
	assignGroups(slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return s.segment.Owned }))
	var text strings.Builder
	done := 0
	for _, s := range sites {
		prefix := quoteAll(w.prefix(s)) + " -- "
		if !s.source.request {
			prefix = escape(prefix, s.at.quoting)
		}
		text.WriteString(w.req.Command[done:s.at.outer])
		text.WriteString(prefix)
		done = s.at.outer
	}
	text.WriteString(w.req.Command[done:])
	return text.String()
}

func (w *walker) onlyInserts(rewritten string) bool {
	before, _ := Strip(w.req.Command, w.req.Bin)
	after, _ := Strip(rewritten, w.req.Bin)
	return before == after
}

// backquoteHazards change their meaning between backquotes, even in single quotes.
const backquoteHazards = "`\\\""

func (w *walker) fitsBackquotes(s *site) bool {
	return !slices.ContainsFunc(w.prefix(s), func(word string) bool { return strings.ContainsAny(word, backquoteHazards) })
}

// prefix lists the wrapper's words for one site.
func (w *walker) prefix(s *site) []string {
	label := s.segment.Text
	if s.backquoted {
		label = strings.Map(func(r rune) rune {
			if strings.ContainsRune(backquoteHazards, r) {
				return -1
			}
			return r
		}, label)
	}
	label = labelPrefix + oneLine(label)
	var words []string
	if s.segment.Owned {
		words = slices.Concat([]string{w.req.Bin, "own", "--label", label}, w.req.Flags)
	} else {
		words = slices.Concat([]string{
			w.req.Bin, "admission", "run", "--resource", w.policy.Resource,
			"--project-root", cmp.Or(w.req.ProjectRoot, w.req.Dir), "--label", label,
		}, w.req.Flags, w.req.QueueFlags)
	}
	if s.group > 0 {
		words = append(words, "--group", strconv.Itoa(s.group))
	}
	return words
}

func (w *walker) rewriteMessage(segments []Segment) string {
	first := slices.IndexFunc(segments, func(s Segment) bool { return !s.Owned })
	if first < 0 {
		return fmt.Sprintf("tollrun runs `%s` as an owned job with a memory limit and a deadline, because this is a partial clone.",
			oneLine(segments[0].Text))
	}
	return fmt.Sprintf("tollrun queued `%s` for the shared resource %q: it may wait for other agents' checks and then runs as written, "+
		"so do not start it again. See the queue with `%s admission status`.", oneLine(segments[first].Text), w.policy.Resource, quote(w.req.Bin))
}

// oneLine cuts text to one printable line of labelLength characters.
func oneLine(text string) string {
	var line []rune
	blank := false
	for i, r := range text {
		switch {
		case len(line) >= labelLength:
			return string(line[:labelLength])
		case !unicode.IsPrint(r) || r == ' ' || strings.HasPrefix(text[i:], "\\\n"):
			blank = len(line) > 0
		case blank:
			line, blank = append(line, ' ', r), false
		default:
			line = append(line, r)
		}
	}
	return string(line[:min(len(line), labelLength)])
}

func isPlain(r rune) bool {
	return r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || strings.ContainsRune("/._-+:@,%", r)
}

// quote spells a word for any POSIX shell. It uses single quotes only, where
// syntax.Quote would choose among three kinds: the prefix has one fixed form.
func quote(text string) string {
	if text != "" && !strings.ContainsFunc(text, func(r rune) bool { return !isPlain(r) }) {
		return text
	}
	return "'" + escape(text, singleQuoted) + "'"
}

func quoteAll(words []string) string {
	quoted := make([]string, len(words))
	for i, text := range words {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, " ")
}

// escape spells text so that it comes out of those quotes unchanged. Bare text
// may come out in several words, which eval joins again.
func escape(text string, in quoting) string {
	if in == singleQuoted {
		return strings.ReplaceAll(text, "'", `'\''`)
	}
	var out strings.Builder
	for i := range len(text) {
		switch char := text[i]; {
		case in == bare && char == '\n':
			out.WriteString("'\n'")
			continue
		case in == doubleQuoted && strings.IndexByte("$`\"\\", char) >= 0,
			in == bare && char < 0x80 && !isPlain(rune(char)) && (char != ' ' || i > 0 && text[i-1] == ' '):
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}
