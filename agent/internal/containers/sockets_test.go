//go:build unix

package containers

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

func TestWhereEnginesAreLookedFor(t *testing.T) {
	run, err := filepath.EvalSymlinks(t.TempDir())
	testutil.Must(t, err)
	touch := func(name string) string {
		path := filepath.Join(run, name)
		testutil.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testutil.Must(t, os.WriteFile(path, nil, 0o644))
		return path
	}
	want := func(places Places, sockets ...string) {
		t.Helper()
		if got := places.Sockets(); !slices.Equal(got, sockets) {
			t.Errorf("%+v: %q, want %q", places, got, sockets)
		}
	}
	docker, own, others := touch("docker.sock"), touch("user/"+strconv.Itoa(os.Getuid())+"/podman/podman.sock"), touch("user/x/docker.sock")
	touch(".docker/desktop/docker.sock")
	testutil.Must(t, os.Symlink(docker, run+"/link"))

	want(Places{Home: run})
	want(Places{Named: []string{"", "tcp://far:2375", "unix://" + run + "/missing", "unix://" + docker}}, docker)
	want(Places{Named: []string{"unix://" + run + "/link"}, Run: run, Home: "/no/home"}, docker, own)
	want(Places{Run: run}, docker, own, others)
	touch("systemd/units/invocation:docker.socket")
	want(Places{Run: run}, own, others)
	touch("systemd/units/invocation:docker.service")
	want(Places{Run: run}, docker, own, others)
}
