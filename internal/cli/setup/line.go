package setup

import (
	"fmt"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	lineStart      = "test -x "
	lineGuard      = " || { cat >/dev/null; echo '"
	missingMessage = "tollrun is no longer where this hook expects it, so commands run unguarded. Install it, then run: tollrun init"
)

// line is the shell text that the harness runs for every event.
//
// Two harnesses block the shell on exit 127, so a missing binary is answered
// with a warning and exit 0, after reading the payload to spare its writer a
// broken pipe. The exec makes the harness the hook's parent, which is how the
// daemon knows whose tree to watch.
func (h Harness) line(bin string) string {
	word := ShellWord(bin)
	return lineStart + word + lineGuard + fmt.Sprintf(h.warning, missingMessage) + "'; exit 0; }; exec " + word + h.arguments()
}

func (h Harness) arguments() string { return " hook --adapter " + h.Name }

// wrote reports whether init wrote command, for whatever binary.
func (h Harness) wrote(command string) bool {
	return strings.HasPrefix(command, lineStart) && strings.Contains(command, lineGuard) && strings.HasSuffix(command, h.arguments())
}

// Calls reports whether command runs this harness's adapter, as a line written by hand may.
func (h Harness) Calls(command string) bool {
	return h.wrote(command) ||
		strings.Contains(command, "tollrun") && strings.Contains(strings.ReplaceAll(command, "--adapter=", "--adapter "), h.arguments())
}

// ShellWord quotes s as one word of a POSIX shell.
func ShellWord(s string) string {
	if word, err := syntax.Quote(s, syntax.LangPOSIX); err == nil {
		return word
	}
	// Quote refuses control characters, which single quotes hold all the same.
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
