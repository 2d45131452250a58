package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/hook"
)

func init() { register(newExplainCommand) }

func newExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [--cwd DIR] COMMAND",
		Short: "Show what the hook would do with a shell command",
		Long: `Show whether a shell command would pass, wait for its turn, be rewritten or be
denied, and why.
Only the text is judged: what the daemon has learned from past runs outranks it.

Nothing runs and nothing is recorded. Quote the command as one argument, or put
its words after --.`,
		Example: `  tollrun explain 'cd web && npm test | tail'
  tollrun explain --cwd ~/src/monorepo --json 'git log -Sneedle'
  tollrun explain --adapter claude-code -- npx tsc --noEmit`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("explain needs a shell command, such as 'npm test'")
			}
			return nil
		},
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if strings.HasPrefix(err.Error(), "unknown ") {
			return fmt.Errorf("%w; if it is the shell command's, quote that command or put it after --", err)
		}
		return err
	})
	cwd := cmd.Flags().String("cwd", ".", "the directory in which the command would start")
	cobra.CheckErr(cmd.MarkFlagDirname("cwd"))
	adapter := adapterFlag(cmd, "judge as for this harness, with its permission rules")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		command := args[0]
		if len(args) > 1 {
			command = display.Command(args)
		}
		dir, err := startingDirectory(*cwd)
		if err != nil {
			return usage(fmt.Errorf("--cwd: %w", err))
		}
		layout, err := home.User()
		if err != nil {
			return err
		}
		explanation, err := hook.Explain(layout, *adapter, command, dir)
		if err != nil {
			return usage(err)
		}
		if *asJSON {
			return display.JSON(cmd.OutOrStdout(), explanation)
		}
		return printExplanation(cmd.OutOrStdout(), explanation)
	}
	return cmd
}

func startingDirectory(name string) (string, error) {
	info, err := os.Stat(name)
	if err != nil {
		return "", err
	}
	if !info.IsDir() {
		return "", fmt.Errorf("%s is not a directory", name)
	}
	return filepath.Abs(name)
}

func printExplanation(w io.Writer, e hook.Explanation) error {
	var rows [][]string
	add := func(heading, text string) {
		for line := range strings.Lines(text) {
			rows = append(rows, []string{heading, strings.TrimSuffix(line, "\n")})
			heading = ""
		}
	}
	add("action", string(e.Action))
	add("way", string(e.Way))
	add("rule", e.Rule)
	add("reason", e.Reason)
	add("command", e.Command)
	add("message", e.Message)
	add("warning", e.Diagnostic)
	add("override", strings.Join(e.Overrides, "\n"))
	add("config", strings.Join(e.Config, "\n"))
	add("classifier", e.Classifier)
	return display.Table(w, rows)
}
