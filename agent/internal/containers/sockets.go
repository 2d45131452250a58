//go:build unix

package containers

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Places says where to look for engines.
type Places struct {
	// Named are addresses such as DOCKER_HOST holds. Only unix:// ones count: a remote engine costs this machine nothing.
	Named []string
	// Run is the machine's /run. If it is empty, no usual place is tried.
	Run string
	// Home is the user's. It is empty for a daemon of all users.
	Home string
}

// Sockets lists the engines' sockets that exist, each once.
func (p Places) Sockets() (sockets []string) {
	var paths []string
	for _, address := range p.Named {
		if path, local := strings.CutPrefix(address, "unix://"); local {
			paths = append(paths, path)
		}
	}
	for _, path := range append(paths, p.usual()...) {
		path, err := filepath.EvalSymlinks(path)
		if err == nil && !slices.Contains(sockets, path) {
			sockets = append(sockets, path)
		}
	}
	return sockets
}

func (p Places) usual() (paths []string) {
	if p.Run == "" {
		return nil
	}
	if !p.dockerSleeps() {
		paths = append(paths, p.Run+"/docker.sock")
	}
	runs := []string{p.Run + "/user/" + strconv.Itoa(os.Getuid())}
	if p.Home == "" {
		runs, _ = filepath.Glob(p.Run + "/user/*") // the pattern is well formed
	} else {
		paths = append(paths, p.Home+"/.docker/desktop/docker.sock")
	}
	for _, run := range runs {
		paths = append(paths, run+"/docker.sock", run+"/podman/podman.sock")
	}
	return append(paths, p.Run+"/podman/podman.sock")
}

// dockerSleeps reports whether a connection would have systemd start Docker,
// and with it every container that restarts always.
func (p Places) dockerSleeps() bool {
	active := func(unit string) bool {
		_, err := os.Lstat(p.Run + "/systemd/units/invocation:" + unit)
		return err == nil
	}
	return active("docker.socket") && !active("docker.service")
}
