//go:build guest && linux

package containers

import (
	"net/http"
	"os"
	"slices"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/engines"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

func wantLeftAndCleaned(r rig, h *standin.Harness, name string) {
	r.T.Helper()
	r.awaitContainer(name, holds(32))
	h.Exit()
	if job := r.awaitContainer(name, isOrphan); job.Owner != h.Owner() || !slices.Equal(job.Ports, []int{8003}) {
		r.T.Errorf("job = %+v", job)
	}
	r.Run("clean")
	r.T.Log(r.Run("status").Stdout)
	response, err := http.Get("http://127.0.0.1:8003")
	testutil.Must(r.T, err)
	response.Body.Close()
	if result := r.Run("clean", "--all"); result.Code != 0 {
		r.T.Errorf("clean --all: %+v", result)
	}
	r.awaitContainer(name, isCompleted)
}

func TestDockerStackIsItsSessions(t *testing.T) {
	engines.StartDocker(t, engines.WithoutKubernetes)
	engines.Run(t, "docker import "+engines.Busybox(t)+" local")
	r := newRig(t, engines.DockerSocket, "admission.pool = \"400MiB\"\njobs.grace = \"30s\"")
	h := r.session()
	engines.Run(t, "docker run -d --name mine local hold 1")

	const check = "docker run --rm --name tests local hold 150"
	call := h.Start(check)
	r.awaitContainer("tests", holds(150))
	engines.Run(t, "docker stop tests")
	call.Wait()
	wantLearned(r, h, check, 150)

	r.Write("compose.yaml", `{name: shop, services: {web: {image: local, command: hold 32, ports: ["8003:80"]}}}`)
	h.Run("docker compose up -d")
	wantLeftAndCleaned(r, h, "shop-web-1")
	wantStates(t, "docker", "mine Up", "shop-web-1 Exited")
}

// The test runs again as the user, whose own daemon it then starts.
func TestPodmanRootless(t *testing.T) {
	if os.Getuid() == 0 {
		podman := engines.StartPodman(t)
		engines.Run(t, podman+" import "+engines.Busybox(t)+" local; "+podman+" create --name mine local hold 1")
		t.Log(engines.Run(t, engines.AsTester+os.Args[0]+" -test.v -test.run "+t.Name()))
		return
	}
	r := newRig(t, engines.PodmanSocket, `jobs.grace = "30s"`)
	for _, name := range []string{"HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"} {
		r.Vars = append(r.Vars, name+"="+os.Getenv(name))
	}
	h := r.session()
	h.Run("podman start mine")
	h.Run("podman run -d --name db -p 8003:80 local hold 32")
	wantLeftAndCleaned(r, h, "db")
	wantStates(t, "podman", "db Exited", "mine Up")
}

func wantStates(t *testing.T, cli string, want ...string) {
	t.Helper()
	if states := engines.States(t, cli); !slices.Equal(states, want) {
		t.Errorf("containers: %q, want %q", states, want)
	}
}
