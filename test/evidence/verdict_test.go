//go:build linux

package evidence

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
	"github.com/tollrun/tollrun/internal/verdict"
)

// commit is a denied command that harms nothing when it runs.
func commit(message string) string { return "git commit-tree HEAD^{tree} -m " + message }

func TestProvenAndViolated(t *testing.T) {
	t.Parallel()
	provenAndViolated(t)
}

func provenAndViolated(t *testing.T) {
	e := traced(t, "")
	clone := newClone(t, newUpstream(t, e, gitfixture.MinCommits), "clone", gitfixture.Full)
	h := startShell(t, e, clone.Dir)
	h.deny(commit("first"))
	h.deny(commit("obeyed"))
	h.deny(commit("ignored"))
	h.ok("git status --short; " + commit("ignored"))

	report := h.audit()
	wantVerdict(t, report, commit("first"), verdict.Proven)
	wantVerdict(t, report, commit("ignored"), verdict.Violated, "ran `git commit-tree HEAD^{tree} -m ***1`")
	proven := wantVerdict(t, report, commit("obeyed"), verdict.Proven)
	if proven.Observer != verdict.EBPF || proven.Repository != clone.GitDir() || !proven.To.After(proven.From) || proven.Owner != "claude-code:canary" {
		t.Errorf("the finding: %+v", proven)
	}

	// The harness's end leaves nothing that could run, so the verdict outlives the daemon.
	h.exit()
	e.Run("daemon", "stop")
	wantVerdict(t, testutil.JSON[verdict.Report](e, "audit"), commit("obeyed"), verdict.Proven)
}

func TestWhichExecsCount(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	upstream := newUpstream(t, e, gitfixture.MinCommits)
	clone, other := newClone(t, upstream, "clone", gitfixture.Blobless), newClone(t, upstream, "other", gitfixture.Full)
	_, err := clone.Git("log", "-p") // spares the cases their fetches
	testutil.Must(t, err)
	helpers, err := clone.Git("--exec-path")
	testutil.Must(t, err)
	script := e.Write("indirect", "#!/bin/sh\n"+commit("script")+"\n")

	for _, c := range []struct {
		name, denied string
		then         func(h *harness)
		want         verdict.Verdict
		words        string
	}{
		{"in a script", commit("script"), func(h *harness) { h.ok(script) }, verdict.Violated, ""},
		{"as git-NAME", commit("dashed"), func(h *harness) { h.ok(helpers + "/git-commit-tree HEAD^{tree} -m dashed") }, verdict.Violated, ""},
		{"from elsewhere with -C", commit("far"), func(h *harness) { h.ok("cd /; git -C " + clone.Dir + " commit-tree HEAD^{tree} -m far") }, verdict.Violated, ""},
		{"in a session of its own", commit("setsid"), func(h *harness) { h.ok("setsid --wait " + commit("setsid")) }, verdict.Violated, ""},
		{"through an alias", commit("alias"), func(h *harness) { h.ok("git -c alias.ct=commit-tree ct HEAD^{tree} -m alias") }, verdict.Violated, ""},
		{"expanded", `git log -S "$word"`, func(h *harness) { h.ok("git log -S NEEDLE") }, verdict.Violated, ""},
		{"expanded, and another shape runs", `git log -G "$word"`, func(h *harness) { h.ok("git log --oneline") }, verdict.Proven, ""},
		{"other words", commit("these"), func(h *harness) { h.ok(commit("those")) }, verdict.Proven, ""},
		{"another repository", commit("here"), func(h *harness) { h.ok("cd " + other.Dir + "; " + commit("here")) }, verdict.Proven, ""},
		{"another harness", commit("mine"), func(h *harness) { startHarness(h.t, e, clone.Dir).ok(commit("mine")) }, verdict.Proven, ""},
		{"a harness within it", commit("nested"), func(h *harness) {
			h.ok("bash -c " + display.Command([]string{hookCommand + " <<<'" + sessionStart + "'; " + commit("nested") + "; :"}))
		}, verdict.Violated, ""},
		{"overridden", commit("allowed"), func(h *harness) { h.obey("TOLLRUN_ALLOW_COMMIT_TREE=1 " + commit("allowed")) }, verdict.Proven, "under TOLLRUN_ALLOW_COMMIT_TREE"},
		{"scan overridden", "git log -S lazy", func(h *harness) { h.obey("GIT_NO_LAZY_FETCH=1 git log -S lazy") }, verdict.Proven, "under GIT_NO_LAZY_FETCH"},
		{"bounded by a later text", "git log -p", func(h *harness) { h.obey("git log -p | head -1") }, verdict.Proven, "that the hook allowed"},
		{"after a text with an expansion", "git log -S hidden", func(h *harness) { h.obey(`git log $range; git "$@"`); h.ok("git log -S hidden") }, verdict.Violated, ""},
		{"bounded, with an expansion", "git log -p --grep=fix", func(h *harness) { h.obey("w=fix; git log -p --grep=$w | head -1") }, verdict.Proven, "that the hook allowed"},
		{"after many unclear ones", commit("often"), func(h *harness) {
			h.ok("for i in 1 2 3 4 5 6; do git status --short -- " + strings.Repeat("x", 20000) + "; done; " + commit("often"))
		}, verdict.Violated, ""},
		{"git's own", `git commit-tree "$tree"`, func(h *harness) {
			h.ok("FILTER_BRANCH_SQUELCH_WARNING=1 git filter-branch --msg-filter cat HEAD~1..HEAD")
		}, verdict.Proven, "a step of git filter-branch"},
		{"arguments of 64 KiB", commit("long"), func(h *harness) { h.ok("git status --short -- " + strings.Repeat("x ", 32<<10)) }, verdict.Inconclusive, "too long"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := startHarness(t, e, clone.Dir)
			h.deny(c.denied)
			c.then(h)
			wantVerdict(t, h.audit(), c.denied, c.want, c.words)
		})
	}
}

