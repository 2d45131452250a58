//go:build guest && linux

package modes

import (
	"os"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/engines"
)

// buildImages has Docker build the Containerfile. The guest can neither pull nor
// compile, so the bases are made of local files, and their go, make and apt-get are stand-ins.
func buildImages(t *testing.T, sidecar, workspace string) {
	const succeed = "#!/bin/sh\n"
	bin := testutil.BinDir(t)
	golang := engines.Root(t, []string{"/usr/bin/sh", "/usr/bin/install", bin + "/tollrun", bin + "/tollrund"}, map[string]string{
		"/usr/bin/go":   succeed,
		"/usr/bin/make": succeed + "test -f cmd/tollrund/main.go && test ! -e .cache && install -D -t bin " + bin + "/tollrun*",
	})
	programs := []string{"/usr/sbin/useradd"}
	for name := range strings.FieldsSeq("sh git cat cut dd head rm seq setsid sleep tail") {
		programs = append(programs, "/usr/bin/"+name)
	}
	debian := engines.Root(t, programs, map[string]string{
		"/usr/bin/apt-get": succeed, "/etc/passwd": "root:x:0:0::/root:/bin/sh\n", "/etc/group": "root:x:0:\n", "/etc/login.defs": "",
	})
	engines.Run(t, "cd ../..; export DOCKER_BUILDKIT=1\n"+
		"docker import "+golang+" golang:1.26; docker import "+debian+" debian:stable-slim\n"+
		"docker build --network none -f deploy/Containerfile -t "+sidecar+" .\n"+
		"docker build --network none -f deploy/Containerfile -t "+workspace+" --target workspace .")
}

// enter starts a shell in a container that was not given a directory to exchange files in.
func enter(t *testing.T, pid string, argv ...string) *shell {
	t.Helper()
	exchange := "/tmp/exchange." + pid
	inside := "/proc/" + pid + "/root" + exchange
	testutil.Must(t, os.Mkdir(inside, 0o777))
	testutil.Must(t, os.Chmod(inside, 0o777))
	testutil.Must(t, os.Symlink(inside, exchange))
	s := startShell(t, exchange, argv...)
	s.ok(t, "true")
	return s
}

// servesTwoWorkspaces is what a shipped deployment must do.
func servesTwoWorkspaces(t *testing.T, first, second *shell, restartSidecar func(*testing.T)) {
	awaitSidecar := func(t *testing.T) {
		engines.Await(t, "the sidecar", func() bool { return first.run(t, "tollrun daemon status").Code == 0 })
	}
	awaitSidecar(t)
	before := wantAgent(t, first, protocol.Agent{Mode: "sidecar", PoolEnforcer: "agent", Tracer: "ebpf"})
	t.Run("repository", func(t *testing.T) { repositoryIsObserved(t, first) })
	t.Run("a denial is proven", func(t *testing.T) { denialIsProven(t, first, second) })
	t.Run("a job dies at its limit", func(t *testing.T) { memoryLimitHolds(t, first) })
	t.Run("one queue, across a restart", func(t *testing.T) {
		holder := first.submit(t, "build", "holder").running()
		waiter := second.submit(t, "build", "waiter").waiting()
		wantQueue(t, second, "1000", "waiter")
		job := first.job(t, "holder")
		if len(job.Container) != 12 {
			t.Errorf("job = %+v", job)
		}
		wantOutOfReach(t, second, job)
		holder.finish()
		waiter.finish()

		holder = first.submit(t, "build", "survivor", "--memory 24MiB").running()
		restartSidecar(t)
		awaitSidecar(t)
		if after := report[protocol.Agent](t, first, "daemon status"); after.PID == before.PID {
			t.Errorf("the sidecar is the same: %+v", after)
		}
		waiter = second.submit(t, "build", "next").waiting()
		holder.grow(64).wantExit(protocol.ExitOOM, "its memory limit of 24")
		waiter.finish()
	})
	t.Run("a runaway dies, and its container lives", func(t *testing.T) { sessionOwnsItsCalls(t, first, second) })
}

// shipped reads a file of deploy, with the sizes of a small guest and a queue of one slot.
func shipped(file string) string {
	return strings.NewReplacer(
		"# capacity = 2", "capacity = 1",
		"memory: 4G\n", "memory: 256M\n", "memory: 4Gi", "memory: 256Mi", "memory: 1Gi", "memory: 128Mi", ":latest", ":test",
	).Replace(read(deploy + file))
}

func TestDockerSidecar(t *testing.T) {
	engines.StartDocker(t, engines.WithoutKubernetes)
	buildImages(t, "tollrun-tollrund", "tollrun-workspace")
	dir := openDir(t)
	write(t, dir+"/config.toml", shipped("config.toml"))
	write(t, dir+"/compose.yaml", shipped("compose.yaml"))
	engines.Run(t, "docker compose -f "+dir+"/compose.yaml up --no-build -d")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(engines.Run(t, "docker logs tollrun-tollrund-1 2>&1"))
		}
	})
	workspace := func(name string) *shell {
		return enter(t, engines.Run(t, "docker inspect -f '{{.State.Pid}}' "+name), "docker", "exec", "-i", name, "sh")
	}
	servesTwoWorkspaces(t, workspace("tollrun-workspace-1"), workspace("tollrun-workspace-2"), func(t *testing.T) {
		engines.Run(t, "docker restart tollrun-tollrund-1")
	})
	wantWords(t, engines.Run(t, "busybox wget -qO- http://127.0.0.1:9477/metrics"), "tollrun_jobs_completed_total")
}
