//go:build guest && linux

package evidence

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
	"github.com/tollrun/tollrun/internal/verdict"
)

func TestKernelProvenAndViolated(t *testing.T) { provenAndViolated(t) }

func TestGuestLostEvents(t *testing.T) { lostEvents(t, 40) }

func TestGuestConnector(t *testing.T) { connectorShowsOnlyViolations(t) }

func TestGuestCanary(t *testing.T) {
	for name, result := range runCanary(t, traced(t, ""), verdict.Proven, "--adapter", adapter) {
		if result.Observer != verdict.EBPF {
			t.Errorf("%s was observed by %s", name, result.Observer)
		}
	}
}

// A host has a system daemon, which members of the group tollrun may use.
type host struct {
	*testutil.Env
	upstream gitfixture.Upstream
	metrics  string
	agent    *os.Process
}

const group = "4000"

func startHost(t *testing.T, config string) host {
	groups, err := os.ReadFile("/etc/group")
	testutil.Must(t, err)
	testutil.Must(t, os.WriteFile("/etc/group", append([]byte("tollrun:x:"+group+":\n"), groups...), 0o644))
	t.Cleanup(func() { _ = os.WriteFile("/etc/group", groups, 0o644) })

	e := testutil.New(t)
	e.Config(config)
	e.Write("../home/.gitconfig", "[safe]\ndirectory = *\n")
	for _, dir := range []string{filepath.Dir(e.Dir), filepath.Dir(filepath.Dir(e.Dir))} {
		testutil.Must(t, os.Chmod(dir, 0o755))
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.Must(t, err)
	free.Close()
	agent := e.Command(e.Tollrun+"d", "--system", "--metrics-addr", free.Addr().String())
	log, err := os.Create(e.Home.AgentLog())
	testutil.Must(t, err)
	defer log.Close()
	agent.Stderr = log
	testutil.Must(t, agent.Start())
	t.Cleanup(func() {
		_ = agent.Process.Signal(syscall.SIGTERM)
		_ = agent.Wait()
	})
	h := host{e, newUpstream(t, e, 40), "http://" + free.Addr().String() + "/metrics", agent.Process}
	testutil.Eventually(t, "the system daemon", func() bool { return h.scrape() != "" })
	return h
}

func (h host) scrape() string {
	response, err := http.Get(h.metrics)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

func (h host) cloneFor(t *testing.T, uid int, name string) gitfixture.Clone {
	clone := newClone(t, h.upstream, name, gitfixture.Blobless)
	if result := h.Finish(h.Command("chown", "-R", strconv.Itoa(uid), clone.Dir)); result.Code != 0 {
		t.Fatal(result)
	}
	return clone
}

func as(uid int) []string {
	return []string{"setpriv", "--reuid", strconv.Itoa(uid), "--regid", group, "--clear-groups"}
}

func TestGuestSystemAgent(t *testing.T) {
	const box = "/sys/fs/cgroup/box"
	testutil.Must(t, errors.Join(os.MkdirAll("/mnt", 0o755), os.Mkdir(box, 0o755)))
	t.Cleanup(func() {
		inner, _ := filepath.Glob(box + "/*/cgroup.procs")
		for _, file := range append(inner, box+"/cgroup.procs") {
			testutil.Must(t, os.Remove(filepath.Dir(file)))
		}
	})
	m := startHost(t, "[git]\nmax_lazy_fetches = 2\n")
	clone := m.cloneFor(t, 1001, "clone")
	first := startHarness(t, m.Env, clone.Dir, as(1001)...)
	second := startHarness(t, m.Env, clone.Dir, as(1002)...)
	// The container has the same user, and the clone at a path where the host has nothing.
	contained := startHarness(t, m.Env, "/mnt", append([]string{
		"unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", `echo 0 >` + box + `/cgroup.procs && mount --bind "$0" /mnt && exec "$@"`, clone.Dir,
	}, as(1001)...)...)

	first.deny(commit("first"))
	second.deny(commit("second"))
	second.run(commit("second"))
	second.feed(hookCommand, "{")
	contained.deny(commit("contained"))
	contained.deny(`git log -S "$word"`)
	contained.run(commit("first") + "; " + scan)

	wantOnly := func(report verdict.Report, denials, faults, gits int) verdict.Report {
		t.Helper()
		if len(report.Denials) != denials || len(report.Faults) != faults || len(report.Git) != gits {
			t.Errorf("want %d denials, %d faults and %d notes on git: %+v", denials, faults, gits, report)
		}
		return report
	}
	wantVerdict(t, wantOnly(first.audit(), 1, 0, 0), commit("first"), verdict.Proven)
	wantVerdict(t, wantOnly(second.audit(), 1, 1, 0), commit("second"), verdict.Violated)
	inside := wantOnly(contained.audit(), 2, 0, 1)
	wantVerdict(t, inside, `git log -S "$word"`, verdict.Violated)
	finding := wantVerdict(t, inside, commit("contained"), verdict.Proven)
	if finding.Container == "" || finding.UID != 1001 || finding.Repository != "/mnt/.git" {
		t.Errorf("the container's denial: %+v", finding)
	}
	var jobs []protocol.Job
	testutil.Eventually(t, "the container's scan to be stopped", func() bool {
		testutil.Must(t, json.Unmarshal([]byte(contained.ok("tollrun jobs --all --json")), &jobs))
		return len(jobs) == 1 && jobs[0].State == protocol.Completed
	})
	wantStopped(t, jobs[0], clone, 2)
	if jobs[0].Container != finding.Container {
		t.Errorf("the container's job: %+v", jobs[0])
	}

	// A person's scan is only reported, and to that person.
	terminal := startShell(t, m.Env, clone.Dir, as(1001)...)
	terminal.ok("git log -p --diff-filter=M -n 1 main~10 >/dev/null")
	wantNote(t, wantOnly(terminal.audit(), 1, 0, 1).Git, "git log -p", "only reported")

	first.exit()
	wantOnly(testutil.JSON[verdict.Report](m.Env, "audit"), 4, 1, 2)
	wantWords(t, m.Run("audit").Stdout, "USER", "1001 in ", "1002")
	wantWords(t, m.scrape(), `tollrun_denials_total{rule="git/commit-tree"} 3`, "tollrun_faults_total 1", "tollrun_tracer_lost_events_total 0",
		`tollrun_verdicts_total{verdict="violated"} 2`, `tollrun_verdicts_total{verdict="proven"} 1`)

	m.Config("[git]\nmax_lazy_fetches = 2\nenforce = \"host\"\n")
	testutil.Must(t, m.agent.Signal(syscall.SIGHUP))
	testutil.Eventually(t, "the reload", func() bool {
		log, _ := os.ReadFile(m.Home.AgentLog())
		return strings.Contains(string(log), "reloaded")
	})
	before := fetches(t, clone)
	terminal.run(scan)
	job := m.AwaitJob("the terminal's scan to be stopped", func(job protocol.Job) bool { return job.Container == "" && job.State == protocol.Completed })
	if made := fetches(t, clone) - before; job.Outcome != protocol.Budget || job.UID != 1001 || job.Containment != "cgroup2" || made > 2+5 {
		t.Errorf("after %d fetches: %+v", made, job)
	}
}
