package cli

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func init() {
	register(func() *cobra.Command {
		return group("admission", "Queue heavy commands, and see the queue", `  tollrun admission run --resource build -- npm test
  tollrun admission status`, admissionRunCommand(), admissionStatusCommand())
	})
}

func admissionStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who holds each resource, who waits, and why",
		Example: `  tollrun admission status
  tollrun admission status --resource build --json`,
		Args: noArgs,
	}
	var resource string
	cmd.Flags().Func("resource", "show only the queue with this `name`", func(name string) error {
		resource = name
		return config.CheckResource(name)
	})
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := askDaemon(protocol.Request{Op: protocol.OpStatus, Resource: resource})
		if err != nil {
			return err
		}
		printNotices(cmd, reply.Notices)
		if *asJSON {
			return display.JSON(cmd.OutOrStdout(), reply.Status)
		}
		return printStatus(cmd.OutOrStdout(), reply.Status)
	}
	return cmd
}

func printNotices(cmd *cobra.Command, notices []string) {
	for _, notice := range notices {
		fmt.Fprintln(cmd.ErrOrStderr(), "tollrun:", display.Text(notice))
	}
}

func printStatus(w io.Writer, status *protocol.Status) error {
	fmt.Fprintf(w, "pool: %s of %s in use\n", display.Size(status.Pool.Used), display.Size(status.Pool.Size))
	if status.Pause != nil {
		fmt.Fprintln(w, display.Text(describePause(*status.Pause)))
	}
	if len(status.Resources) == 0 {
		fmt.Fprintln(w, "Nothing runs or waits.")
	}
	for _, resource := range status.Resources {
		fmt.Fprintf(w, "\n%s: capacity %d, %d running, %d waiting\n",
			display.Text(resource.Name), resource.Capacity, len(resource.Holders), len(resource.Waiters))
		if len(resource.Holders)+len(resource.Waiters) == 0 {
			continue
		}
		rows := [][]string{{"  PLACE", "ID", "STATE", "FOR", "OWNER", "LABEL", "DETAIL"}}
		for _, job := range resource.Holders {
			rows = append(rows, statusRow("slot", job, memoryUse(job)))
		}
		for _, job := range resource.Waiters {
			rows = append(rows, statusRow(strconv.Itoa(job.Place), job, waitDetail(job)))
		}
		if err := display.Table(w, rows); err != nil {
			return err
		}
	}
	return nil
}

func statusRow(place string, job protocol.Job, detail string) []string {
	if job.Foreign {
		return []string{"  " + place, "-", string(job.State), jobAge(job), "user " + job.User, "-", ""}
	}
	return []string{"  " + place, job.ID, jobState(job), jobAge(job), shortOwner(job), display.Cut(job.Label, 48), detail}
}

func memoryUse(job protocol.Job) string {
	switch {
	case job.Started.IsZero():
		return ""
	case job.Paused:
		return fmt.Sprintf("uses %s; %s", display.Size(job.Memory), waitDetail(job))
	case job.Deadline.IsZero():
		return "uses " + display.Size(job.Memory)
	}
	return fmt.Sprintf("uses %s, %s to its deadline", display.Size(job.Memory), display.Duration(max(time.Until(job.Deadline), 0)))
}
