package harness

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/tollrun/tollrun/classifier"
)

const (
	// quickTimeout is what a harness is asked to allow a hook that does not wait.
	quickTimeout = 10 * time.Second
	// waitTimeout is what it is asked to allow before a command, and waitFlag how much of that the hook uses.
	// A harness runs the command when a hook times out, so the hook has to give up first.
	waitTimeout = 30 * time.Minute
	waitFlag    = "29m"
)

const (
	programOnPath = "tollrun"
	// linkDir is [Site.LinkDir] as a shell finds it.
	linkDir = `${TOLLRUN_HOME:-$HOME/.local/state/tollrun}/bin`

	// A line starts in one of these ways. The second looks tollrun up, and so names no path of this machine.
	fixedStart    = "test -x "
	portableStart = `PATH="$PATH:` + linkDir + `"; command -v ` + programOnPath + " >/dev/null"
	// ifMissing reads the payload, to spare its writer a broken pipe.
	ifMissing = " || { cat >/dev/null; "

	removedMessage = "tollrun is no longer where this hook expects it, so commands run unguarded. Install it, then run: tollrun init"
	absentMessage  = "tollrun is not on PATH, so commands run unguarded. Install it, then run: tollrun init --user"
)

// Line is the shell text that the harness runs for every event.
//
// Two harnesses block the shell on exit 127, so a missing binary is answered
// with exit 0. The exec makes the harness the hook's parent, which is how the
// daemon knows whose children to watch.
func (h Harness) Line(site Site, scope Scope) string {
	switch scope {
	case User:
		return h.fixedLine(site.Bin)
	case Project:
		// A teammate who never ran init has no link, and hears nothing.
		otherwise := ""
		if silence := h.setup().silence; silence != "" {
			otherwise = " || echo '" + silence + "'"
		}
		return h.line(portableStart, `test -L "`+linkDir+`/`+programOnPath+`" && `+h.warn(removedMessage)+otherwise, programOnPath)
	}
	return h.line(portableStart, h.warn(absentMessage), programOnPath)
}

func (h Harness) fixedLine(bin string) string {
	return h.line(fixedStart+ShellWord(bin), h.warn(removedMessage), ShellWord(bin))
}

func (h Harness) line(check, reply, program string) string {
	return check + ifMissing + reply + "; exit 0; }; exec " + program + h.arguments() + " --session --wait " + waitFlag
}

func (h Harness) warn(message string) string {
	return "echo '" + fmt.Sprintf(cmp.Or(h.setup().warning, `{"warning":"%s"}`), message) + "'"
}

func (h Harness) arguments() string { return " hook --adapter " + h.Name }

// wrote reports whether init wrote command, in whatever release and for whatever binary.
func (h Harness) wrote(command string) bool {
	_, flags, calls := strings.Cut(command, h.arguments())
	wait, waits := strings.CutPrefix(flags, " --session --wait ")
	return calls && (flags == "" || waits && !strings.Contains(wait, " ")) && strings.Contains(command, ifMissing) &&
		(strings.HasPrefix(command, fixedStart) || strings.HasPrefix(command, portableStart))
}

// calls reports whether command runs this harness's adapter, as a line written by hand may.
func (h Harness) calls(command string) bool {
	return h.wrote(command) ||
		strings.Contains(command, "tollrun") && strings.Contains(strings.ReplaceAll(command, "--adapter=", "--adapter "), h.arguments())
}

// binOf reads the binary's path back from a fixed line.
func binOf(line string) string {
	test, _, _ := strings.Cut(line, ifMissing)
	if commands, plain := classifier.Commands(test); plain && len(commands) == 1 && len(commands[0].Argv) == 3 {
		return commands[0].Argv[2]
	}
	return ""
}

// ShellWord quotes s as one word of a POSIX shell.
func ShellWord(s string) string {
	if word, err := syntax.Quote(s, syntax.LangPOSIX); err == nil {
		return word
	}
	// Quote refuses control characters, which single quotes hold all the same.
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