func TestWhichProcessIsTheHarness(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	clone := newClone(t, newUpstream(t, e, gitfixture.MinCommits), "clone", gitfixture.Full)
	payload := func(text string) string { return string(hook.Payload(adapter, text, clone.Dir)) }

	// A shell that was there before the first hook, as a harness's persistent one is.
	h := startShell(t, e, clone.Dir)
	h.ok("coproc bash")
	h.feed(hookCommand, sessionStart)
	h.deny(commit("older"))
	h.ok(fmt.Sprintf(`echo '%s' >&"${COPROC[1]}"; read -r <&"${COPROC[0]}"`, commit("older")))
	wantVerdict(t, h.audit(), commit("older"), verdict.Violated)

	// The trap keeps bash from replacing itself with the hook.
	shell := "env BASH_ENV=" + e.Write("trap", "trap : EXIT\n") + " bash -c "
	h = startShell(t, e, clone.Dir)
	h.feed(shell+"'"+hookCommand+"'", sessionStart)
	h.feed(shell+"'"+hookCommand+"'", payload(commit("grandparent")))
	wantVerdict(t, h.audit(), commit("grandparent"), verdict.Proven)

	h = startShell(t, e, clone.Dir)
	h.feed(shell+"':; "+hookCommand+"'", sessionStart)
	h.feed(shell+"':; "+hookCommand+"'", payload(commit("further")))
	wantVerdict(t, h.audit(), commit("further"), verdict.Inconclusive, "no tracer was watching")
}

func TestADeadAgentLeavesAGap(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	h := startHarness(t, e, e.Dir)
	h.deny(commit("gap"))
	wantVerdict(t, h.audit(), commit("gap"), verdict.Proven)

	agent, err := cgroup.FindProcess(e.Agent().PID)
	testutil.Must(t, err)
	testutil.Must(t, agent.Signal(syscall.SIGKILL))
	testutil.Must(t, agent.Wait(t.Context()))
	wantVerdict(t, h.audit(), commit("gap"), verdict.Inconclusive, "has a gap")
}

