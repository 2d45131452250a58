//go:build guest && linux

// Package engines runs real container engines, with images made of local files.
// It refuses to outside the guest: see hack/test-engines.
package engines

import (
	"archive/tar"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/testutil"
)

// DockerSocket is where Docker listens.
const DockerSocket = "/run/docker.sock"

// Await is [testutil.Eventually] for what takes an emulated engine minutes.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(12 * time.Minute); !holds(); time.Sleep(time.Second) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// Run runs a script that must succeed, and returns its output.
func Run(t testing.TB, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Serve runs a server until stop is called or the test ends. It waits for its socket, if one is named.
func Serve(t testing.TB, socket string, argv ...string) (stop func()) {
	t.Helper()
	if !testutil.InGuest() {
		t.Fatal("engines run only in the guest")
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	testutil.Must(t, err)
	defer log.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdout, cmd.Stderr = log, log
	testutil.Must(t, cmd.Start())
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // its log says why
		close(ended)
	}()
	stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		<-ended
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s:\n%s", argv[0], Run(t, "grep -v level=info "+log.Name()+" | tail -n 20"))
		}
		stop()
	})
	Await(t, socket, func() bool {
		select {
		case <-ended:
			t.Fatalf("%v ended", argv)
		default:
		}
		conn, err := net.Dial("unix", socket)
		return socket == "" || err == nil && conn.Close() == nil
	})
	return stop
}

// ContainerdSocket is where containerd listens.
const ContainerdSocket = "/run/containerd/containerd.sock"

// StartDocker starts Docker, on a containerd with the given config.
func StartDocker(t testing.TB, containerdConfig string) (stop func()) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "containerd.toml")
	testutil.Must(t, os.WriteFile(config, []byte("version = 2\n"+containerdConfig), 0o644))
	Serve(t, ContainerdSocket, "containerd", "--config", config)
	stop = Serve(t, DockerSocket, "dockerd", "--containerd", ContainerdSocket, "--data-root", t.TempDir(), "--iptables=false", "--shutdown-timeout=1")
	Run(t, "touch /etc/resolv.conf; docker version")
	return stop
}

// States lists an engine's containers, each as "NAME Up" or "NAME Exited".
func States(t testing.TB, cli string) []string {
	t.Helper()
	return strings.Split(Run(t, cli+" ps --all --format '{{.Names}} {{.Status}}' | cut -d' ' -f1,2 | sort"), "\n")
}

// WithoutKubernetes is a config of containerd.
const WithoutKubernetes = `disabled_plugins = ["io.containerd.grpc.v1.cri"]`

// Root writes a root file system for `docker import`, and returns its path. It has
// the programs at their own paths, their libraries, and more files by path and content.
func Root(t testing.TB, programs []string, more map[string]string) string {
	t.Helper()
	file, err := os.CreateTemp("/var/tmp", "root")
	testutil.Must(t, err)
	t.Cleanup(func() { os.Remove(file.Name()) })
	testutil.Must(t, file.Chmod(0o644))
	archive := tar.NewWriter(file)
	add := func(path string, size int64, content io.Reader) {
		testutil.Must(t, archive.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: size}))
		_, err := io.Copy(archive, content)
		testutil.Must(t, err)
	}
	for _, dir := range []string{"tmp/", "home/", "etc/", "usr/", "usr/bin/"} {
		mode := int64(0o755)
		if dir == "tmp/" {
			mode = 0o1777
		}
		testutil.Must(t, archive.WriteHeader(&tar.Header{Name: dir, Mode: mode, Typeflag: tar.TypeDir}))
	}
	testutil.Must(t, archive.WriteHeader(&tar.Header{Name: "bin", Linkname: "usr/bin", Typeflag: tar.TypeSymlink}))

	needed := Run(t, fmt.Sprintf("ldd %[1]s || true; echo %[1]s", strings.Join(programs, " "))) // a static program fails it
	added := make(map[string]bool)
	for _, path := range regexp.MustCompile(`/[^\s:]+`).FindAllString(needed, -1) {
		if !added[path] {
			added[path] = true
			content, err := os.ReadFile(path)
			testutil.Must(t, err)
			add(path, int64(len(content)), strings.NewReader(string(content)))
		}
	}
	for path, content := range more {
		add(path, int64(len(content)), strings.NewReader(content))
	}
	testutil.Must(t, archive.Close())
	testutil.Must(t, file.Close())
	return file.Name()
}

// Busybox is a root with /bin/busybox, and with /bin/hold MIB, which holds
// that much memory, listens on port 80, and ends at SIGTERM.
func Busybox(t testing.TB) string {
	t.Helper()
	return Root(t, []string{"/usr/bin/busybox"}, map[string]string{"/usr/bin/hold": `#!/bin/busybox sh
trap exit TERM
busybox httpd -p 80
busybox dd if=/dev/zero bs=${1}M count=1 | busybox sleep 3600 &
wait
`})
}

// PodmanSocket is where the rootless Podman of the user "tester" listens.
const PodmanSocket = "/run/user/1000/podman/podman.sock"

// AsTester runs the rest of a command as that user.
const AsTester = "setpriv --reuid 1000 --regid 1000 --clear-groups env -C / HOME=/home/tester XDG_RUNTIME_DIR=/run/user/1000 " +
	"DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus "

// StartPodman has the user's systemd listen for Podman, and returns the command to run it by.
func StartPodman(t testing.TB) (podman string) {
	t.Helper()
	if !testutil.InGuest() {
		t.Fatal("engines run only in the guest")
	}
	Run(t, `echo tester:100000:65536 | tee /etc/subuid >/etc/subgid; touch /etc/resolv.conf
modprobe tun; chmod 666 /dev/net/tun
`+AsTester+`sh -c 'systemctl --user daemon-reload; systemctl --user start podman.socket'`)
	return AsTester + "podman"
}
