package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func init() { register(statusCommand) }

// overview is what `status` reports. Sessions and jobs are largest first.
type overview struct {
	protocol.Status
	Sessions []protocol.Session `json:"sessions"`
	Jobs     []protocol.Job     `json:"jobs"`    // the live ones that wait in no queue
	Waiters  []protocol.Job     `json:"waiters"` // of all queues, each in its order
}

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show who is using the machine: sessions, jobs and waiters, on one screen",
		Long: `Show where the machine's memory is, the largest sessions and jobs, and who waits and why.
The lists are cut to fit one screen. --json has all of them.

--line prints one short line for a status bar, and nothing if no daemon runs.`,
		Example: "  tollrun status\n  tollrun status --json\n  tollrun status --line",
		Args:    noArgs,
	}
	asJSON := jsonFlag(cmd)
	asLine := cmd.Flags().Bool("line", false, "print one line for a status bar")
	cmd.MarkFlagsMutuallyExclusive("json", "line")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *asLine {
			printStatusLine(cmd.OutOrStdout())
			return nil
		}
		o, notices, err := fetchOverview()
		if err != nil {
			return err
		}
		printNotices(cmd, notices)
		if *asJSON {
			return display.JSON(cmd.OutOrStdout(), o)
		}
		return printOverview(cmd.OutOrStdout(), o)
	}
	return cmd
}

func fetchOverview() (o overview, notices []string, err error) {
	daemon, err := client.New()
	if err != nil {
		return o, nil, err
	}
	now, err := daemon.Look()
	if err != nil {
		return o, nil, err
	}
	o = overview{Status: now.Status, Sessions: now.Sessions, Jobs: []protocol.Job{}, Waiters: []protocol.Job{}}
	waits := map[string]bool{}
	for _, resource := range o.Resources {
		for _, job := range resource.Waiters {
			o.Waiters, waits[job.ID] = append(o.Waiters, job), true
		}
		for _, job := range resource.Holders {
			if job.Foreign {
				o.Jobs = append(o.Jobs, job)
			}
		}
	}
	for _, job := range now.Jobs {
		if !waits[job.ID] {
			o.Jobs = append(o.Jobs, job)
		}
	}
	slices.SortStableFunc(o.Jobs, func(a, b protocol.Job) int { return cmp.Compare(b.Memory, a.Memory) })
	if problem, fix := daemon.WatcherShortage(); problem != "" {
		now.Notices = append(now.Notices, problem+"; "+fix)
	}
	return o, now.Notices, nil
}

func printOverview(w io.Writer, o overview) error {
	var f facts
	if m := o.Machine; m.Total > 0 {
		f.add("machine", fmt.Sprintf("%s of %s available; harnesses use %s, other programs %s",
			display.Size(m.Available), display.Size(m.Total), display.Size(m.Harnesses), display.Size(m.Other)))
	}
	pool := fmt.Sprintf("jobs use %s of %s", display.Size(o.Pool.Used), display.Size(o.Pool.Size))
	if o.Pool.LeftInTmpfs > 0 {
		pool += fmt.Sprintf(", of which finished jobs left %s in tmpfs, such as /dev/shm", display.Size(o.Pool.LeftInTmpfs))
	}
	f.add("pool", pool)
	if o.Pause != nil {
		f.add("queue", describePause(*o.Pause))
	}
	f.add("long check", describeLongChecks(o.Jobs))
	if err := display.Table(w, f); err != nil {
		return err
	}
	if len(o.Sessions)+len(o.Jobs)+len(o.Waiters) == 0 {
		fmt.Fprintln(w, "\nNo session, and nothing runs or waits.")
	}

	jobs := [][]string{{"JOB", "OWNER", "STATE", "MEMORY", "FOR", "LABEL"}}
	for _, job := range o.Jobs {
		id, owner := idAndOwner(job)
		jobs = append(jobs, []string{id, owner, jobState(job), sizeOrDash(job.Memory), jobAge(job), labelAndWait(job, 40)})
	}
	waiters := [][]string{{"WAITER", "OWNER", "PLACE", "FOR", "LABEL"}}
	for _, job := range o.Waiters {
		id, owner := idAndOwner(job)
		waiters = append(waiters, []string{id, owner, job.Resource + " " + strconv.Itoa(job.Place), jobAge(job), labelAndWait(job, 40)})
	}
	shown := shareLines(statusLines-len(f), len(o.Sessions), len(o.Jobs), len(o.Waiters))
	return errors.Join(
		printAtMost(w, sessionRows(o.Sessions), shown[0], "tollrun sessions"),
		printAtMost(w, jobs, shown[1], "tollrun jobs"),
		printAtMost(w, waiters, shown[2], "tollrun admission status"),
	)
}

// describeLongChecks names the oldest check that has run for over an hour, since it may hang. It is empty if there is none.
func describeLongChecks(jobs []protocol.Job) string {
	long := slices.DeleteFunc(slices.Clone(jobs), func(job protocol.Job) bool {
		return job.Kind != protocol.Admitted || job.Started.IsZero() || time.Since(job.Started) <= time.Hour
	})
	if len(long) == 0 {
		return ""
	}
	oldest := slices.MinFunc(long, func(a, b protocol.Job) int { return a.Started.Compare(b.Started) })
	text := fmt.Sprintf("job %s (%s) has run for %s", oldest.ID, display.Cut(oldest.Label, 40), jobAge(oldest))
	if len(long) > 1 {
		text += fmt.Sprintf(", and %d more for over an hour", len(long)-1)
	}
	return text
}

func idAndOwner(job protocol.Job) (id, owner string) {
	if job.Foreign {
		return "-", "user " + job.User
	}
	return job.ID, shortOwner(job)
}

// statusLines is what a terminal of 24 lines has left for the facts and the lists, after the lists' headers and the prompt.
const statusLines = 17

// shareLines deals lines out in turn to lists of these lengths.
func shareLines(lines int, lengths ...int) []int {
	shares := make([]int, len(lengths))
	for range lines {
		for i, length := range lengths {
			if lines > 0 && shares[i] < length {
				shares[i]++
				lines--
			}
		}
	}
	return shares
}

// printAtMost gives a table that many lines below its header. The last says what was left out, and what lists it.
func printAtMost(w io.Writer, rows [][]string, lines int, lister string) error {
	if lines == 0 {
		return nil
	}
	fmt.Fprintln(w)
	if len(rows)-1 <= lines {
		return display.Table(w, rows)
	}
	err := display.Table(w, rows[:lines])
	fmt.Fprintf(w, "… and %d more: `%s`\n", len(rows)-lines, lister)
	return err
}
