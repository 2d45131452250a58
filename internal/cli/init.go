package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/cli/setup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/harness"
)

func init() {
	register(newInitCommand)
	register(newDeinitCommand)
}

func newInitCommand() *cobra.Command {
	return planCommand(&cobra.Command{
		Use:   "init",
		Short: "Wire tollrun into the coding agents of this project, or of every project",
		Long: `Wire tollrun's hook into every installed harness, and open the mailbox to their
sandboxes. No config is needed.

With --user that holds in every repository and worktree. Without it, init writes
files in this project, which can be committed: they name no path of this machine,
and do nothing for a teammate who has no tollrun.

Everything else in a settings file stays as it is, and a second run changes
nothing. If a file cannot be parsed, no file is changed.`,
		Example: `  tollrun init --user
  tollrun init --dry-run
  tollrun init --adapter claude-code --adapter codex`,
	}, setup.Init)
}

func newDeinitCommand() *cobra.Command {
	return planCommand(&cobra.Command{
		Use:   "deinit",
		Short: "Remove what init added",
		Long: `Remove the hooks, sandbox grants and files that init added, and nothing else.
A config that you have edited stays, and so does a hook that you wrote yourself.
Once no hook is left here, it lifts a pause and stops your daemon.`,
		Example: `  tollrun deinit
  tollrun deinit --user --adapter codex --dry-run`,
	}, setup.Deinit)
}

func planCommand(cmd *cobra.Command, makePlan func(harness.Site, harness.Scope, []string) (*setup.Plan, error)) *cobra.Command {
	adapters := cmd.Flags().StringSlice("adapter", nil, "only the harness of this `name`: "+strings.Join(harness.Names(), ", "))
	user := cmd.Flags().Bool("user", false, "change your own settings, which hold in every project")
	dryRun := cmd.Flags().Bool("dry-run", false, "show the diff and change nothing")
	asJSON := jsonFlag(cmd)
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("adapter", cobra.FixedCompletions(harness.Names(), cobra.ShellCompDirectiveNoFileComp))
	cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := harness.Named(*adapters); err != nil {
			return usage(err)
		}
		site, err := harness.Here()
		if err != nil {
			return err
		}
		scope := harness.Project
		if *user {
			scope = harness.User
		}
		plan, err := makePlan(site, scope, *adapters)
		if err == nil && !*dryRun {
			err = plan.Apply()
		}
		switch {
		case err != nil:
			return err
		case *asJSON:
			return display.JSON(cmd.OutOrStdout(), plan)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), describePlan(site, plan, *dryRun))
		return err
	}
	return cmd
}

func describePlan(site harness.Site, plan *setup.Plan, dryRun bool) string {
	var out strings.Builder
	switch {
	case len(plan.Changes) == 0:
		out.WriteString("Nothing to change.\n")
	case dryRun:
		for line := range strings.Lines(plan.Diff()) {
			cells := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
			for i, cell := range cells {
				cells[i] = display.Text(cell)
			}
			fmt.Fprintln(&out, strings.Join(cells, "\t"))
		}
		out.WriteString("\nNothing was changed: this is a dry run.\n")
	default:
		var rows [][]string
		for _, change := range plan.Changes {
			rows = append(rows, []string{change.Action + "d", site.Short(change.Path), change.What})
		}
		_ = display.Table(&out, rows) // a Builder takes every write
	}
	if len(plan.Steps) > 0 {
		out.WriteString("\nLeft for you:\n")
	}
	for _, step := range plan.Steps {
		fmt.Fprintf(&out, "  - %s\n", display.Text(step))
	}
	if len(plan.HeavyHooks) > 0 {
		out.WriteString("\nThese git hooks run heavy checks outside the queue. To queue them, replace:\n")
	}
	for _, hook := range plan.HeavyHooks {
		fmt.Fprintf(&out, "  %s:%d\n    - %s\n    + %s\n", display.Text(site.Short(hook.File)), hook.Line, display.Text(hook.Text), display.Text(hook.Queued))
	}
	return out.String()
}
