package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/wrapper"
)

func init() { register(sessionCommand) }

func sessionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "session [--name NAME] -- COMMAND...",
		Short: "Run any coding agent as a session, with or without hooks",
		Long: `Run a program as a session: all that it starts has an owner and limits, and a
check is paused at its start until its turn comes. The program itself is never
limited. Its terminal, signals and exit status are its own.

Only hooks can deny a command, or tell a model why its command was stopped.
To list sessions, use tollrun sessions.`,
		Example: "  tollrun session -- aider --model sonnet\n  tollrun session --name nightly -- ./my-agent.py",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("no program to run; put it after --. To list sessions: tollrun sessions")
			}
			return nil
		},
	}
	cmd.Flags().SetInterspersed(false)
	name := cmd.Flags().String("name", "", "the `name` by which status shows it (default: the program's)")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return exitStatus(wrapper.RunSession(*name, args)) }
	return cmd
}
