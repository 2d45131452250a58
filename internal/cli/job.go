package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/joblog"
	"github.com/tollrun/tollrun/internal/protocol"
)

func init() {
	register(func() *cobra.Command {
		return group("job", "Show, wait for, cancel, keep, extend or reap a job, or read its log", `  tollrun job show k3f
  tollrun job wait k3f`,
			jobCommand(protocol.OpShow, "Show a job's transitions, processes and use of memory and CPU"),
			jobCommand(protocol.OpWait, "Wait until a job is completed, and exit with its status"),
			cancelCommand(),
			keepCommand(),
			extendCommand(),
			jobCommand(protocol.OpReap, "Verify that a job's tree is gone, and report what it left"),
			logsCommand())
	})
}

// askAboutJob outlasts the daemon: one that dies is replaced, and asked again.
func askAboutJob(op protocol.Op, id string) (protocol.Job, error) {
	agent, err := client.New()
	if err != nil {
		return protocol.Job{}, err
	}
	var limit time.Duration
	if op == protocol.OpShow {
		limit = client.Patience
	}
	// Only this daemon's successor knows the job, also if a system daemon takes long to restart.
	conn, agent, err := agent.Pin(client.Patience)
	if err != nil {
		return protocol.Job{}, err
	}
	defer conn.Close() // open until then, so that an idle daemon does not leave in between
	for {
		asked := time.Now()
		reply, err := agent.Ask(protocol.Request{Op: op, ID: id}, limit)
		if err == nil {
			return *reply.Job, nil
		}
		if !client.Dropped(err) || time.Since(asked) < 100*time.Millisecond {
			return protocol.Job{}, err
		}
	}
}

func jobCommand(op protocol.Op, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               string(op) + " ID",
		Short:             short,
		Long:              short + ".\nA unique prefix of the id is enough.",
		Example:           fmt.Sprintf("  tollrun job %[1]s k3f\n  tollrun job %[1]s k3fa7qzd --json", op),
		Args:              oneArg("one job id"),
		ValidArgsFunction: completeJobIDs,
	}
	if op == protocol.OpWait {
		cmd.Long += "\nThe status is 1 where tollrun does not know the job's own, as for a shell call that a harness ran."
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := askAboutJob(op, args[0])
		switch out := cmd.OutOrStdout(); {
		case op == protocol.OpWait && namesNoJob(err):
			return usage(err) // 1 would read as the job's own failure
		case err != nil:
			return err
		case *asJSON:
			err = display.JSON(out, job)
		case op == protocol.OpShow:
			err = printJob(out, job)
		case op != protocol.OpWait:
			err = printEnd(out, job)
		case job.Explanation != "":
			fmt.Fprintln(os.Stderr, display.Text("tollrun: job "+job.ID+" "+job.Explanation))
		}
		switch {
		case err != nil || op != protocol.OpWait:
			return err
		case job.ExitCode == nil:
			return exitStatus(protocol.ExitLost)
		}
		return exitStatus(*job.ExitCode)
	}
	return cmd
}

func namesNoJob(err error) bool {
	refusal, ok := errors.AsType[*protocol.Error](err)
	return ok && (refusal.Code == protocol.CodeNotFound || refusal.Code == protocol.CodeBadRequest)
}

// completeJobIDs starts no daemon for the sake of a Tab key.
func completeJobIDs(cmd *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	agent, err := client.New()
	if err != nil || cmd.ValidateArgs(append(args, "another")) != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	if conn, err := agent.Dial(); err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(time.Second))
		reply, _ := conn.Call(protocol.Request{Op: protocol.OpJobs, All: true, Limit: 10})
		for _, job := range reply.Jobs {
			ids = append(ids, cobra.CompletionWithDesc(job.ID, display.Text(string(job.State)+": "+job.Label)))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print a detached job's output",
		Long: fmt.Sprintf("Print a detached job's stdout and stderr. A log keeps at least its last %s,\nand the newest %d logs are kept.",
			display.Size(joblog.MaxFile), joblog.MaxLogs),
		Example:           "  tollrun job logs k3f\n  tollrun job logs -f k3f",
		Args:              oneArg("one job id"),
		ValidArgsFunction: completeJobIDs,
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing until the job is completed")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := askAboutJob(protocol.OpShow, args[0])
		if err != nil {
			return err
		}
		if job.Log == "" || job.Log == os.DevNull {
			return fmt.Errorf("job %s has no log: only a job started with --detach has one, and any other writes to its caller", job.ID)
		}
		ended, settle := make(chan struct{}), 2*time.Second
		if live := job.State != protocol.Completed; live && *follow {
			go func() {
				_, _ = askAboutJob(protocol.OpWait, job.ID) // either way there is no more to wait for
				close(ended)
			}()
		} else if close(ended); live {
			settle = -1
		}
		err = joblog.Print(cmd.OutOrStdout(), job.Log, job.UID, ended, settle)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the log of job %s is not at %s: only the newest %d are kept, and a container's stay inside it", job.ID, job.Log, joblog.MaxLogs)
		}
		return err
	}
	return cmd
}
