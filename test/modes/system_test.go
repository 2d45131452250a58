//go:build guest && linux

package modes

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

const (
	unit         = "/run/systemd/system/tollrund.service"
	systemConfig = "/etc/tollrun/config.toml"
	systemSocket = "/run/tollrun/agent.sock"
	metricsAddr  = "127.0.0.1:9477"
)

// A machine runs the shipped unit for two members of the group and one outsider.
type machine struct{ root, first, second, outsider *shell }

func TestSystemdSystemAgent(t *testing.T) {
	m := install(t)
	wantAgent(t, m.first, protocol.Agent{Mode: "system", PoolEnforcer: "kernel", Tracer: "ebpf"})
	t.Run("memory limit", func(t *testing.T) { memoryLimitHolds(t, m.first) })
	servesAStranger(t, m.first)
	t.Run("a denial is proven", m.denialIsProven)
	t.Run("one queue, and each user's own jobs", m.usersAreKeptApart)
	t.Run("a session", func(t *testing.T) { sessionOwnsItsCalls(t, m.first, m.second) })
	t.Run("an outsider has a daemon of their own", m.outsiderFallsBack)
	t.Run("bad clients", m.badClients)
	t.Run("upgrade and crash", m.jobsOutliveTheAgent)
	t.Run("reload", m.reload)
	t.Run("metrics and log", m.isObservable)
	wantNoCgroupLeft(t)
}

func install(t *testing.T) machine {
	passwd, group := read("/etc/passwd"), read("/etc/group")
	t.Cleanup(func() {
		host(t, "systemctl", "stop", "tollrund")
		if t.Failed() {
			t.Log(journal(t))
		}
		write(t, "/etc/passwd", passwd)
		write(t, "/etc/group", group)
		host(t, "rm", "-r", unit, unit+".d", "/usr/bin/tollrund", "/etc/tollrun", "/run/tollrun", "/var/lib/tollrun")
	})
	sysusers, err := filepath.Abs(deploy + "systemd/tollrun.sysusers")
	testutil.Must(t, err)
	host(t, "systemd-sysusers", sysusers)
	if !strings.Contains(read("/etc/group"), "\ntollrun:") {
		t.Fatal("the sysusers file made no group")
	}
	host(t, "systemd-sysusers", "--inline", "u first 2001", "u second 2002", "u outsider 2003", "m first tollrun", "m second tollrun")
	host(t, "install", testutil.BinDir(t)+"/tollrund", "/usr/bin/")
	write(t, unit, read(deploy+"systemd/tollrund.service"))
	write(t, unit+".d/metrics.conf", "[Service]\nEnvironment=\"TOLLRUND_OPTIONS=--metrics-addr "+metricsAddr+"\"\n")
	write(t, systemConfig, config("1GiB"))
	host(t, "systemctl", "start", "tollrund")

	login := func(name string) *shell {
		home := "/home/" + name
		host(t, "install", "-d", "-o", name, "-m", "700", home)
		t.Cleanup(func() { os.RemoveAll(home) })
		return startShell(t, openDir(t), append(asUser(t, name, home), "sh")...)
	}
	return machine{login("root"), login("first"), login("second"), login("outsider")}
}

func journal(t *testing.T) string {
	return host(t, "journalctl", "--output=cat", "_SYSTEMD_UNIT=tollrund.service")
}

func (m machine) denialIsProven(t *testing.T) {
	denialIsProven(t, m.first, m.second)
	wantWords(t, m.root.run(t, "tollrun audit").Stdout, "commit-tree")
	wantWords(t, get(t, "/metrics"), `tollrun_denials_total{rule="git/commit-tree"} 2`, `tollrun_verdicts_total{verdict="violated"} 1`,
		`tollrun_lazy_fetches_total{class="denied"} 1`, "tollrun_faults_total 0", "tollrun_tracer_lost_events_total 0")
}

func (m machine) usersAreKeptApart(t *testing.T) {
	holder := m.first.submit(t, "build", "private-label").running()
	waiter := m.second.submit(t, "build", "patient").waiting()
	wantQueue(t, m.second, "first", "patient")
	job := m.first.job(t, "private-label")
	wantOutOfReach(t, m.second, job)
	m.second.start(t, "tollrun daemon stop --force").wantExit(1, "only root")
	waiter.wantHeldBack()

	m.root.ok(t, "tollrun job cancel "+m.root.job(t, "private-label").ID)
	holder.wantExit(protocol.ExitCancelled, "cancelled by user root")
	waiter.finish()
	if said := waiter.wait().Stderr; !strings.Contains(said, "a job of user first") || strings.Contains(said, job.ID) || strings.Contains(said, job.Label) {
		t.Errorf("the waiter was told: %s", said)
	}

	id := m.first.ok(t, "tollrun own --detach -- echo output")
	m.first.ok(t, "tollrun job wait "+id)
	for _, reader := range []*shell{m.first, m.root} {
		wantWords(t, reader.ok(t, "tollrun job logs "+id), "output")
	}
}

