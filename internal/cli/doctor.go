package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/cli/doctor"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Try every part of tollrun here, and say how to fix what does not work",
		Long: `Try the config, the daemon, cgroups, memory limits, the tracer, each harness's
hook, trust and sandbox grant, this git, and the project's git hooks.

It starts the daemon and runs two short jobs, one of which is meant to be ended
at its memory limit. It exits 1 if a check fails, and 0 with only warnings.`,
		Example: `  tollrun doctor
  tollrun doctor --json | jq '.checks[] | select(.status != "ok")'`,
		Args:              noArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		site, err := harness.Here()
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		firstWith := map[string]string{} // the check under which each fix was printed
		report := doctor.Examine(site, func(check doctor.Check) {
			if *asJSON {
				return
			}
			fmt.Fprintf(out, "%-4s  %-19s  %s\n", check.Status, check.Name, display.Text(check.Detail))
			if first, printed := firstWith[check.Fix]; printed {
				fmt.Fprintf(out, "%25s  as for %s, above\n", "fix:", first)
			} else if check.Fix != "" {
				firstWith[check.Fix] = check.Name
				fmt.Fprintf(out, "%25s  %s\n", "fix:", display.Text(check.Fix))
			}
		})
		if *asJSON {
			err = display.JSON(out, report)
		}
		if err == nil && report.Failed() {
			return exitStatus(1)
		}
		return err
	}
	return cmd
}
