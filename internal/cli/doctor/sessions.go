package doctor

import "github.com/tollrun/tollrun/internal/protocol"

// sessions says what can escape a session's limits in this setting.
func (d *doctor) sessions(daemon protocol.Agent) Check {
	const name = "sessions"
	const unmarked = "a process that leaves its parent and clears its environment can escape"
	const handedOff = "work that is handed to another service, such as Docker or systemd"
	switch cgroups := daemon.Containment != "process-group"; {
	case !d.daemonConfig().Sessions.Enabled:
		return warn(name, "they are off, so no check waits in the hook, and commands have no limits",
			"Remove enabled = false under [sessions] in "+d.configOf()+".")
	case cgroups && daemon.Tracer == "ebpf":
		return ok(name, "the tracer finds every process and cgroups limit it; only "+handedOff+", can escape")
	case cgroups:
		return warn(name, "cgroups limit each call, but with no eBPF tracer "+unmarked+" if it does so as the call starts; so can "+handedOff, empower(daemon))
	}
	return warn(name, "with no cgroup, limits are enforced by sampling, which a fast burst can outrun; "+unmarked+", and so can "+handedOff, empower(daemon))
}
