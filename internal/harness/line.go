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
	portableStart = `PATH="$PATH:` + linkDir + `"; ` + lookUp
	lookUp        = "command -v " + programOnPath + " >/dev/null"
	// onFailure reads the payload, to spare its writer a broken pipe. The daemon looks past
	// a shell that runs only the hook and builtins such as `command`, to find the harness.
	onFailure = " || { command cat >/dev/null; "
	lineEnd   = "; }; exit 0"

	// FailedMessage is what a line says when the program does not answer.
	FailedMessage = "tollrun is missing or has crashed, so commands run unguarded. Install it if need be, then run: tollrun init"
)

// Line is the shell text that the harness runs for every event.
//
// It exits 0 whatever becomes of the program. Harnesses block the shell on exit 2, which
// is Go's when its runtime cannot start, and some do on exit 127 or a signal.
func (h Harness) Line(site Site, scope Scope) string {
	switch scope {
	case User:
		return h.fixedLine(site.Bin)
	case Project:
		// A teammate who never had tollrun has no link either, and hears nothing.
		reply := `{ ` + lookUp + ` || test -L "` + linkDir + `/` + programOnPath + `"; } && ` + h.warn(FailedMessage)
		if silence := h.setup().silence; silence != "" {
			reply += " || command echo '" + silence + "'"
		}
		return h.line(portableStart, programOnPath, reply)
	}
	return h.line(portableStart, programOnPath, h.warn(FailedMessage+" --user"))
}

func (h Harness) fixedLine(bin string) string {
	return h.line(fixedStart+ShellWord(bin), ShellWord(bin), h.warn(FailedMessage+" --user"))
}

func (h Harness) line(check, program, reply string) string {
	return check + " && " + program + h.arguments() + " --session --wait " + waitFlag + onFailure + reply + lineEnd
}

func (h Harness) warn(message string) string {
	return "command echo '" + fmt.Sprintf(cmp.Or(h.setup().warning, `{"warning":"%s"}`), message) + "'"
}

func (h Harness) arguments() string { return " hook --adapter " + h.Name }

// wrote reports whether init wrote command, in whatever release and for whatever binary.
func (h Harness) wrote(command string) bool {
	_, flags, calls := strings.Cut(command, h.arguments())
	flags, _, guarded := strings.Cut(flags, onFailure)
	guarded = guarded && strings.HasSuffix(command, lineEnd) || strings.Contains(command, replacesShell)
	wait, waits := strings.CutPrefix(flags, " --session --wait ")
	return calls && guarded && (flags == "" || waits && !strings.Contains(wait, " ")) &&
		(strings.HasPrefix(command, fixedStart) || strings.HasPrefix(command, portableStart))
}

// replacesShell marks the lines of earlier releases, which init replaces and deinit removes.
const replacesShell = "; exit 0; }; exec "

// calls reports whether command runs this harness's adapter, as a line written by hand may.
func (h Harness) calls(command string) bool {
	return h.wrote(command) ||
		strings.Contains(command, "tollrun") && strings.Contains(strings.ReplaceAll(command, "--adapter=", "--adapter "), h.arguments())
}

// binOf reads the binary's path back from a fixed line.
func binOf(line string) string {
	if commands, _ := classifier.Commands(line); strings.HasPrefix(line, fixedStart) && len(commands) > 0 && len(commands[0].Argv) == 3 {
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
