// Package cli is the command line of tollrun. Each command has a file and registers itself.
package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

// Constructors, not commands: the hook's start must not pay for building them.
var constructors []func() *cobra.Command

func register(constructor func() *cobra.Command) { constructors = append(constructors, constructor) }

// exitStatus ends the program with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// failure is an error with an exit status of its own.
type failure struct {
	error
	status int
}

// usage marks err as bad usage.
func usage(err error) error { return failure{err, protocol.ExitUsage} }

// Root builds the whole command tree.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:   "tollrun",
		Short: "Keep a machine usable while several coding agents run shell commands",
		Long: `tollrun denies the few dangerous commands of coding agents, has their heavy
checks take turns, and gives everything that they start an owner and limits.`,
		Example: `  tollrun init --user
  tollrun doctor
  tollrun status
  tollrun run -- make`,
		Version:       version.Release,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, constructor := range constructors {
		root.AddCommand(constructor())
	}
	root.InitDefaultHelpCmd()
	if help, _, err := root.Find([]string{"help"}); err == nil {
		help.Example = "  tollrun help admission run"
		help.Args = func(_ *cobra.Command, args []string) error {
			topic, rest, _ := root.Find(args) // what it cannot find is left in rest
			return noArgs(topic, rest)
		}
	}
	return root
}

// noArgs refuses any argument, and suggests the subcommand that it may stand for.
func noArgs(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case !cmd.HasSubCommands():
		return fmt.Errorf("`%s` takes no argument, and got %q", cmd.CommandPath(), args[0])
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q for %q; did you mean %s?", args[0], cmd.CommandPath(), strings.Join(near, " or "))
	}
	return cobra.NoArgs(cmd, args)
}

// oneArg asks for exactly one argument, and says what that is.
func oneArg(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && (cmd.ValidArgs == nil || slices.Contains(cmd.ValidArgs, args[0])) {
			return nil
		}
		return fmt.Errorf("`%s` takes %s, and got %s", cmd.CommandPath(), what, cmp.Or(display.Command(args), "none"))
	}
}

// Main runs the command line and returns the exit status. Bad usage is 125, and
// an error that a command returns is 1 unless it is an exitStatus or a failure.
func Main(args []string) int {
	if slices.Equal(args, []string{"status", "--line"}) { // it runs every few seconds, so it does not build the commands
		printStatusLine(os.Stdout)
		return 0
	}
	root, started := Root(), false
	root.SetArgs(args)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	status := 1
	if f, ok := errors.AsType[failure](err); ok {
		status = f.status
	}
	for line := range strings.Lines("tollrun: " + err.Error()) {
		fmt.Fprintln(os.Stderr, display.Text(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
	}
	if !started {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", cmd.CommandPath())
		return protocol.ExitUsage
	}
	return status
}

// group is a command that only holds others. A word that names none of them is bad usage.
func group(use, short, example string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:     use,
		Short:   short,
		Example: example,
		Args:    noArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// jsonFlag adds the --json that every reporting command takes.
func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}
