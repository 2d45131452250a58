package harness

import (
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/display"
)

// fromPowerShell lists the commands of a PowerShell text as POSIX shell text, so
// that the same rules can judge them. Words and pipes are kept; control flow is not.
func fromPowerShell(source string) string {
	t := translation{rest: source}
	for t.rest != "" {
		t.step()
	}
	t.endCommand("\n")
	return strings.TrimSuffix(t.out.String(), " | ")
}

// locationCommands change the directory, and so the repository that git is judged in.
var locationCommands = map[string]string{
	"set-location": "cd", "sl": "cd", "chdir": "cd", "cd": "cd", "push-location": "pushd", "pushd": "pushd", "pop-location": "popd",
}

type translation struct {
	rest   string
	word   []byte // nil between words
	braces int    // open ones within the word, as in HEAD^{tree}
	words  []string
	out    strings.Builder
}

func (t *translation) step() {
	switch c, between := t.rest[0], t.word == nil; {
	case t.take("`\r\n"), t.take("`\n"):
		t.endWord()
	case between && t.take("<#"):
		t.until("#>")
	case between && t.take("#"):
		t.until("\n")
		t.endCommand("\n")
	case between && t.take("@'"):
		t.add(t.until("\n'@"))
	case between && t.take(`@"`):
		t.add(t.until("\n\"@"))
	case t.take("'"):
		t.add(t.until("'"))
	case t.take(`"`):
		t.doubleQuoted()
	case t.take("2>&1"), t.take("*>&1"), t.take(" "), t.take("\t"), t.take("\r"):
		t.endWord()
	case between && t.take("= "): // the right side of an assignment is a command
		t.assign()
	case t.take("||"):
		t.endCommand("\n")
	case t.take("|"):
		t.endCommand(" | ")
	case c == '{' && !between:
		t.braces++
		t.literal()
	case c == '}' && t.braces > 0:
		t.braces--
		t.literal()
	case strings.IndexByte(";&\n(){}", c) >= 0:
		t.rest = t.rest[1:]
		t.endCommand("\n")
	default:
		t.literal()
	}
}

func (t *translation) take(token string) (found bool) {
	t.rest, found = strings.CutPrefix(t.rest, token)
	return found
}

func (t *translation) until(end string) (text string) {
	text, t.rest, _ = strings.Cut(t.rest, end)
	return text
}

func (t *translation) add(text string) {
	if t.word == nil {
		t.word = []byte{}
	}
	t.word = append(t.word, text...)
}

// literal adds the next byte, which a backquote may escape.
func (t *translation) literal() {
	t.take("`")
	if t.rest != "" {
		t.add(t.rest[:1])
		t.rest = t.rest[1:]
	}
}

func (t *translation) doubleQuoted() {
	for t.add(""); t.rest != "" && !t.take(`"`); {
		t.literal()
	}
}

// assign keeps `$env:NAME = VALUE`, which may be an override, and drops the left side of any other assignment.
func (t *translation) assign() {
	if len(t.words) != 1 || !strings.HasPrefix(t.words[0], "$") {
		t.words = append(t.words, "=")
		return
	}
	if strings.HasPrefix(t.words[0], "$env:") {
		t.add(t.words[0] + "=")
	}
	t.words = nil
}

func (t *translation) endWord() {
	if t.word != nil {
		t.words = append(t.words, string(t.word))
	}
	t.word, t.braces = nil, 0
}

func (t *translation) endCommand(separator string) {
	t.endWord()
	if len(t.words) == 0 {
		return
	}
	if assignment, ok := strings.CutPrefix(t.words[0], "$env:"); ok {
		t.words = []string{"export", assignment}
	} else {
		// `command` keeps a word such as "if" from being read as the shell's own.
		t.words[0] = programName(t.words[0])
		if builtin, moves := locationCommands[t.words[0]]; moves {
			t.words = slices.DeleteFunc(t.words, func(word string) bool {
				return strings.EqualFold(word, "-Path") || strings.EqualFold(word, "-LiteralPath")
			})
			t.words[0] = builtin
		}
		t.out.WriteString("command ")
	}
	t.out.WriteString(display.Command(t.words) + separator)
	t.words = nil
}
