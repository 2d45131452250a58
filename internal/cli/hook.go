package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/hook"
)

func init() { register(newHookCommand) }

// newHookCommand gives the hook its help and completions. A harness's call does not come through cobra.
func newHookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hook --adapter NAME [--session] [--wait DURATION]",
		Short: "Answer a harness's hook call, read from stdin",
		Long: `A harness runs this before and after each shell command; tollrun init wires it.
It denies the command, holds it back until its turn, or lets it pass.

With --session, every child of the program that runs the hook gets limits, and may
be paused or ended. It is refused from a person's shell. Without --session and
--wait, no command can wait.

It always exits 0. After any fault the command runs as written, and the reply
names the cause. To see what it would do with a command, use tollrun explain.`,
		Example: `  echo '{"tool_name":"Bash","tool_input":{"command":"git commit-tree x"}}' | tollrun hook --adapter claude-code`,
		Args:    noArgs,
	}
	adapter := adapterFlag(cmd, "the calling harness")
	session := cmd.Flags().Bool("session", false, "put the children of the calling harness under limits")
	wait := cmd.Flags().String("wait", "0s", "the `duration` for which the harness lets this hook block")
	cmd.Run = func(*cobra.Command, []string) {
		args := []string{"--adapter", *adapter, "--wait", *wait}
		if *session {
			args = append(args, "--session")
		}
		hook.Main(args)
	}
	return cmd
}

func adapterFlag(cmd *cobra.Command, meaning string) *string {
	name := cmd.Flags().String("adapter", "", meaning+": "+strings.Join(hook.Adapters(), ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("adapter", cobra.FixedCompletions(hook.Adapters(), cobra.ShellCompDirectiveNoFileComp)))
	return name
}
