package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func init() { register(reportCommand) }

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Sum up what waited and why, what was heavy, and what was stopped or denied",
		Long: `Sum up your jobs: how long they waited and why, the heaviest commands, and what was
stopped, paused, cleaned up and denied. A small call that never waited leaves no record, and is not counted.

The chart takes each job to be at its peak for all of its run, so it is an upper bound on the pool's use.`,
		Example: "  tollrun report\n  tollrun report --since 2h --json",
		Args:    noArgs,
	}
	since := cmd.Flags().String("since", "7d", "how far back to look, as a `duration`")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		age, err := positiveDuration(*since)
		if err != nil {
			return usage(fmt.Errorf("--since: %w", err))
		}
		reply, err := askDaemon(protocol.Request{Op: protocol.OpReport, Since: time.Now().Add(-age)})
		if err != nil {
			return err
		}
		printNotices(cmd, reply.Notices)
		if *asJSON {
			return display.JSON(cmd.OutOrStdout(), reply.Report)
		}
		return printReport(cmd.OutOrStdout(), reply.Report)
	}
	return cmd
}

func printReport(w io.Writer, r *protocol.Report) error {
	var f facts
	f.add("since", r.Since.Local().Format(dateAndMinute))
	f.add("jobs", fmt.Sprintf("%d, which ran for %s in all", r.Jobs, secondsText(r.RanSeconds)))
	f.add("waited", fmt.Sprintf("%d, for %s in all", r.Waited, secondsText(r.WaitedSeconds)))
	if r.GaveUp > 0 {
		f.add("gave up", fmt.Sprintf("%d, which never ran", r.GaveUp))
	}
	f.add("paused", strconv.Itoa(r.Paused))
	f.add("stopped", strconv.Itoa(r.Stopped)+breakdown(r.StoppedBy, stopWords))
	f.add("cleaned up", display.Count(r.Cleaned, "orphan"))
	f.add("denied", strconv.Itoa(r.Denials)+breakdown(r.DenialsByRule, func(rule string) string { return rule }))

	causes := [][]string{{"WAITED", "JOBS", "CAUSE"}}
	for _, wait := range r.Waits {
		causes = append(causes, []string{secondsText(wait.Seconds), strconv.Itoa(wait.Jobs), wait.Cause})
	}
	waits := [][]string{{"WAITED", "ID", "CREATED", "OWNER", "LABEL", "CAUSE"}}
	for _, job := range r.LongestWaits {
		waits = append(waits, []string{jobWaited(job), job.ID, jobCreated(job), shortOwner(job), display.Cut(job.Label, 40), job.WaitReason})
	}
	commands := [][]string{{"PEAK", "RUNS", "MEAN", "TOTAL", "WAITED", "STOPPED", "COMMAND"}}
	for _, c := range r.Commands {
		commands = append(commands, []string{sizeOrDash(c.PeakMemory), strconv.Itoa(c.Runs), secondsText(c.RanSeconds / float64(max(c.Runs, 1))),
			secondsText(c.RanSeconds), secondsText(c.WaitedSeconds), strconv.Itoa(c.Stopped), display.Cut(c.Command, 60)})
	}
	stops := [][]string{{"ID", "CREATED", "OUTCOME", "PEAK", "OWNER", "LABEL"}}
	for _, job := range r.LatestStops {
		stops = append(stops, []string{job.ID, jobCreated(job), string(job.Outcome), sizeOrDash(job.PeakMemory), shortOwner(job), display.Cut(job.Label, 40)})
	}
	return errors.Join(
		display.Table(w, f),
		printSection(w, "Why jobs waited", causes),
		printSection(w, "Longest waits", waits),
		printSection(w, "Heaviest commands", commands),
		printSection(w, "Latest stops; `tollrun job show ID` says why", stops),
		printChart(w, r.Pool, r.Until),
	)
}

// printSection prints nothing for a table that has only its header.
func printSection(w io.Writer, title string, rows [][]string) error {
	if len(rows) < 2 {
		return nil
	}
	fmt.Fprintf(w, "\n%s\n", title)
	return display.Table(w, rows)
}

func secondsText(s float64) string { return display.Duration(seconds(s)) }

func stopWords(outcome protocol.Outcome) string {
	switch outcome {
	case protocol.OOM:
		return "for memory"
	case protocol.Deadline:
		return "at a deadline"
	case protocol.Budget:
		return "at a process, disk or git limit"
	}
	return string(outcome)
}

// breakdown spells counts, largest first, as in ": 3 for memory, 1 cancelled".
func breakdown[Key ~string](counts map[Key]int, words func(Key) string) string {
	var parts []string
	byCount := func(a, b Key) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) }
	for _, key := range slices.SortedFunc(maps.Keys(counts), byCount) {
		parts = append(parts, strconv.Itoa(counts[key])+" "+words(key))
	}
	if len(parts) == 0 {
		return ""
	}
	return ": " + strings.Join(parts, ", ")
}
