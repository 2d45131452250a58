//go:build guest && linux

package modes

import (
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// A cluster is one node with a sidecar and two containers.
type cluster struct {
	*node
	first, second *shell
	operator      *shell // root on the node
}

func TestContainerSidecar(t *testing.T) {
	n := startNode(t)
	n.startSidecar(t, kubernetes, config("1GiB"))
	operator := startShell(t, openDir(t), "env", "-i", "PATH="+testutil.BinDir(t), "TOLLRUN_HOME="+n.sockets, "/bin/sh")
	// Both have the same user, so only the container keeps them apart.
	c := cluster{n, n.startWorkspace(t, "first", 1000), n.startWorkspace(t, "second", 1000), operator}
	wantAgent(t, c.first, protocol.Agent{Mode: "sidecar", PoolEnforcer: "agent", Tracer: "ebpf"})
	servesAStranger(t, c.first)
	t.Run("a denial is proven", c.denialIsProven)
	t.Run("a session", func(t *testing.T) { sessionOwnsItsCalls(t, c.first, c.second) })
	t.Run("one queue, and each container's own jobs", c.containersAreKeptApart)
	t.Run("a kill for memory stays in its container", c.oomIsContained)
	t.Run("a new sidecar takes the jobs over", c.sidecarIsReplaced)
	t.Run("pool", func(t *testing.T) { poolKillsOne(t, c.first, c.second) })
	t.Run("a dying container frees its slot", c.containerDies)
	wantNoCgroupLeft(t)
}

func (c cluster) denialIsProven(t *testing.T) {
	denialIsProven(t, c.first, c.second)
	wantWords(t, c.operator.run(t, "tollrun audit --json").Stdout, "default/first")
}

func (c cluster) containersAreKeptApart(t *testing.T) {
	holder := c.first.submit(t, "build", "private-label").running()
	waiter := c.second.submit(t, "build", "patient").waiting()
	wantQueue(t, c.second, "1000", "patient")
	job := c.first.job(t, "private-label")
	if job.Container != "default/first" {
		t.Errorf("job = %+v", job)
	}
	wantOutOfReach(t, c.second, job)

	// The runtime can enter a container whose cgroup is split. Root there is not the daemon's root.
	asRoot := c.exec(t, "second", "sh", "-c", "tollrun jobs; tollrun daemon stop --force 2>&1; rm "+systemSocket+" 2>&1; true")
	wantWords(t, asRoot, "only root", "Read-only")
	if strings.Contains(asRoot, job.ID) {
		t.Errorf("root in another container sees the job: %s", asRoot)
	}
	wantWords(t, c.exec(t, "first", "cat", "/proc/self/cgroup"), "tollrun-init")
	wantWords(t, c.exec(t, c.sidecar, "/usr/bin/tollrun", "jobs"), "private-label", "patient")

	waiter.wantHeldBack()
	holder.finish()
	waiter.finish()
}

func (c cluster) oomIsContained(t *testing.T) {
	bystander := c.second.submit(t, "wide", "bystander", "--memory 64MiB").grow(16).await("full")
	memoryLimitHolds(t, c.first)
	c.first.submit(t, "build", "greedy", "--memory 512MiB").grow(256).wantExit(protocol.ExitOOM, "memory limit of its container default/first")

	// The kubelet sets this, so that the container's limit ends all of it.
	write(t, "/sys/fs/cgroup/default/first/memory.oom.group", "1")
	neighbour := c.first.submit(t, "wide", "neighbour").grow(48).await("full")
	c.first.submit(t, "build", "greedier").grow(256).wantExit(protocol.ExitOOM, "memory limit of its container default/first")
	neighbour.finish()
	bystander.finish()
	c.first.submit(t, "build", "after").finish()
}

// The new one has the privileges of the Compose file, and a smaller pool.
func (c cluster) sidecarIsReplaced(t *testing.T) {
	holder := c.first.submit(t, "build", "survivor", "--memory 24MiB").running()
	c.removeSidecar(t)
	c.startSidecar(t, compose, config("96MiB"))
	wantAgent(t, c.first, protocol.Agent{Mode: "sidecar", PoolEnforcer: "agent", Tracer: "ebpf"})
	waiter := c.second.submit(t, "build", "next").waiting()
	holder.grow(64).wantExit(protocol.ExitOOM, "its memory limit of 24")
	waiter.finish()
}

func (c cluster) containerDies(t *testing.T) {
	c.first.submit(t, "build", "doomed").running()
	c.first.submit(t, "build", "doomed-waiter").waiting()
	waiter := c.second.submit(t, "build", "heir").waiting()
	host(t, c.ctr("task", "kill", "--signal", "SIGKILL", "first")...)
	c.first.ended()
	waiter.finish()

	testutil.Eventually(t, "its jobs to complete", func() bool { return len(report[[]protocol.Job](t, c.operator, "jobs")) == 0 })
	if job := c.operator.job(t, "doomed"); job.State != protocol.Completed || job.Outcome == protocol.Exited {
		t.Errorf("job = %+v", job)
	}
	if left := host(t, "find", "/sys/fs/cgroup", "-path", "*/default/first"); left != "" {
		t.Errorf("the runtime could not remove %s", left)
	}
}