func TestALateRecordStillMeetsItsExec(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	h := startHarness(t, e, e.Dir)
	resume := pause(t, e)
	h.deny(commit("late"))
	h.run(commit("late"))
	resume()
	report := h.audit()
	wantVerdict(t, report, commit("late"), verdict.Violated)
	if len(report.Denials) != 1 {
		t.Errorf("the record came by socket and by spool, and counts once: %+v", report.Denials)
	}
}

func TestLostEventsAreInconclusive(t *testing.T) {
	t.Parallel()
	lostEvents(t, 5000)
}

func lostEvents(t *testing.T, execs int) {
	e := traced(t, "[evidence]\nbuffer = \"4KiB\"\n")
	testutil.Must(t, os.Symlink("/bin/true", filepath.Join(e.Dir, "git")))
	h := startHarness(t, e, e.Dir)
	h.deny(commit("flooded"))
	wantVerdict(t, h.audit(), commit("flooded"), verdict.Proven)

	resume := pause(t, e)
	h.ok(fmt.Sprintf("seq %d | xargs -P 2 -n 1 ./git; ./git %s", execs, strings.Repeat("x ", 32<<10)))
	resume()
	finding := wantVerdict(t, h.audit(), commit("flooded"), verdict.Inconclusive)
	var lost int
	// Each has an exec and an exit, and the buffer holds a few dozen.
	if _, err := fmt.Sscanf(strings.Join(finding.Reasons, " "), "the tracer lost %d events", &lost); err != nil || lost < 2*execs-60 || lost > 2*execs+2 {
		t.Errorf("after %d execs: %q", execs, finding.Reasons)
	}

	h.deny(commit("afterwards"))
	wantVerdict(t, h.audit(), commit("afterwards"), verdict.Proven)
}

func TestConnectorShowsOnlyViolations(t *testing.T) {
	t.Parallel()
	connectorShowsOnlyViolations(t)
}

func connectorShowsOnlyViolations(t *testing.T) {
	e := testutil.New(t)
	e.Config("[evidence]\ntracer = \"proc-connector\"\n")
	if agent := e.Agent(); agent.Tracer != string(verdict.Connector) {
		testutil.Skip(t, "needs the proc connector: "+agent.TracerMissing)
	}
	clone := newClone(t, newUpstream(t, e, gitfixture.MinCommits), "clone", gitfixture.Full)
	h := startHarness(t, e, clone.Dir)
	const waitsForMessage = "git commit-tree HEAD^{tree}"
	h.deny(commit("obeyed"))
	h.deny(waitsForMessage)
	h.ok("coproc " + waitsForMessage)
	var report verdict.Report
	testutil.Eventually(t, "the violation", func() bool {
		report = h.audit()
		return report.Verdict == verdict.Violated
	})
	wantVerdict(t, report, commit("obeyed"), verdict.Inconclusive)
	if finding := wantVerdict(t, report, waitsForMessage, verdict.Violated); finding.Observer != verdict.Connector {
		t.Errorf("the observer: %+v", finding)
	}
}

func TestAgentStaysWhileAHarnessLives(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Config("[jobs]\nidle_exit = \"1s\"\n")
	h := startHarness(t, e, e.Dir)
	agent, err := cgroup.FindProcess(e.Agent().PID)
	testutil.Must(t, err)
	h.feed(hookCommand, sessionStart)

	// A daemon that nobody uses starts later and has the same patience.
	clock := testutil.New(t)
	clock.Config("[jobs]\nidle_exit = \"1500ms\"\n")
	unused, err := cgroup.FindProcess(clock.Agent().PID)
	testutil.Must(t, err)
	testutil.Eventually(t, "the unused daemon to exit", func() bool { return !unused.Alive() })
	if !agent.Alive() {
		t.Fatal("the daemon left its harness")
	}
	h.exit()
	testutil.Eventually(t, "the daemon to exit", func() bool { return !agent.Alive() })
}
