package cli

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/cli/top"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
)

func init() { register(newTopCommand) }

func newTopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Watch the memory, the sessions, the jobs and recent denials",
		Long: `A live view of the memory pool and the rest of the machine, sessions, jobs against
their limits, waiters with their reasons, and recent denials with their verdicts.

A job is running while its processes execute, with a slot or without. It is also
yielded if no caller waits for it. A paused job is frozen, and a queued one has not started.

  up, down  select a job; k and j do the same
  c         cancel it, after asking
  f         move it to the front of its queue
  p         pause heavy work, or resume it; r only resumes
  q         quit

Without a terminal, it prints one frame.`,
		Example: "  tollrun top\n  tollrun top --json",
		Args:    noArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := client.New()
		if err != nil {
			return err
		}
		daemon := top.Remote{Client: c}
		if !*asJSON && top.Interactive(os.Stdin, os.Stdout) {
			return top.Run(daemon, os.Stdin, os.Stdout)
		}
		snapshot, err := daemon.Snapshot()
		if err != nil {
			return err
		}
		if *asJSON {
			return display.JSON(cmd.OutOrStdout(), snapshot)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), top.Text(snapshot))
		return err
	}
	return cmd
}
