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

	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/version"
)

func (d *doctor) agent() []Check {
	checks := d.systemAgent()
	reply, err := d.client.Ask(protocol.Request{Op: protocol.OpAgent}, client.Patience)
	if err != nil {
		return append(checks, fail("agent", "commands run unmanaged: "+err.Error(),
			"Run tollrun doctor outside any sandbox, with tollrund installed beside "+d.site.Bin+". Its log is "+d.site.Short(d.site.AgentLog())+"."))
	}
	d.reached = true
	agent := *reply.Agent
	detail := fmt.Sprintf("%s, pid %d, version %s", agent.Mode, agent.PID, agent.Version)
	if agent.Version == version.Release {
		checks = append(checks, ok("agent", detail))
	} else {
		checks = append(checks, warn("agent", detail+", but this tollrun is "+version.Release, restart(agent)))
	}
	for _, problem := range agent.Problems {
		checks = append(checks, warn("agent", problem, "Correct that. "+restart(agent)))
	}
	return append(checks, d.cgroup(agent), d.memory(agent), pool(agent), tracer(agent))
}

// systemAgent explains why a client falls back to a daemon of its own.
func (d *doctor) systemAgent() []Check {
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

func restart(agent protocol.Agent) string {
	switch agent.Mode {
	case "system":
		return "Restart the daemon; running jobs go on: sudo systemctl restart tollrund"
	case "sidecar":
		return "Restart the sidecar's container; running jobs go on."
	}
	return "Stop the daemon once it has no jobs; the next command starts a new one: tollrun daemon stop"
}

// empower says how to get a daemon that may use cgroups and eBPF.
func empower(agent protocol.Agent) string {
	switch agent.Mode {
	case "system":
		return "Run tollrund --system as root, on a kernel with the memory controller and BTF. The unit that is installed with it has the settings."
	case "sidecar":
		return "Give the sidecar the mounts and capabilities that the manifests in deploy/ have."
	}
	return useSystemAgent(os.DirFS("/"), os.Geteuid() == 0)
}

func (d *doctor) cgroup(agent protocol.Agent) Check {
	const name = "cgroup"
	job, err := d.try("--", "sh", "-c", "exit 0")
	switch {
	case err != nil:
		return fail(name, "a trial job did not run: "+err.Error(), "Run tollrun doctor outside any job, and read "+d.logOf(agent)+".")
	case job.Containment == "process-group":
		return warn(name, "jobs run in process groups, which a process can leave: "+reason(agent.ContainmentMissing, job), empower(agent))
	}
	return ok(name, "a trial job ran in a cgroup of its own ("+job.Containment+")")
}

func (d *doctor) memory(agent protocol.Agent) Check {
	const name = "memory"
	if agent.Containment == "process-group" {
		return warn(name, "without a cgroup no job has a memory limit", empower(agent))
	}
	// dd fills one buffer of the block size, so that is all it can take if the limit does not hold.
	job, err := d.try("--memory", "32MiB", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=128M", "count=1")
	switch {
	case err != nil:
		return fail(name, "a trial job did not run: "+err.Error(), "Run tollrun doctor outside any job, and read "+d.logOf(agent)+".")
	case job.Outcome == protocol.OOM:
		return ok(name, "a trial job was ended at its limit of 32MiB")
	case !job.MemoryEnforced:
		return warn(name, "limits are not enforced: "+reason(agent.ContainmentMissing, job), empower(agent))
	}
	return warn(name, fmt.Sprintf("a trial job that took 128MiB under a limit of 32MiB ended as %q", job.Outcome),
		"If the machine has swap, boot with swapaccount=1. For more: tollrun job show "+job.ID)
}

func pool(agent protocol.Agent) Check {
	const name = "pool"
	size := display.Size(agent.Pool) + " for all jobs together"
	switch agent.PoolEnforcer {
	case "kernel":
		return ok(name, size+", enforced by the kernel")
	case "agent":
		return ok(name, size+", enforced by the daemon, which ends the largest job")
	}
	return warn(name, size+", by which jobs are admitted, but nothing enforces it", empower(agent))
}

// tracer reports what came of the daemon's own attempt to load each one.
func tracer(agent protocol.Agent) Check {
	const name = "tracer"
	switch agent.Tracer {
	case "ebpf":
		return ok(name, "eBPF is attached")
	case "proc-connector":
		return warn(name, "only the proc connector, so audit cannot prove a denial: "+agent.TracerMissing, empower(agent))
	}
	return warn(name, "none, so audit proves nothing and git in scripts is not seen: "+agent.TracerMissing, empower(agent))
}

func (d *doctor) logOf(agent protocol.Agent) string {
	if agent.Mode == "system" || agent.Mode == "sidecar" {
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
	own := []string{"own", "--detach", "--label", "tollrun doctor", "--deadline", patience.String()}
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
