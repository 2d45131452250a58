package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/protocol"
)

func init() { register(jobsCommand) }

func askDaemon(request protocol.Request) (protocol.Reply, error) {
	daemon, err := client.New()
	if err != nil {
		return protocol.Reply{}, err
	}
	return daemon.Ask(request, client.Patience)
}

func jobsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "jobs",
		Short: "List your jobs that are not completed",
		Long: `List your jobs that are not completed, oldest first.

WAITED is the time that a job spent in the queue or paused. FOR is how long it has run,
or waited if it has not run. A yielded job runs on with nobody waiting for it: it was
started in the background, or its command returned and left processes. An orphan's harness is gone.`,
		Example: `  tollrun jobs
  tollrun jobs --since 2h
  tollrun jobs --all --limit 20 --json`,
		Args: noArgs,
	}
	request := protocol.Request{Op: protocol.OpJobs}
	flags := cmd.Flags()
	flags.BoolVar(&request.All, "all", false, "also list completed jobs")
	flags.IntVar(&request.Limit, "limit", 1000, "with --all or --since, the `number` of completed jobs, newest kept; 0 is all that are stored")
	flags.Func("since", "also list the completed jobs that were created within this `duration`", func(text string) error {
		age, err := config.ParseDuration(text)
		request.Since = time.Now().Add(-age)
		return err
	})
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if request.Limit < 0 {
			return usage(errors.New("--limit must not be negative"))
		}
		if flags.Changed("since") {
			request.All = true
			if !flags.Changed("limit") {
				request.Limit = 0
			}
		}
		var list jobList = newJobTable()
		if *asJSON {
			list = &jobArray{}
		}
		defer list.Close()
		count, err := fetchJobs(request, list)
		switch out := cmd.OutOrStdout(); {
		case err != nil:
			return err
		case count > 0 || *asJSON:
			return list.print(out)
		case request.All:
			fmt.Fprintln(out, "No jobs.")
		default:
			fmt.Fprintln(out, "No live jobs. `tollrun jobs --all` also lists completed ones.")
		}
		return nil
	}
	return cmd
}

// fullSpeedJobs is how much of a listing is read without a rest.
const fullSpeedJobs = 2000

func fetchJobs(request protocol.Request, list jobList) (count int, err error) {
	daemon, err := client.New()
	if err != nil {
		return 0, err
	}
	rested := time.Now()
	err = daemon.Stream(request, func(page protocol.Reply) error {
		if err := list.add(page.Jobs); err != nil {
			return err
		}
		// Resting for as long as a page took holds the daemon back too, and leaves the CPU to admissions.
		count += len(page.Jobs)
		if count > fullSpeedJobs && page.More {
			time.Sleep(min(time.Since(rested), time.Second))
		}
		rested = time.Now()
		return nil
	})
	return count, err
}

func printJobs(w io.Writer, jobs []protocol.Job) error {
	table := newJobTable()
	defer table.Close()
	if err := table.add(jobs); err != nil {
		return err
	}
	return table.print(w)
}
