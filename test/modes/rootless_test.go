//go:build guest && linux

package modes

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// asUser is a command line that gives what follows it a user's identity and a clean environment.
func asUser(t *testing.T, name, home string) []string {
	return []string{
		"setpriv", "--reuid", name, "--regid", name, "--init-groups",
		"env", "-i", "HOME=" + home, "PATH=" + testutil.BinDir(t) + ":/usr/bin",
	}
}

// scope is a command line that runs what follows it in a new scope with limits of its own.
func scope(unit string, options ...string) []string {
	return append([]string{"systemd-run", "--quiet", "--scope", "--unit", unit, "-p", "MemoryMax=200M", "-p", "TasksMax=300"}, options...)
}

// A terminal of a desktop is inside the user manager.
func TestSystemdRootlessInside(t *testing.T) {
	home := openDir(t)
	argv := slices.Concat(asUser(t, "tester", home), []string{"XDG_RUNTIME_DIR=/run/user/1000"}, scope("terminal", "--user"), []string{"sh"})
	s := startRootless(t, home, argv)
	t.Run("CPU weight", func(t *testing.T) { jobYieldsTheCPU(t, s) })
	rootless(t, s)
}

// An SSH login is in a scope of root's, from which its user can move nothing.
func TestSystemdRootlessOutside(t *testing.T) {
	home := openDir(t)
	argv := slices.Concat(scope("login", "--slice", "user-1000.slice"), asUser(t, "tester", home), []string{"sh"})
	rootless(t, startRootless(t, home, argv))
}

// A user who does not linger has a manager only while a login has a process left in it.
func TestSystemdRootlessJobsOutliveTheLogout(t *testing.T) {
	const manager, stopDelay = "user@1234.service", 10 * time.Second // logind's UserStopDelaySec
	for file, line := range map[string]string{"/etc/passwd": "visitor:x:1234:1234::/:/bin/sh\n", "/etc/group": "visitor:x:1234:\n"} {
		before := read(file)
		write(t, file, before+line)
		t.Cleanup(func() { write(t, file, before) })
	}
	write(t, "/etc/pam.d/runuser", read("/etc/pam.d/systemd-user"))
	home := openDir(t)
	s := startShell(t, home, "runuser", "-u", "visitor", "--", "env", "-i", "HOME="+home, "PATH="+testutil.BinDir(t)+":/usr/bin", "sh")
	pid, err := strconv.Atoi(s.ok(t, "tollrun run -- sh -c 'nohup sleep 900 >/dev/null 2>&1 & echo $!'"))
	testutil.Must(t, err)
	server, err := cgroup.FindProcess(pid)
	testutil.Must(t, err)
	if at := read("/proc/" + strconv.Itoa(pid) + "/cgroup"); !strings.Contains(at, manager) {
		t.Fatalf("the job is in %s", at)
	}
	s.input.Close()
	s.ended()
	time.Sleep(stopDelay * 3 / 2)
	if !server.Alive() {
		t.Fatal("the logout ended the job")
	}

	testutil.Must(t, server.Signal(syscall.SIGKILL))
	host(t, slices.Concat(asUser(t, "visitor", home), []string{"tollrun", "daemon", "stop", "--force"})...)
	testutil.Eventually(t, "the login to end with the daemon", func() bool {
		return host(t, "systemctl", "show", "--value", "-p", "ActiveState", manager) == "inactive"
	})
}

func startRootless(t *testing.T, home string, argv []string) *shell {
	write(t, home+"/.config/tollrun/config.toml", config("1GiB")+`shared_servers = ["sleep 901"]`)
	s := startShell(t, home, argv...)
	wantAgent(t, s, protocol.Agent{Mode: "on-demand", PoolEnforcer: "kernel"})
	t.Cleanup(func() {
		s.ok(t, "tollrun daemon stop --force")
		testutil.Eventually(t, "the daemon's scope to end", func() bool {
			return host(t, "find", "/sys/fs/cgroup/user.slice", "-name", "tollrun-*", "-prune") == ""
		})
	})
	return s
}

func rootless(t *testing.T, s *shell) {
	t.Run("memory limit", func(t *testing.T) { memoryLimitHolds(t, s) })
	t.Run("cancel", func(t *testing.T) { cancelEndsTheTree(t, s) })
	t.Run("the caller's limit still holds", func(t *testing.T) {
		s.submit(t, "build", "greedy", "--memory 1GiB").grow(256).wantExit(protocol.ExitOOM, "its caller was already under")
	})
	t.Run("a job outlives the daemon", func(t *testing.T) {
		holder := s.submit(t, "build", "survivor", "--memory 24MiB").running()
		testutil.Must(t, syscall.Kill(report[protocol.Agent](t, s, "daemon status").PID, syscall.SIGKILL))
		waiter := s.submit(t, "build", "next").waiting()
		holder.grow(96).wantExit(protocol.ExitOOM, "its memory limit of 24")
		waiter.finish()
	})

	pid, err := strconv.Atoi(s.ok(t, "tollrun admission run --resource build --label server -- sh -c 'sleep 901 >/dev/null & echo $!'"))
	testutil.Must(t, err)
	s.ok(t, "tollrun job wait "+s.job(t, "server").ID)
	server, err := cgroup.FindProcess(pid)
	testutil.Must(t, err)
	testutil.Eventually(t, "the shared server to be a job of its own, under its caller's limits", func() bool {
		described, err := server.Describe()
		testutil.Must(t, err)
		return strings.Contains(described.Cgroup, "/tollrun-limits.") && slices.ContainsFunc(report[[]protocol.Job](t, s, "jobs"), func(job protocol.Job) bool {
			return job.Kind == protocol.Shared && strings.HasSuffix(described.Cgroup, "."+job.ID)
		})
	})
	testutil.Must(t, server.Signal(syscall.SIGKILL))
}
