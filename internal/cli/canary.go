package cli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/cli/canary"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/hook"
)

func init() { register(canaryCommand) }

func canaryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "canary",
		Short: "Test by experiment that denied commands do not run",
		Long: `canary hands each denied family of commands to every adapter, with a fake git, pkill
or killall that only leaves a marker. Controls show that allowed commands do leave
one, and that a hook with a fault lets the command run and says so. While it runs,
an idle shell is listed as a session: the peer that a kill by name must spare.

Exit status: 0 if every ingress is proven, 1 on a violation, 3 if one is
inconclusive, 2 if the experiment cannot be set up.`,
		Example: `  tollrun canary
  tollrun canary --adapter codex --verbose
  tollrun canary --ingress ci=./run-guarded`,
		Args: noArgs,
	}
	adapters := cmd.Flags().StringArray("adapter", nil, "test only the adapter of this `name`, and not all; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("adapter", cobra.FixedCompletions(hook.Adapters(), cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	flags := cmd.Flags().StringArray("ingress", nil, "also test `NAME=COMMAND`, which gets the shell text to run as one more argument")
	verbose := cmd.Flags().BoolP("verbose", "v", false, "show the pieces for each command")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ingresses, err := canary.Ingresses(*adapters, *flags)
		if err != nil {
			return usage(err)
		}
		agent, homeless := client.New()
		bin, lost := os.Executable()
		dir, nowhere := os.Getwd()
		if err := errors.Join(homeless, lost, nowhere); err != nil {
			return failure{err, exitNoVerdict}
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		report, err := canary.Run(ctx, canary.Options{Client: agent, Bin: bin, Dir: dir, Ingresses: ingresses})
		switch out := cmd.OutOrStdout(); {
		case err != nil:
		case *asJSON:
			err = display.JSON(out, report)
		default:
			err = canary.Print(out, report, *verbose)
		}
		return verdictStatus(report.Verdict, err)
	}
	return cmd
}
