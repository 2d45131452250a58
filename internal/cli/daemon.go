package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

func init() {
	register(func() *cobra.Command {
		return group("daemon", "Start, inspect or stop the daemon", "  tollrun daemon status\n  tollrun daemon stop",
			daemonReportCommand("start", "Start the daemon, unless one runs. It exits again when idle", askDaemon),
			daemonReportCommand("status", "Describe the running daemon. Exit 1 if there is none", askRunningDaemon),
			daemonStopCommand())
	})
}

func askRunningDaemon(request protocol.Request) (protocol.Reply, error) {
	agent, err := client.New()
	if err != nil {
		return protocol.Reply{}, err
	}
	conn, err := agent.Dial()
	if err != nil {
		return protocol.Reply{}, err
	}
	defer conn.Close()
	// A stopped daemon must run once more to cancel its jobs.
	if stopped := client.Stopped(conn); stopped != nil && (!request.Force || stopped.Frozen || client.Continue(stopped.PID) != nil) {
		return protocol.Reply{}, stopped
	}
	if !request.Force { // cancelling takes as long as the configured grace
		_ = conn.SetDeadline(time.Now().Add(client.PatienceFor(conn)))
	}
	return conn.Call(request)
}

func daemonReportCommand(name, short string, ask func(protocol.Request) (protocol.Reply, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Example: fmt.Sprintf("  tollrun daemon %[1]s\n  tollrun daemon %[1]s --json", name), Args: noArgs}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := ask(protocol.Request{Op: protocol.OpAgent})
		switch {
		case errors.Is(err, client.ErrNoAgent):
			return fmt.Errorf("%w; one starts when a command needs it, or with `tollrun daemon start`", err)
		case err != nil:
			return err
		case *asJSON:
			return display.JSON(cmd.OutOrStdout(), reply.Agent)
		}
		return printDaemon(cmd.OutOrStdout(), reply.Agent)
	}
	return cmd
}

func printDaemon(w io.Writer, agent *protocol.Agent) error {
	var f facts
	f.add("pid", strconv.Itoa(agent.PID))
	f.add("mode", agent.Mode)
	f.add("version", agent.Version)
	if agent.Version != version.Release {
		f.add("", "This tollrun is "+version.Release+". Restart the daemon to run the same.")
	}
	f.add("up", display.Duration(time.Since(agent.Started)))
	f.add("containment", agent.Containment)
	f.add("", agent.ContainmentMissing)
	f.add("tracer", agent.Tracer)
	f.add("", agent.TracerMissing)
	enforcer := "daemon" // the released JSON calls it "agent"
	if agent.PoolEnforcer == "kernel" {
		enforcer = "kernel"
	}
	f.add("pool", display.Size(agent.Pool)+", enforced by the "+enforcer)
	f.add("live jobs", strconv.Itoa(agent.LiveJobs))
	f.add("socket", agent.Socket)
	f.add("config", agent.Config)
	f.addAll("engines", agent.Engines)
	f.addAll("problems", agent.Problems)
	return display.Table(w, f)
}

func daemonStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "stop",
		Short:   "Stop the daemon, unless it has live checks or wrapped commands",
		Long:    "Stop the daemon, unless it has live checks or wrapped commands.\nA session's other calls and its helpers do not prevent that, and run on.",
		Example: "  tollrun daemon stop\n  tollrun daemon stop --force",
		Args:    noArgs,
	}
	force := cmd.Flags().Bool("force", false, "cancel the live jobs first, and wake a daemon that a signal has stopped")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reply, err := askRunningDaemon(protocol.Request{Op: protocol.OpStop, Force: *force})
		switch {
		case errors.Is(err, client.ErrNoAgent), client.Dropped(err):
			fmt.Fprintln(cmd.OutOrStdout(), "No daemon is running.")
			return nil
		case len(reply.Jobs) > 0:
			return errors.Join(printJobs(os.Stderr, reply.Jobs), err)
		case err != nil:
			return err
		}
		client.AwaitExit(reply.Agent.State)
		fmt.Fprintln(cmd.OutOrStdout(), "The daemon has stopped.")
		return nil
	}
	return cmd
}
