package wrapper

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// Run runs the command as written: Windows has no daemon.
func Run(options Options) int {
	fmt.Fprintln(os.Stderr, "tollrun: there is no queue on Windows; running the command unmanaged")
	cmd := exec.Command(options.Command[0], options.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		fmt.Fprintln(os.Stderr, "tollrun:", err)
		return 127
	}
	return cmd.ProcessState.ExitCode()
}

// Helper has no entries on Windows.
func Helper([]string) (status int, ok bool) { return 0, false }

// RunSession is Run: Windows has no sessions.
func RunSession(_ string, command []string) int { return Run(Options{Command: command}) }
