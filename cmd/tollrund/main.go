// Command tollrund is the daemon.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/agent"
	"github.com/tollrun/tollrun/internal/inherited"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

func main() {
	options, status := agent.Options{Mode: agent.User}, protocol.ExitUsage
	modes := map[agent.Mode]*bool{}
	cmd := &cobra.Command{
		Use:   "tollrund",
		Short: "Run tollrun's daemon",
		Long: `tollrund owns the queue, the cgroups, the deadlines, the tracer and the store.
tollrun starts one on demand. Run it yourself to serve several users or containers.
SIGHUP reloads the config. SIGTERM ends it and harms no job: the next daemon takes them over.`,
		Example: `  tollrund --system --metrics-addr 127.0.0.1:9477
  tollrund --sidecar`,
		Version:       version.Release,
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(*cobra.Command, []string) error {
			for mode, chosen := range modes {
				if *chosen {
					options.Mode = mode
				}
			}
			if options.Mode == agent.OnDemand {
				inherited.Undo()
			}
			inherited.Favour()
			status = 1
			ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			return agent.Run(ctx, options)
		},
	}
	flags := cmd.Flags()
	modes[agent.System] = flags.Bool("system", false, "serve root and the group tollrun, and trace the whole host")
	modes[agent.Sidecar] = flags.Bool("sidecar", false, "serve the containers that mount the socket's directory")
	modes[agent.OnDemand] = flags.Bool("on-demand", false, "log to a file and exit when idle, as when tollrun starts it")
	flags.StringVar(&options.MetricsAddr, "metrics-addr", "", "serve /metrics and /healthz on this `host:port`")
	cmd.MarkFlagsMutuallyExclusive("system", "sidecar", "on-demand")
	if err := cmd.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "tollrund:", err)
		os.Exit(status)
	}
}
