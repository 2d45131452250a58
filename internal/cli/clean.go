package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func init() { register(cleanCommand) }

func cleanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "End what finished sessions left running",
		Long: `End the orphans now, and wait until they are verified gone. An orphan is a job whose
harness is gone. Left alone, it is ended after sessions.orphan_grace.

A job that detached itself on purpose, or that "tollrun job keep" named, is kept. Only --all ends it.
--all also ends the idle build daemons, which start again by themselves. It leaves busy ones, and multiplexers.`,
		Example: "  tollrun clean --dry-run\n  tollrun clean\n  tollrun clean --all",
		Args:    noArgs,
	}
	request := protocol.Request{Op: protocol.OpClean}
	cmd.Flags().BoolVar(&request.All, "all", false, "end the kept orphans and the idle build daemons too")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "list what would be ended, and end nothing")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		daemon, err := client.New()
		if err != nil {
			return err
		}
		reply, err := daemon.Ask(request, 0) // it takes as long as the configured grace
		if err != nil {
			return err
		}
		if *asJSON {
			err = display.JSON(cmd.OutOrStdout(), append([]protocol.Job{}, reply.Jobs...))
		} else {
			err = printCleaned(cmd.OutOrStdout(), reply.Jobs, request.DryRun)
		}
		if left := stillAlive(reply.Jobs); len(left) > 0 && !request.DryRun {
			err = errors.Join(err, fmt.Errorf("%s could not be ended; `tollrun job show %s` says why", display.Count(len(left), "job"), left[0].ID))
		}
		return err
	}
	return cmd
}

func stillAlive(jobs []protocol.Job) []protocol.Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(job protocol.Job) bool { return job.State == protocol.Completed })
}

func printCleaned(w io.Writer, ended []protocol.Job, dryRun bool) error {
	if len(ended) == 0 {
		fmt.Fprintln(w, "No orphans to end.")
	}
	for _, group := range []struct {
		noun   string
		shared bool
	}{{"orphan", false}, {"idle build daemon", true}} {
		jobs := slices.DeleteFunc(slices.Clone(ended), func(job protocol.Job) bool { return (job.Kind == protocol.Shared) != group.shared })
		switch {
		case len(jobs) == 0:
			continue
		case dryRun:
			fmt.Fprintf(w, "This would end %s:\n", display.Count(len(jobs), group.noun))
		default:
			fmt.Fprintf(w, "Ended %s:\n", display.Count(len(jobs)-len(stillAlive(jobs)), group.noun))
		}
		if err := printJobs(w, jobs); err != nil {
			return err
		}
	}
	kept, err := liveJobsWhere(func(job protocol.Job) bool {
		return job.Orphan && job.Kept && !slices.ContainsFunc(ended, func(o protocol.Job) bool { return o.ID == job.ID })
	})
	if len(kept) > 0 {
		fmt.Fprintf(w, "That leaves %s, which `tollrun clean --all` would end.\n", display.Count(len(kept), "kept job"))
	}
	return err
}