func (m machine) outsiderFallsBack(t *testing.T) {
	defer m.outsider.ok(t, "tollrun daemon stop")
	m.outsider.submit(t, "build", "apart").finish()
	if agent := report[protocol.Agent](t, m.outsider, "daemon start"); agent.Mode != "on-demand" || m.root.job(t, "apart").ID != "" {
		t.Errorf("agent = %+v", agent)
	}
	wantWords(t, m.outsider.run(t, "tollrun doctor").Stdout, "not in the group tollrun")
}

func (m machine) badClients(t *testing.T) {
	// Root's stalled requests use up root's allowance, and nobody else's.
	flood(t, systemSocket)

	victim := m.second.start(t, "sh -c 'echo pid $$; read end'").await("\n")
	said, _ := victim.result()
	pid := strings.Fields(said.Stdout)[1]
	before := read("/proc/" + pid + "/cgroup")
	send := func(source string) string {
		return m.first.run(t, source+" | socat -t 60 - UNIX-CONNECT:"+systemSocket).Stdout
	}
	wantWords(t, send(`echo '{"op":"submit","submit":{"child":`+pid+`,"command":["x"]}}'`), "not a living child")
	if after := read("/proc/" + pid + "/cgroup"); after != before {
		t.Errorf("another user's process was moved to %s", after)
	}
	victim.finish()
	wantWords(t, send(fmt.Sprintf("head -c %d /dev/zero", protocol.MaxRequest+4096)), "longer than")
}

func (m machine) jobsOutliveTheAgent(t *testing.T) {
	holder := m.first.submit(t, "build", "survivor", "--memory 24MiB").running()
	waiter := m.second.submit(t, "build", "queued").waiting()
	agent := func() string { return host(t, "systemctl", "show", "--value", "-p", "MainPID", "tollrund") }
	first := agent()

	host(t, "install", testutil.BinDir(t)+"/tollrund", "/usr/bin/")
	host(t, "systemctl", "restart", "tollrund")
	second := agent()
	host(t, "systemctl", "kill", "--signal=KILL", "tollrund")
	testutil.Eventually(t, "systemd to bring the daemon back", func() bool {
		return agent() != second && exec.Command("systemctl", "is-active", "tollrund").Run() == nil
	})
	if first == second {
		t.Fatal("the daemon was not restarted")
	}

	wantQueue(t, m.second, "first", "queued")
	waiter.wantHeldBack()
	holder.grow(96).wantExit(protocol.ExitOOM, "its memory limit of 24")
	waiter.finish()
	wantAgent(t, m.first, protocol.Agent{Mode: "system", PoolEnforcer: "kernel", Tracer: "ebpf"})
}

func (m machine) reload(t *testing.T) {
	reload := func(text string, done func(protocol.Agent) bool) (agent protocol.Agent) {
		write(t, systemConfig, text)
		host(t, "systemctl", "reload", "tollrund")
		testutil.Eventually(t, "the reload", func() bool {
			agent = report[protocol.Agent](t, m.root, "daemon status")
			return done(agent)
		})
		return agent
	}
	refused := reload("[admission]\npool = \"plenty\"\n", func(a protocol.Agent) bool { return len(a.Problems) > 0 })
	wantWords(t, refused.Problems[0], "plenty")
	if refused.Pool != 1<<30 {
		t.Errorf("after a bad config, daemon = %+v", refused)
	}
	if agent := reload(config("96MiB"), func(a protocol.Agent) bool { return a.Pool == 96<<20 }); agent.PID != refused.PID || len(agent.Problems) > 0 {
		t.Errorf("after a good config, daemon = %+v", agent)
	}
	poolKillsOne(t, m.first, m.second)
}

func get(t *testing.T, path string) string {
	t.Helper()
	response, err := http.Get("http://" + metricsAddr + path)
	testutil.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", path, response.Status, err)
	}
	return string(body)
}

func (m machine) isObservable(t *testing.T) {
	holder := m.first.submit(t, "build", "private-label").running()
	waiter := m.second.submit(t, "build", "private-label").waiting()
	metrics := get(t, "/metrics")
	wantWords(t, metrics,
		`tollrun_queue_depth{resource="build"} 1`, `tollrun_queue_holders{resource="build"} 1`, `tollrun_queue_wait_seconds_count{resource="build"}`,
		`tollrun_jobs_completed_total{kind="admitted",outcome="oom"} 2`, `tollrun_pool_size_bytes`)
	wantWords(t, get(t, "/healthz"), "ok")
	holder.finish()
	waiter.finish()

	log, provoked := journal(t), []string{"config refused; the old one stays", "a denied command ran"}
	for line := range strings.Lines(log) {
		var entry struct{ Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Level != "INFO" && !slices.Contains(provoked, entry.Msg) {
			t.Errorf("in the journal: %s", line)
		}
	}
	wantWords(t, log, `"user":"first"`)
	for _, text := range []string{"private-label", "/dev/zero", "commit-tree HEAD"} {
		if strings.Contains(metrics+log, text) {
			t.Errorf("the metrics or the log hold %q", text)
		}
	}
}
