package harness

import (
	"bytes"
	"errors"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/display"
)

// An input is the arguments of a shell tool.
type input struct {
	fields object
	key    string // the field that holds the command
	text   string // the command as shell text

	argv   []string // set when the field is a list of words
	script int      // where in argv text came from; 0 if text stands for all of it
}

// readInput takes the command from "command" or "cmd", as text or as an argv.
func readInput(fields object) (input, error) {
	for _, key := range []string{"command", "cmd"} {
		if bytes.HasPrefix(fields[key], []byte(`"`)) {
			return input{fields: fields, key: key, text: fields.text(key)}, nil
		}
		argv := field[[]string](fields, key)
		if len(argv) == 0 {
			continue
		}
		in := input{fields: fields, key: key, argv: argv, script: scriptIndex(argv)}
		if in.script > 0 {
			in.text = argv[in.script]
		} else {
			in.text = display.Command(argv)
		}
		return in, nil
	}
	return input{}, errors.New("the shell tool's input has no command")
}

// scriptIndex finds the text in an argv such as bash -lc TEXT, and is 0 for any other.
func scriptIndex(argv []string) int {
	if !slices.Contains([]string{"sh", "bash", "zsh", "dash"}, programName(argv[0])) {
		return 0
	}
	runsText := false
	for i := 1; i < len(argv); i++ {
		word := argv[i]
		switch {
		case word == "--rcfile" || word == "--init-file":
			i++
		case strings.HasPrefix(word, "--"):
		case strings.HasPrefix(word, "-") || strings.HasPrefix(word, "+"):
			runsText = runsText || strings.Contains(word, "c")
			i += strings.Count(strings.ToLower(word), "o") // each takes an option's name
		case runsText:
			return i
		default:
			return 0
		}
	}
	return 0
}

// replace returns the input with its command rewritten, in the form it came in.
func (in input) replace(rewritten string) (object, error) {
	switch {
	case in.argv == nil:
		return in.fields.with(in.key, quoted(rewritten)), nil
	case in.script > 0:
		argv := slices.Clone(in.argv)
		argv[in.script] = rewritten
		return in.fields.with(in.key, encode(argv)), nil
	}
	// No shell will read this argv, so the prefix has to become words in front of it.
	if commands, plain := classifier.Commands(rewritten); plain && len(commands) == 1 {
		argv := commands[0].Argv
		if len(argv) > len(in.argv) && slices.Equal(argv[len(argv)-len(in.argv):], in.argv) {
			return in.fields.with(in.key, encode(argv)), nil
		}
	}
	return nil, errors.New("the prefix does not fit in front of this argv")
}

func programName(word string) string {
	return strings.TrimSuffix(strings.ToLower(path.Base(strings.ReplaceAll(word, `\`, "/"))), ".exe")
}

// WindowsShell reports whether a shell with another grammar will read the command.
func (c Call) WindowsShell() bool {
	if len(c.input.argv) > 0 && slices.Contains([]string{"powershell", "pwsh", "cmd"}, programName(c.input.argv[0])) {
		return true
	}
	// On Windows itself every directory looks like this, Git Bash's too.
	return windowsPath(c.Dir) && !filepath.IsAbs(c.Dir)
}

func windowsPath(dir string) bool {
	drive := len(dir) >= 2 && dir[1] == ':' && 'a' <= dir[0]|0x20 && dir[0]|0x20 <= 'z' && (len(dir) == 2 || dir[2] == '\\' || dir[2] == '/')
	return drive || strings.HasPrefix(dir, `\\`)
}

// within resolves a call's own directory, which may be relative or missing, against the session's.
func within(session, dir string) string {
	switch {
	case dir == "":
		return session
	case filepath.IsAbs(dir) || windowsPath(dir):
		return dir
	}
	return filepath.Join(session, dir)
}

// withTool adds the tool's input to a call about a tool. For a tool that
// is not one of the shells, the event becomes OtherEvent.
func (c Call) withTool(tool string, fields object, shellTools ...string) (_ Call, err error) {
	switch {
	case c.Event != BeforeCommand && c.Event != AfterCommand:
	case tool == "":
		err = errors.New("it names no tool")
	case slices.Contains(shellTools, tool):
		c.input, err = readInput(fields)
		c.Text, c.Script = c.input.text, c.input.text
	default:
		c.Event = OtherEvent
	}
	return c, err
}
