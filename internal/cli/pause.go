package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func init() {
	register(pauseCommand)
	register(resumeCommand)
}

func pauseCommand() *cobra.Command {
	request := protocol.Request{Op: protocol.OpPause}
	cmd := holdCommand(&request, &cobra.Command{
		Use:   "pause",
		Short: "Admit no more heavy work, so that you have the machine",
		Long: `Admit no more heavy work, until "tollrun resume" or for a time. Jobs that already run go on,
and light commands are not held. A coding agent that has to wait is told why, and until when.
Your own "tollrun run" goes past the pause.`,
		Example: "  tollrun pause\n  tollrun pause --for 20m",
	})
	cmd.Flags().Func("for", "resume by itself after this `duration`", func(text string) (err error) {
		request.For, err = positiveDuration(text)
		return err
	})
	return cmd
}

func resumeCommand() *cobra.Command {
	return holdCommand(&protocol.Request{Op: protocol.OpResume}, &cobra.Command{
		Use:     "resume",
		Short:   "Admit heavy work again after a pause",
		Example: "  tollrun resume",
	})
}

func holdCommand(request *protocol.Request, cmd *cobra.Command) *cobra.Command {
	cmd.Args = noArgs
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := askDaemon(*request)
		if err != nil {
			return err
		}
		printNotices(cmd, reply.Notices)
		out := cmd.OutOrStdout()
		if *asJSON {
			return display.JSON(out, reply.Status)
		}
		if reply.Status.Pause == nil {
			fmt.Fprintln(out, "Heavy work is admitted again.")
			return nil
		}
		fmt.Fprintln(out, display.Text(describePause(*reply.Status.Pause)))
		holders := 0
		for _, resource := range reply.Status.Resources {
			holders += len(resource.Holders)
		}
		if holders > 0 {
			fmt.Fprintf(out, "What already runs goes on: %s. `tollrun status` shows it.\n", display.Count(holders, "heavy job"))
		}
		return nil
	}
	return cmd
}

func describePause(pause protocol.Pause) string {
	until := "`tollrun resume`"
	if !pause.Until.IsZero() {
		left := max(time.Until(pause.Until), 0).Round(time.Second)
		until = fmt.Sprintf("%s (%s from now)", pause.Until.Local().Format(time.TimeOnly), display.Duration(left))
	}
	return fmt.Sprintf("Heavy work is paused by %s until %s.", pause.By, until)
}
