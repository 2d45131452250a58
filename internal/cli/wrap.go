package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/wrapper"
)

func init() { register(ownCommand) }

const wrapperStatuses = `The exit status is the command's own, or:
  137  killed at a memory limit
  124  stopped at the deadline or a git budget
  143  cancelled
  75   gave up in the queue: the command did not run
  125  bad usage`

func runCommand() *cobra.Command {
	var options wrapper.Options
	cmd := wrapperCommand(&options, &cobra.Command{
		Use:   "run --resource NAME [flags] -- COMMAND...",
		Short: "Wait for a slot and for memory, then run a command in its own cgroup",
		Long:  "Wait for a slot and for memory, then run a command with a memory limit, a deadline\nand an owner.\n\n" + wrapperStatuses,
		Example: `  tollrun admission run --resource build -- npm test
  tollrun admission run --resource build --memory 2GiB --deadline 30m --wait 9m -- go test ./...
  id=$(tollrun admission run --resource build --detach -- cargo build)`,
	})
	flags := cmd.Flags()
	flags.Func("resource", "the queue's `name`", func(name string) error {
		options.Resource = name
		return config.CheckResource(name)
	})
	flags.StringVar(&options.ProjectRoot, "project-root", "", "the project's `directory`, for its config and learned sizes")
	flags.Func("wait", "give up after this `duration` in the queue (default: never)", func(text string) error {
		wait, err := config.ParseDuration(text)
		options.Wait = &wait
		return err
	})
	_ = cmd.MarkFlagRequired("resource") // defined above
	return cmd
}

func ownCommand() *cobra.Command {
	return wrapperCommand(&wrapper.Options{}, &cobra.Command{
		Use:   "own [flags] -- COMMAND...",
		Short: "Run a command in its own cgroup at once, without a slot",
		Long: "Run a command with a memory limit, a deadline and an owner, without waiting for a slot.\n" +
			"In a git repository, growth is bounded and stray locks are reported.\n\n" + wrapperStatuses,
		Example: `  tollrun own -- git blame README.md
  tollrun own --deadline 10m --detach -- git gc`,
	})
}

// wrapperCommand gives cmd what both wrappers share.
func wrapperCommand(options *wrapper.Options, cmd *cobra.Command) *cobra.Command {
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return errors.New("no command to run; put it after --")
		}
		return nil
	}
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		options.Command = args
		return exitStatus(wrapper.Run(*options))
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&options.Label, "label", "", "`text` that names the job (default: the command)")
	flags.StringVar(&options.Owner, "owner", "", "the owner's `name`, outside a harness's conversation (default: the user)")
	flags.Func("memory", "the memory limit, a `size` such as 2GiB (default: the pool)", func(text string) error {
		size, err := config.ParseMemory(text)
		options.Limits.Memory = size.String()
		return err
	})
	flags.Func("deadline", "stop the job this `duration` after it starts (default: 1h)", func(text string) (err error) {
		if options.Limits.Deadline, err = config.ParseDuration(text); err == nil && options.Limits.Deadline < time.Millisecond {
			return errors.New("it must be longer than zero")
		}
		return err
	})
	flags.BoolVar(&options.Detach, "detach", false, "print the job's id and return; the output goes to its log")
	flags.StringVar(&options.Call, "call", "", "the `id` of the tool call, whose commands share one wait (set by the hook)")
	flags.StringVar(&options.Group, "group", "", "the `name` of a pipeline, whose commands share one slot (set by the hook)")
	flags.StringVar(&options.Mailbox, "mailbox", "", "the `directory` through which a sandbox reaches the daemon (set by the hook)")
	flags.StringVar(&options.Log, wrapper.DetachedFlag, "", "")
	_ = flags.MarkHidden(wrapper.DetachedFlag) // defined above
	return cmd
}
