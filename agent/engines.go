//go:build unix

package agent

import (
	"os"

	"github.com/tollrun/tollrun/agent/internal/containers"
)

// enginePlaces says where this daemon looks for Docker and Podman. A daemon with
// a home of its own, as a test's has, goes only where it is told to.
func (d *daemon) enginePlaces() containers.Places {
	if !containers.Supported || d.mode == Sidecar {
		return containers.Places{}
	}
	places := containers.Places{Named: []string{os.Getenv("DOCKER_HOST"), os.Getenv("CONTAINER_HOST")}}
	if !d.home.Private() {
		places.Run = "/run"
	}
	if !d.mode.shared() {
		places.Home = os.Getenv("HOME")
	}
	return places
}
