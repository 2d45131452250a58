package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

// daemonCheck is the name under which scripts know the check of the daemon.
const daemonCheck = "agent"

// answerWithin is less than client.Patience, which would stretch to minutes for a daemon that is stuck.
const answerWithin = 15 * time.Second

// reach asks the daemon about itself, and returns the check that fails if it does not answer.
func (d *doctor) reach() (failure *Check) {
	pid, stopped := d.listener()
	revive := fmt.Sprintf("kill -CONT %d. If it still does not answer: kill -KILL %[1]d. The next daemon takes its jobs over.", pid)
	switch {
	case stopped != nil && stopped.Frozen:
		return new(fail(daemonCheck, fmt.Sprintf("the daemon, pid %d, is frozen and does not answer, so nothing is queued or limited", pid),
			fmt.Sprintf("Thaw the cgroup that /proc/%d/cgroup names.", pid)))
	case stopped != nil:
		return new(fail(daemonCheck, fmt.Sprintf("the daemon, pid %d, is stopped and does not answer, so nothing is queued or limited", pid), revive))
	}
	reply, err := d.client.Ask(protocol.Request{Op: protocol.OpAgent}, answerWithin)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && pid > 0:
		return new(fail(daemonCheck, fmt.Sprintf("the daemon, pid %d, did not answer within %s: it is very slow, or stuck", pid, answerWithin), revive))
	case err != nil:
		return new(fail(daemonCheck, "commands run unmanaged: "+err.Error(),
			"Run tollrun doctor outside any sandbox, with tollrund installed beside "+d.site.Bin+". Its log is "+d.site.Short(d.site.AgentLog())+"."))
	}
	d.daemon = *reply.Agent
	return nil
}

// listener asks the kernel who holds the daemon's socket, which works even if that process does not.
func (d *doctor) listener() (pid int, stopped *client.StoppedError) {
	conn, err := d.client.Dial()
	if err != nil {
		return 0, nil
	}
	defer conn.Close()
	return client.PID(conn), client.Stopped(conn)
}

func (d *doctor) daemonChecks() []Check {
	checks, daemon := d.systemDaemon(), d.daemon
	if d.unreached != nil {
		return append(checks, *d.unreached)
	}
	detail := fmt.Sprintf("%s, pid %d, version %s", daemon.Mode, daemon.PID, daemon.Version)
	if daemon.Version == version.Release {
		checks = append(checks, ok(daemonCheck, detail))
	} else {
		checks = append(checks, warn(daemonCheck, detail+", but this tollrun is "+version.Release, restart(daemon)))
	}
	for _, problem := range daemon.Problems {
		checks = append(checks, warn(daemonCheck, problem, "Correct that. "+restart(daemon)))
	}
	return append(checks, d.cgroup(daemon), d.memory(daemon), pool(daemon), tracer(daemon), d.sessions(daemon))
}

// systemDaemon explains why a client falls back to a daemon of its own.
func (d *doctor) systemDaemon() []Check {
	const name, alone = "system daemon", ", so your jobs have a queue of their own"
	if d.site.SystemSocket == "" {
		return nil
	}
	conn, err := client.DialSocket(d.site.SystemSocket)
	switch {
	case err == nil:
		conn.Close()
		return nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.EPERM):
		return nil
	case errors.Is(err, fs.ErrPermission):
		return []Check{warn(name, "this login is not in the group tollrun"+alone, `sudo usermod -aG tollrun "$USER", then log in again.`)}
	}
	return []Check{warn(name, "it is not running"+alone, "sudo systemctl restart tollrund")}
}

func restart(daemon protocol.Agent) string {
	switch daemon.Mode {
	case "system":
		return "Restart the daemon; running jobs go on: sudo systemctl restart tollrund"
	case "sidecar":
		return "Restart the sidecar's container; running jobs go on."
	}
	return "Stop the daemon once it has no jobs; the next command starts a new one: tollrun daemon stop"
}

// empower says how to get a daemon that may use cgroups and eBPF.
func empower(daemon protocol.Agent) string {
	switch daemon.Mode {
	case "system":
		return "Run tollrund --system as root, on a kernel with the memory controller and BTF. The unit that is installed with it has the settings."
	case "sidecar":
		return "Give the sidecar the mounts and capabilities that the manifests in deploy/ have."
	}
	return useSystemDaemon(os.DirFS("/"), os.Geteuid() == 0)
}

