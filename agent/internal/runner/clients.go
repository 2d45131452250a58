//go:build unix

package runner

import (
	"slices"

	"github.com/tollrun/tollrun/agent/internal/job"
)

// connections are a tree's sockets at its last look.
type connections struct {
	listens bool
	ports   []int // that it listens on
	calls   []int // the ports that it is connected to
	// unixClient is true if someone is connected to its unix socket. The kernel's tables do not say who.
	unixClient bool
}

// findClients says which jobs a build daemon works for. Gradle's clients are also those of the Kotlin daemon that it calls.
func (t *tree) findClients(all []*tree) (clients []string) {
	if t.record.Run.Client != "" {
		return t.containerClient()
	}
	if t.record.Run.Server != job.BuildDaemon {
		return nil
	}
	daemon, _ := serverOf(t.record.Run.Main.Argv(), nil)
	ours := t.sampled.activity.connections
	// Only a name can tell where a connection does not: on a unix socket, and while the daemon starts.
	byName := ours.unixClient || !ours.listens
	for _, other := range all {
		if other.record.Run.Server != "" || other.record.User != t.record.User || other.mainEnded.Load() {
			continue
		}
		between := func(via *tree) bool {
			return via.record.Run.Server == job.BuildDaemon && other.calls(via) && via.calls(t)
		}
		if other.calls(t) || slices.ContainsFunc(all, between) || byName && daemon.hasClientAmong(other.sampled.activity.programs) {
			clients = append(clients, other.id)
		}
	}
	return clients
}

func (t *tree) calls(server *tree) bool {
	return slices.ContainsFunc(server.sampled.activity.ports, func(port int) bool { return slices.Contains(t.sampled.activity.calls, port) })
}
