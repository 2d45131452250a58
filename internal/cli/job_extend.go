package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func extendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "extend ID DURATION|none",
		Short: "Move a job's deadline later, or remove it",
		Long: `Move a job's deadline that much later, or remove it with "none".
A deadline in the daemon's own config is a ceiling. A unique prefix of the id is enough.`,
		Example: "  tollrun job extend k3f 2h\n  tollrun job extend k3f none",
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf("`%s` takes a job id and a duration or none, and got %s", cmd.CommandPath(), display.Count(len(args), "argument"))
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return completeJobIDs(cmd, []string{"a duration"}, typed)
		},
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		by, err := config.ParseDeadline(args[1])
		if err != nil {
			return usage(err)
		}
		// Not askAboutJob: asking a second time would extend it twice.
		reply, err := askDaemon(protocol.Request{Op: protocol.OpExtend, ID: args[0], For: by})
		if err != nil {
			return err
		}
		printNotices(cmd, reply.Notices)
		if *asJSON {
			return display.JSON(cmd.OutOrStdout(), reply.Job)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Job %s %s: %s\n", reply.Job.ID, describeDeadline(*reply.Job), display.Text(reply.Job.Label))
		return nil
	}
	return cmd
}

func describeDeadline(job protocol.Job) string {
	switch {
	case job.Started.IsZero():
		return "is extended, and has not started yet"
	case job.Deadline.IsZero():
		return "has no deadline"
	}
	return "may run until " + job.Deadline.Local().Format(time.DateTime)
}
