package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
)

func init() { register(sessionsCommand) }

func sessionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sessions",
		Short: "List your coding agents, with their memory and their jobs",
		Long: `List your sessions. A session is one harness process and all that it started.
It stays listed after the harness is gone, for as long as one of its jobs lives.

MEMORY is that of the jobs and the harness together. HARNESS is the harness's own part.`,
		Example: "  tollrun sessions\n  tollrun sessions --json",
		Args:    noArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := askDaemon(protocol.Request{Op: protocol.OpSessions})
		switch out := cmd.OutOrStdout(); {
		case err != nil:
			return err
		case *asJSON:
			return display.JSON(out, append([]protocol.Session{}, reply.Sessions...))
		case len(reply.Sessions) == 0:
			fmt.Fprintln(out, "No sessions. One begins when a harness that `tollrun init` has set up starts, or with `tollrun session`.")
			return nil
		default:
			return printSessions(out, reply.Sessions)
		}
	}
	return cmd
}

func sessionRows(sessions []protocol.Session) [][]string {
	rows := [][]string{{"SESSION", "OWNER", "PID", "STATE", "MEMORY", "HARNESS", "JOBS"}}
	for _, s := range sessions {
		rows = append(rows, []string{s.ID, s.OwnerName(), strconv.Itoa(s.PID), sessionState(s), sizeOrDash(s.Memory), sizeOrDash(s.HarnessMemory), someIDs(s.Jobs)})
	}
	return rows
}

func printSessions(w io.Writer, sessions []protocol.Session) error {
	err := display.Table(w, sessionRows(sessions))
	if slices.ContainsFunc(sessions, func(s protocol.Session) bool { return !s.Alive }) {
		fmt.Fprintln(w, "\nThe jobs of a harness that is gone are orphans. `tollrun clean` ends them now, and `tollrun job keep ID` spares one.")
	}
	return err
}

func sessionState(s protocol.Session) string {
	if s.Alive {
		return "up " + display.Duration(time.Since(s.Started).Truncate(time.Second))
	}
	return "gone " + display.Duration(time.Since(s.Ended).Truncate(time.Second))
}

func someIDs(ids []string) string {
	const shown = 3
	switch {
	case len(ids) == 0:
		return "-"
	case len(ids) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(ids[:shown-1], " "), len(ids)-shown+1)
	}
	return strings.Join(ids, " ")
}
