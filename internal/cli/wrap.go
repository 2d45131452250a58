package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/wrapper"
)

func init() {
	register(ownCommand)
	register(runCommand)
}

const wrapperStatuses = `The exit status is the command's own, or:
  137  killed at a memory limit
  124  stopped at the deadline, or at a process, disk or git limit
  143  cancelled
  75   gave up in the queue: the command did not run
  125  bad usage`

func admissionRunCommand() *cobra.Command {
	var options wrapper.Options
	cmd := wrapperCommand(&options, &cobra.Command{
		Use:   "run --resource NAME [flags] -- COMMAND...",
		Short: "Wait for a slot and for memory, then run a command in its own cgroup",
		Long:  "Wait for a slot and for memory, then run a command with a memory limit, a deadline\nand an owner.\n\n" + wrapperStatuses,
		Example: `  tollrun admission run --resource build -- npm test
  tollrun admission run --resource build --memory 2GiB --deadline 30m --wait 9m -- go test ./...
  id=$(tollrun admission run --resource build --detach -- cargo build)`,
	})
	queueFlags(cmd, &options, "the queue's `name`")
	_ = cmd.MarkFlagRequired("resource") // defined above
	return cmd
}

func runCommand() *cobra.Command {
	options := wrapper.Options{First: true}
	cmd := wrapperCommand(&options, &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run your own heavy command ahead of every coding agent",
		Long: "Run your own heavy command. It goes to the front of the queue in which the coding agents' checks\n" +
			"wait, and past a pause. It still waits until running jobs leave it a slot and memory.\n\n" + wrapperStatuses,
		Example: `  tollrun run -- make -j8
  tollrun run --memory 6GiB --deadline 3h -- cargo build --release`,
	})
	queueFlags(cmd, &options, "the queue's `name` (default: admission.guard.resource, or build)")
	for _, hooksOwn := range []string{"call", "group", "mailbox"} {
		_ = cmd.Flags().MarkHidden(hooksOwn) // wrapperCommand defines it
	}
	return cmd
}

// queueFlags are those of a command that waits for a slot.
func queueFlags(cmd *cobra.Command, options *wrapper.Options, resourceUsage string) {
	flags := cmd.Flags()
	flags.Func("resource", resourceUsage, func(name string) error {
		options.Resource = name
		return config.CheckResource(name)
	})
	flags.StringVar(&options.ProjectRoot, "project-root", "", "the project's `directory`, for its config and learned sizes")
	flags.Func("wait", "give up after this `duration` in the queue (default: never)", func(text string) error {
		wait, err := config.ParseDuration(text)
		options.Wait = &wait
		return err
	})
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

// wrapperCommand gives cmd what all wrappers share.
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
	flags.Func("deadline", "stop the job this `duration` after it starts, or never with none", func(text string) (err error) {
		options.Limits.Deadline, err = config.ParseDeadline(text)
		return err
	})
	flags.Func("cores", "the `number` of cores that the job may use, which also sizes its workers (default: all)", func(text string) (err error) {
		if options.Limits.Cores, err = strconv.Atoi(text); err != nil || options.Limits.Cores < 1 {
			return errors.New("it must be a whole number of at least 1")
		}
		return nil
	})
	flags.BoolVar(&options.Detach, "detach", false, "print the job's id and return; the output goes to its log")
	flags.StringVar(&options.Call, "call", "", "the `id` of the tool call, whose commands share one wait (set by the hook)")
	flags.StringVar(&options.Group, "group", "", "the `name` of a pipeline, whose commands share one slot (set by the hook)")
	flags.StringVar(&options.Mailbox, "mailbox", "", "the `directory` through which a sandbox reaches the daemon (set by the hook)")
	flags.StringVar(&options.Log, wrapper.DetachedFlag, "", "")
	_ = flags.MarkHidden(wrapper.DetachedFlag) // defined above
	return cmd
}

func positiveDuration(text string) (time.Duration, error) {
	d, err := config.ParseDuration(text)
	if err == nil && d < time.Millisecond {
		return 0, errors.New("it must be longer than zero")
	}
	return d, err
}
