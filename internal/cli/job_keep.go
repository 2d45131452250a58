package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func keepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keep ID...",
		Short: "Let jobs outlive their session",
		Long: `Let jobs go on after their harness is gone. They stay listed and limited,
until "tollrun job cancel" or "tollrun clean --all" ends them.
A unique prefix of an id is enough. With --json, one id gives an object and several an array.`,
		Example: "  tollrun job keep k3f\n  tollrun job keep k3f 7qz --json",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return fmt.Errorf("`%s` takes one or more job ids, and got none", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: completeJobIDs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		out := cmd.OutOrStdout()
		kept, err := askAboutJobs(protocol.OpKeep, args)
		switch {
		case *asJSON && len(args) > 1:
			return errors.Join(display.JSON(out, kept), err)
		case *asJSON && err == nil:
			return display.JSON(out, kept[0])
		}
		for _, job := range kept {
			fmt.Fprintf(out, "Job %s is kept until `tollrun clean --all`: %s\n", job.ID, display.Text(job.Label))
		}
		return err
	}
	return cmd
}
