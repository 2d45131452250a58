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
		Short: "Watch the pool, the jobs and recent denials",
		Long: `A live view of the memory pool, running jobs against their limits, waiters with
their reasons, yielded jobs, and recent denials with their verdicts.

Up and down, or k and j, select a job. c cancels it after asking. q quits.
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
		agent := top.Remote{Client: c}
		if !*asJSON && top.Interactive(os.Stdin, os.Stdout) {
			return top.Run(agent, os.Stdin, os.Stdout)
		}
		snapshot, err := agent.Snapshot()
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
