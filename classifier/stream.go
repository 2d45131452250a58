package classifier

import (
	"strconv"
	"strings"
)

// A feed says which of git's lists a word or a pipe carries, cheapest first.
type feed uint8

const (
	noFeed feed = iota
	// fileCommits are the commits that changed a single file.
	fileCommits
	// someCommits are a range, or a selection, of unknown size.
	someCommits
	allCommits
	missingObjects
)

// feedVariables stand for a command's output in text that a shell reads again.
var feedVariables = [...]string{"${_output}", "${_file_commits}", "${_some_commits}", "${_all_commits}", "${_missing_objects}"}

func (f feed) word() word { return word{value: feedVariables[f], unknown: true, feed: f} }

func feedNamed(name string) feed {
	for f, variable := range feedVariables {
		if variable[2:len(variable)-1] == name {
			return feed(f)
		}
	}
	return noFeed
}

func feedOf(words []word) (f feed) {
	for _, a := range words {
		f = max(f, a.feed)
	}
	return f
}

// A stream is what a command reads or writes.
type stream struct {
	feed feed
	// text is all of it, if hasText. It may have unknown expansions in it.
	text             string
	hasText, unknown bool
	// pids stands for a list of processes. See listPIDs.
	pids string
}

func streamOf(a word) stream {
	return stream{feed: a.feed, text: a.value, hasText: true, unknown: !a.certain()}
}

// word is the stream as $(...) gives it.
func (s stream) word() word {
	if !s.hasText {
		return s.item()
	}
	return word{value: strings.TrimRight(s.text, "\n"), unknown: s.unknown, feed: s.feed}
}

// item is any one line of the stream, as xargs or a loop takes it.
func (s stream) item() word {
	switch {
	case s.pids != "":
		return word{value: s.pids, unknown: true}
	case s.hasText && strings.HasPrefix(s.text, pidsPrefix):
		return word{value: s.text, unknown: true}
	}
	return s.feed.word()
}

const (
	// passing programs write a line for each line that they read.
	passing names = "cat cut awk gawk mawk sed tr sort uniq tac tee rev shuf paste perl column nl pv jq grep egrep rg head tail"
	// searching programs keep some of the lines.
	searching names = "grep egrep rg"
)

// output tells what a program that runs no other writes.
func (w *walker) output(c context, name string, args []word) stream {
	if !c.captured {
		return stream{}
	}
	switch picks := w.pidOutput(c, name, args); {
	case len(picks) > 0:
		return w.listPIDs(picks)
	case name == "echo" || name == "printf":
		return printed(name, args)
	case name == "pwd" && w.shell.dir != "":
		return streamOf(word{value: w.shell.dir})
	case name == "which" && len(args) == 1:
		return streamOf(args[0])
	case name == "tee", name == "cat" && (len(args) == 0 || len(args) == 1 && args[0].value == "-"):
		return c.stdin
	case !passing.has(name):
		return stream{}
	}
	in := max(c.stdin.feed, feedOf(args))
	if name == "head" || name == "tail" || name == "shuf" && len(args) > 0 {
		if lines, limited := lineLimit(args); limited && lines <= maxBounded {
			return stream{}
		}
	}
	if in == allCommits && selects(name, args) {
		in = someCommits
	}
	return stream{feed: in}
}

func printed(name string, args []word) stream {
	out := stream{feed: feedOf(args), hasText: true}
	escapes := name == "printf"
	for len(args) > 0 && names("-e -n -ne -en --").has(args[0].value) {
		escapes, args = escapes || strings.Contains(args[0].value, "e"), args[1:]
	}
	separator := " "
	if name == "printf" && len(args) > 1 {
		if !names(`%s %s\n`).has(args[0].value) {
			return stream{feed: out.feed}
		}
		separator, escapes, args = unescapeC(args[0].value[2:]), false, args[1:]
	}
	joined := join(args, separator)
	out.text, out.unknown = joined.value, joined.unknown
	if escapes {
		out.text = unescapeC(out.text)
	}
	return out
}

func join(words []word, separator string) word {
	var all word
	values := make([]string, len(words))
	for i, a := range words {
		values[i], all.unknown = a.value, all.unknown || !a.certain()
	}
	all.value, all.feed = strings.Join(values, separator), feedOf(words)
	return all
}

// lineLimit reads the count of head or tail. With -n -5 or -n +5 there is none.
func lineLimit(args []word) (lines int, limited bool) {
	count := "10"
	s := scanner{rest: args, valued: "-n -c --lines --bytes", clusters: true}
	for arg, ok := s.next(); ok; arg, ok = s.next() {
		switch {
		case arg.hasValue && arg.value.unknown:
		case arg.hasValue:
			count = arg.value.value
		case arg.name != "" && isNumber(arg.name[1:]):
			count = arg.name[1:]
		}
	}
	if strings.HasPrefix(count, "-") || strings.HasPrefix(count, "+") {
		return 0, false
	}
	if lines, err := strconv.Atoi(count); err == nil {
		return lines, true
	}
	return maxBounded + 1, true
}

// selects reports whether a filter picks lines out, as in `grep subject`,
// `sed -n 3p` and `awk NR==3`.
func selects(name string, args []word) bool {
	for _, a := range args {
		switch text := a.value; {
		case searching.has(name) && (text == "-v" || text == "." || text == "--invert-match"):
			return false
		case name == "sed" && text != "" && (text[0] == '/' || isNumber(text[:1])):
			return true
		case strings.HasSuffix(name, "awk") && names("NR* END* /*").has(text):
			return true
		}
	}
	return searching.has(name)
}
