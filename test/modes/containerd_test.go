//go:build guest && linux

package modes

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

// A node is a containerd of the test's own.
type node struct {
	dir     string
	sockets string // what containers have at /run/tollrun
	sidecar string // the running one's name
}

func startNode(t *testing.T) *node {
	n := &node{dir: openDir(t)}
	n.sockets = n.dir + "/sockets"
	testutil.Must(t, os.Mkdir(n.sockets, 0o755))
	testutil.Must(t, os.Mkdir(n.dir+"/state", 0o700))
	write(t, n.dir+"/containerd.toml", "version = 2\ndisabled_plugins = [\"io.containerd.grpc.v1.cri\", \"io.containerd.internal.v1.opt\"]\n")
	containerd := exec.Command("containerd", "--config", n.dir+"/containerd.toml", "--address", n.dir+"/containerd.sock",
		"--root", n.dir+"/root", "--state", n.dir+"/run")
	testutil.Must(t, containerd.Start())
	t.Cleanup(func() {
		n.removeSidecar(t)
		testutil.Must(t, containerd.Process.Signal(syscall.SIGTERM))
		_ = containerd.Wait()
		if t.Failed() {
			t.Log(read(n.dir + "/sidecar.log"))
		}
	})
	awaitSocket(t, n.dir+"/containerd.sock")
	return n
}

func awaitSocket(t *testing.T, path string) {
	t.Helper()
	testutil.Eventually(t, path, func() bool {
		conn, err := net.Dial("unix", path)
		return err == nil && conn.Close() == nil
	})
}

func (n *node) ctr(args ...string) []string {
	return append([]string{"ctr", "--address", n.dir + "/containerd.sock"}, args...)
}

func (n *node) exec(t *testing.T, container string, argv ...string) string {
	t.Helper()
	return host(t, append(n.ctr("task", "exec", "--exec-id", "exec", container), argv...)...)
}

func (n *node) removeSidecar(t *testing.T) {
	t.Helper()
	if name := n.sidecar; name != "" {
		n.sidecar = ""
		host(t, n.ctr("task", "delete", "--force", name)...)
	}
}

func bind(from, to, mode string) string {
	return fmt.Sprintf("--mount=type=bind,src=%s,dst=%s,options=rbind:%s", from, to, mode)
}

// A manifest is a shipped way to run the sidecar. The tests take its capabilities from the file.
type manifest struct {
	name, file string
	flags      []string
}

var (
	kubernetes = manifest{"daemonset", "kubernetes/daemonset.yaml", []string{"--with-ns=cgroup:"}}
	compose    = manifest{"compose", "compose.yaml", nil}
)

// capabilities are the flags that leave a container only what the manifest adds.
func (m manifest) capabilities(t *testing.T) (flags []string) {
	list := regexp.MustCompile(`add: \[(.*)\]`).FindStringSubmatch(read(deploy + m.file))
	if list == nil {
		t.Fatalf("%s adds no capabilities", m.file)
	}
	added := strings.Split(list[1], ", ")
	for _, name := range added {
		flags = append(flags, "--cap-add=CAP_"+name)
	}
	const defaults = "CHOWN DAC_OVERRIDE FSETID FOWNER MKNOD NET_RAW SETGID SETUID SETFCAP SETPCAP NET_BIND_SERVICE SYS_CHROOT KILL AUDIT_WRITE"
	for name := range strings.FieldsSeq(defaults) {
		if !slices.Contains(added, name) {
			flags = append(flags, "--cap-drop=CAP_"+name)
		}
	}
	return flags
}

// startSidecar runs the two binaries alone in a read-only root, as the image has them.
func (n *node) startSidecar(t *testing.T, m manifest, config string) {
	t.Helper()
	root, bin := n.dir+"/"+m.name, testutil.BinDir(t)
	write(t, root+systemConfig, config)
	n.sidecar = m.name
	host(t, slices.Concat(
		n.ctr("run", "--detach", "--rootfs", "--read-only", "--seccomp", "--log-uri=file://"+n.dir+"/sidecar.log", "--with-ns=pid:/proc/1/ns/pid",
			bind(bin, "/usr/bin", "ro"), bind("/sys/fs/cgroup", "/sys/fs/cgroup", "rw"),
			bind(n.sockets, "/run/tollrun", "rw"), bind(n.dir+"/state", "/var/lib/tollrun", "rw")),
		m.flags, m.capabilities(t), []string{root, m.name, "/usr/bin/tollrund", "--sidecar"})...)
	awaitSocket(t, n.sockets+"/agent.sock")
}

// startWorkspace runs a user's shell in a container of 160 MiB, with namespaces
// of its own and a home that the host does not have at that path. The
// container ends with the shell, and ctr then has the runtime clean up.
func (n *node) startWorkspace(t *testing.T, name string, uid int) *shell {
	t.Helper()
	root, exchange, id := n.dir+"/"+name, openDir(t), strconv.Itoa(uid)
	host(t, "install", "-d", "-o", id, "-m", "700", root+"/home/agent")
	for _, dir := range []string{"bin", "lib", "lib64"} {
		testutil.Must(t, os.Symlink("usr/"+dir, root+"/"+dir))
	}
	s := startShell(t, exchange, n.ctr("run", "--rootfs", "--seccomp", "--with-ns=cgroup:", "--memory-limit", strconv.Itoa(160<<20),
		"--env=HOME=/home/agent", "--env=PATH=/opt:/usr/bin", "--cwd=/home/agent",
		bind("/usr", "/usr", "ro"), bind(testutil.BinDir(t)+"/tollrun", "/opt/tollrun", "ro"),
		bind(n.sockets, "/run/tollrun", "ro"), bind(exchange, exchange, "rw"), "--mount=type=tmpfs,src=tmpfs,dst=/tmp,options=mode=1777",
		root, name, "setpriv", "--reuid", id, "--regid", id, "--clear-groups", "sh")...)
	s.ok(t, "true")
	return s
}
