//go:build linux

package agent

import (
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

// Every daemon that a test starts has such a home and environment, and must leave the developer's engine alone.
func TestATestsDaemonLooksForNoEngine(t *testing.T) {
	const developers = "unix:///developers/docker.sock"
	t.Setenv("DOCKER_HOST", developers)
	t.Setenv("CONTAINER_HOST", developers)
	e := testutil.New(t)
	if seen := e.Bash(`echo "$DOCKER_HOST$CONTAINER_HOST"`).Stdout; seen != "\n" {
		t.Errorf("its environment names %s", seen)
	}
	for _, mode := range []Mode{OnDemand, System} {
		if places := (&daemon{mode: mode, home: e.Home}).enginePlaces(); places.Run != "" {
			t.Errorf("a private %s daemon looks in %s", mode, places.Run)
		}
	}
}
