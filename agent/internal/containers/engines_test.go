//go:build guest && linux

package containers

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/engines"
)

// wantServer checks a container that runs `hold 32`.
func wantServer(t *testing.T, c *Container, port int) {
	t.Helper()
	if run := c.Run(); !slices.Equal(run.Ports, []int{port}) || run.Cgroup == "" || !run.Main.Alive() {
		t.Errorf("run = %+v", run)
	}
	testutil.Eventually(t, "its memory", func() bool { return c.Usage().Memory >= 32<<20 })
	if usage := c.Usage(); usage.Memory > 40<<20 || usage.CPU == 0 {
		t.Errorf("usage = %+v", usage)
	}
}

func wantStates(t *testing.T, cli, want string) {
	t.Helper()
	if lines := engines.States(t, cli); strings.Join(lines, ", ") != want {
		t.Errorf("containers: %q, want %s", lines, want)
	}
}

func TestDocker(t *testing.T) {
	stopDocker := engines.StartDocker(t, engines.WithoutKubernetes)
	engines.Run(t, "docker import "+engines.Busybox(t)+" local")
	r := newRig(t, engines.DockerSocket).follow()

	engines.Run(t, "docker run -d --name mine local hold 1")
	engines.Run(t, "SESSION=a docker run -d --name db --restart always -p 8001:80 local hold 32")
	db := r.await("db", "a")
	wantServer(t, db, 8001)

	// Its engine's restart is the same run.
	crashed := db.Run().Main
	testutil.Must(t, crashed.Signal(9))
	testutil.Eventually(t, "the restart", func() bool { return db.Run().Main != crashed })
	testutil.Must(t, db.Stop(5*time.Second))
	awaitDone(t, db)

	engines.Run(t, "SESSION=b docker start db")
	db = r.await("db", "b")
	engines.Run(t, "docker restart -t 0 db; SESSION=a docker restart -t 0 mine")
	awaitDone(t, db)

	dir := t.TempDir()
	testutil.Must(t, os.WriteFile(dir+"/compose.yaml", []byte(`name: shop
services:
  web: {image: local, command: hold 32, ports: ["8002:80"]}
  cache: {image: local, command: hold 1}
`), 0o644))
	engines.Run(t, "cd "+dir+"; SESSION=a docker compose up -d")
	web, cache := r.await("shop-web-1", "a"), r.await("shop-cache-1", "a")
	wantServer(t, web, 8002)
	if cache.InUse() {
		t.Error("the stack is in use with no client")
	}
	conn, err := net.Dial("tcp", "127.0.0.1:8002")
	testutil.Must(t, err)
	defer conn.Close()
	if !cache.InUse() {
		t.Error("a client of the stack does not keep its cache")
	}
	testutil.Must(t, cache.Stop(0))
	r.restart()
	web = r.Track(web.Run())
	r.follow()
	engines.Run(t, "SESSION=b docker compose -f "+dir+"/compose.yaml up -d")
	r.await("shop-cache-1", "b")

	engines.Run(t, `SESSION=b TESTCONTAINERS_RYUK_DISABLED=true node -e '
const {GenericContainer} = require("testcontainers")
new GenericContainer("local").withName("tested").withCommand(["hold", "1"]).start().then(() => process.exit())'`)
	testutil.Must(t, r.await("tested", "b").Stop(0))

	r.wantNoOther()
	wantStates(t, "docker", "db Up, mine Up, shop-cache-1 Up, shop-web-1 Up, tested Exited")
	if isDone(web) {
		t.Error("the next daemon lost a container")
	}
	stopDocker()
	awaitDone(t, web)
}

func TestPodman(t *testing.T) {
	podman := engines.StartPodman(t)
	engines.Run(t, podman+" import "+engines.Busybox(t)+" local")
	r := newRig(t, engines.PodmanSocket).follow()

	engines.Run(t, podman+" run -d --name mine local hold 1")
	engines.Run(t, "SESSION=a "+podman+" run -d --name db -p 8001:80 local hold 32")
	db := r.await("db", "a")
	wantServer(t, db, 8001)
	testutil.Must(t, db.Stop(5*time.Second))
	awaitDone(t, db)
	engines.Run(t, "SESSION=b "+podman+" start db")
	db = r.await("db", "b")
	engines.Run(t, podman+" stop db")
	awaitDone(t, db)

	engines.Run(t, "SESSION=a "+podman+" --remote run -d --name remote local hold 1")
	r.await("remote", "a")
	r.wantNoOther()
	wantStates(t, podman, "db Exited, mine Up, remote Up")
	engines.Run(t, podman+" rm --force --all")
}
