//go:build unix

package hook

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/tollrun/tollrun/internal/proc"
)

var shells = []string{"sh", "bash", "zsh", "dash", "ash", "ksh", "mksh", "fish", "csh", "tcsh", "nu", "elvish", "pwsh"}

// runByPerson reports whether a person started the hook from their own shell, which a session would take for a harness.
func runByPerson() bool {
	if term.IsTerminal(int(os.Stdout.Fd())) { // a harness reads the reply
		return true
	}
	process, err := proc.Find(os.Getppid())
	// The daemon looks past one shell that runs the hook line.
	for range 2 {
		if err != nil {
			return false
		}
		switch shellKind(process.Argv()) {
		case interactive:
			return true
		case readsStdin:
			return hasTerminal()
		case runsText:
			process, err = process.Parent()
		default:
			return false
		}
	}
	return false
}

// A kind says where a shell gets its commands.
type kind int

const (
	other       kind = iota // a script, or no shell
	runsText                // -c
	readsStdin              // interactive, if that is a terminal
	interactive             // -i
)

func shellKind(argv []string) kind {
	if len(argv) == 0 || !slices.Contains(shells, strings.TrimPrefix(filepath.Base(argv[0]), "-")) {
		return other
	}
	found := readsStdin
	for i := 1; i < len(argv); i++ {
		switch word := argv[i]; {
		case slices.Contains([]string{"--rcfile", "--init-file", "--init-command", "-o", "+o", "-O", "+O"}, word):
			i++
		case strings.HasPrefix(word, "--"), strings.HasPrefix(word, "+"):
		case !strings.HasPrefix(word, "-"):
			return other
		case strings.Contains(word, "c"):
			return runsText
		case strings.Contains(word, "i"):
			found = interactive
		}
	}
	return found
}

func hasTerminal() bool {
	terminal, err := os.Open("/dev/tty")
	if err == nil {
		terminal.Close()
	}
	return err == nil
}