func (d *doctor) cgroup(daemon protocol.Agent) Check {
	const name = "cgroup"
	job, err := d.try("--", "sh", "-c", "exit 0")
	switch {
	case err != nil:
		return fail(name, "a trial job did not run: "+err.Error(), "Run tollrun doctor outside any job, and read "+d.logOf(daemon)+".")
	case job.Containment == "process-group":
		return warn(name, "jobs run in process groups, which a process can leave: "+reason(daemon.ContainmentMissing, job), empower(daemon))
	}
	return ok(name, "a trial job ran in a cgroup of its own ("+job.Containment+")")
}

func (d *doctor) memory(daemon protocol.Agent) Check {
	const name = "memory"
	// dd fills one buffer of the block size, so that is all it can take if the limit does not hold.
	// It then blocks on the pipe, which gives a daemon that samples the time to see it.
	job, err := d.try("--memory", "32MiB", "--", "sh", "-c", "dd if=/dev/zero bs=128M count=1 | sleep 5")
	switch {
	case err != nil:
		return fail(name, "a trial job did not run: "+err.Error(), "Run tollrun doctor outside any job, and read "+d.logOf(daemon)+".")
	case job.Outcome == protocol.OOM && job.Containment == "process-group":
		return warn(name, "a trial job was ended past its limit of 32MiB, but only by sampling", empower(daemon))
	case job.Outcome == protocol.OOM:
		return ok(name, "a trial job was ended at its limit of 32MiB")
	case !job.MemoryEnforced:
		return warn(name, "limits are not enforced: "+reason(daemon.ContainmentMissing, job), empower(daemon))
	}
	return warn(name, fmt.Sprintf("a trial job that took 128MiB under a limit of 32MiB ended as %q", job.Outcome),
		"If the machine has swap, boot with swapaccount=1. For more: tollrun job show "+job.ID)
}

func pool(daemon protocol.Agent) Check {
	const name = "pool"
	size := display.Size(daemon.Pool) + " for all jobs together"
	switch daemon.PoolEnforcer {
	case "kernel":
		return ok(name, size+", enforced by the kernel")
	case "agent", "daemon":
		return ok(name, size+", enforced by the daemon, which ends the job that overfills it")
	}
	return warn(name, size+", by which jobs are admitted, but nothing enforces it", empower(daemon))
}

// tracer reports what came of the daemon's own attempt to load each one.
func tracer(daemon protocol.Agent) Check {
	const name = "tracer"
	switch daemon.Tracer {
	case "ebpf":
		if !daemon.SignalGuard {
			return ok(name, "eBPF is attached, but a script can still signal another session: "+daemon.SignalGuardMissing)
		}
		return ok(name, "eBPF is attached, and refuses signals between sessions")
	case "proc-connector":
		return warn(name, "only the proc connector, so audit cannot prove a denial: "+daemon.TracerMissing, empower(daemon))
	}
	return warn(name, "none, so audit proves nothing and git in scripts is not seen: "+daemon.TracerMissing, empower(daemon))
}

func (d *doctor) logOf(daemon protocol.Agent) string {
	if daemon.Mode == "system" || daemon.Mode == "sidecar" {
		return "the log of tollrund"
	}
	return d.site.Short(d.site.AgentLog())
}

// reason prefers what the daemon knows of itself to what it noted of one job.
func reason(missing string, job protocol.Job) string {
	if missing != "" {
		return missing
	}
	return strings.Join(job.Notes, "; ")
}

// try runs a job to its end through the real wrapper. It is owned, not admitted, so a full queue does not delay it.
func (d *doctor) try(args ...string) (protocol.Job, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	own := []string{"own", "--detach", "--label", protocol.DoctorLabel, "--deadline", patience.String()}
	cmd := exec.CommandContext(ctx, d.site.Bin, append(own, args...)...)
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	id := strings.TrimSpace(string(out))
	if err != nil || id == "" {
		return protocol.Job{}, fmt.Errorf("%s: %s", cmd.ProcessState, bytes.TrimSpace(complaint.Bytes()))
	}
	reply, err := d.client.Ask(protocol.Request{Op: protocol.OpWait, ID: id}, 2*patience)
	if err != nil {
		return protocol.Job{}, err
	}
	return *reply.Job, nil
}
