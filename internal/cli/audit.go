package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/cli/audit"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/verdict"
)

func init() { register(auditCommand) }

// The exit statuses of audit and canary. No error of theirs may look like a violation.
const (
	exitViolated     = 1
	exitNoVerdict    = 2
	exitInconclusive = 3
)

func verdictStatus(v verdict.Verdict, err error) error {
	switch {
	case err != nil:
		return failure{err, exitNoVerdict}
	case v == verdict.Violated:
		return exitStatus(exitViolated)
	case v == verdict.Inconclusive:
		return exitStatus(exitInconclusive)
	}
	return nil
}

func auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Show whether denied commands stayed unrun",
		Long: `audit gives a verdict on each denial from what the kernel's tracer saw. It also lists
faults, overrides, rewrites that never reached the queue, and git that no hook saw.

Exit status: 0 if every denial is proven, 1 on a violation, 3 if one is
inconclusive, 2 if the evidence cannot be read. The denial of a program that
the tracer does not watch is listed as unwatched, and does not change the status.`,
		Example: `  tollrun audit --since 7d
  tollrun audit --export evidence.jsonl
  tollrun audit --verify evidence.jsonl`,
		Args: noArgs,
	}
	since := cmd.Flags().String("since", "1h", "how far back to look, as a `duration`")
	export := cmd.Flags().String("export", "", "also write the records behind the verdicts to this `file`; - is stdout, in place of the report")
	verify := cmd.Flags().String("verify", "", "recompute the verdicts from this exported `file`, with no daemon; - is stdin")
	asJSON := jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("verify", "export")
	cmd.MarkFlagsMutuallyExclusive("verify", "since")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		age, err := config.ParseDuration(*since)
		if err != nil {
			return usage(fmt.Errorf("--since: %w", err))
		}
		if cmd.Flags().Changed("export") && *export == "" || cmd.Flags().Changed("verify") && *verify == "" {
			return usage(errors.New("the file's name is empty"))
		}
		var records verdict.Records
		if *verify != "" {
			records, err = audit.Load(*verify, cmd.InOrStdin())
		} else {
			records, err = fetchEvidence(time.Now().Add(-age))
		}
		if err == nil && *export != "" && *export != "-" {
			err = audit.Export(*export, records)
		}
		report := verdict.Audit(records)
		switch out := cmd.OutOrStdout(); {
		case err != nil:
		case *export == "-":
			err = verdict.WriteBundle(out, records)
		case *asJSON:
			err = display.JSON(out, report)
		default:
			err = audit.Print(out, report)
		}
		return verdictStatus(report.Verdict, err)
	}
	return cmd
}

func fetchEvidence(since time.Time) (verdict.Records, error) {
	agent, err := client.New()
	if err != nil {
		return verdict.Records{}, err
	}
	return audit.Fetch(agent, since)
}
