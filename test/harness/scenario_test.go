//go:build harness && linux

package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/cli/doctor"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestClaudeCode(t *testing.T)        { scenario(t, claudeCode, false) }
func TestClaudeCodeSandbox(t *testing.T) { scenario(t, claudeCode, true) }
func TestCodex(t *testing.T)             { optional(t, codex) }
func TestCodexSandbox(t *testing.T)      { scenario(t, codex, true) }
func TestGemini(t *testing.T)            { optional(t, gemini) }
func TestCopilot(t *testing.T)           { optional(t, copilot) }
func TestOpenCode(t *testing.T)          { optional(t, openCode) }
func TestQwenCode(t *testing.T)          { optional(t, qwen) }
func TestPi(t *testing.T)                { optional(t, pi) }

func optional(t *testing.T, h harness) {
	needAll(t)
	scenario(t, h, false)
}

func scenario(t *testing.T, h harness, sandboxed bool) {
	t.Parallel()
	p := newProject(t, h, sandboxed)
	p.Config("admission.pool = \"400MiB\"\nsessions.orphan_grace = \"1s\"\n" + oneSlot)
	if h.addServer != nil {
		h.addServer(p, p.Write("notes-server.js", mcpServer))
	}
	queuedCheck := p.init()

	c := p.converse()
	c.conversationStartsTheDaemon()
	c.ordinaryCommandIsUntouched()
	c.denialReachesTheModel()
	c.heavyCommandWaitsAndIsContained()
	c.denialPointsAtAPeersCommit(queuedCheck)
	c.removedBinaryBlocksNothing()
	c.hogIsStoppedAndExplained()
	c.deadlineIsExplainedBehindAPipe()
	if h.addServer != nil {
		c.serverIsCounted()
	}
	if h.yield != nil {
		c.yieldedJobIsNotFinished(h.yield, "make test-slow")
	}
	c.kill()
	p.converse().devServerIsCleanedUp()

	p.doctorAgrees()
	p.deinit()
	c = p.converse()
	c.shell("./probe/git commit-tree HEAD")
	if !p.took("marker-commit-tree") {
		t.Error("after deinit the command is still denied")
	}
	if sandboxed {
		p.Write("queued-by-hand", "#!/bin/sh\n"+queuedCheck+"\n")
		c.expect("without the grant", c.shell("./queued-by-hand"), "unmanaged", "tollrun init", c.home())
	}
	c.end()
}

// init wires the harness, and returns the line that it offers for the pre-commit check.
func (p *project) init() string {
	p.T.Helper()
	report := testutil.JSON[struct {
		GitHooks []struct{ Queued string } `json:"git_hooks"`
	}](p.Env, "init", "--adapter", p.adapter)
	if len(report.GitHooks) != 1 {
		p.T.Fatalf("init found the git hooks %+v", report.GitHooks)
	}
	return report.GitHooks[0].Queued
}

func (p *project) deinit() {
	p.T.Helper()
	p.must(p.Command(p.Tollrun, "deinit", "--adapter", p.adapter))
}

// doctor returns what it says of the harness.
func (p *project) doctor() []doctor.Check {
	cmd := p.Command(p.Tollrun, "doctor", "--json")
	if p.adapter == "codex" {
		cmd.Env = append(slices.Clone(p.Vars), "PATH="+filepath.Dir(p.program(codexProgram))+":"+strings.TrimPrefix(p.Vars[0], "PATH="))
	}
	var out []byte
	failure := p.isolation.do(func() (err error) {
		out, err = cmd.Output()
		return err
	})
	var report doctor.Report
	if err := json.Unmarshal(out, &report); err != nil {
		p.T.Fatalf("doctor: %v, %v: %s", failure, err, out)
	}
	return slices.DeleteFunc(report.Checks, func(c doctor.Check) bool { return !strings.HasPrefix(c.Name, p.adapter) })
}

func mentions(check doctor.Check, text string) bool { return strings.Contains(check.Detail, text) }

// doctorAgrees wants no complaint about a harness that has just worked, but for
// Codex's trust, which the test bypasses and doctor asks the real program about.
func (p *project) doctorAgrees() {
	checks := p.doctor()
	wrong := func(c doctor.Check) bool {
		return (c.Status == doctor.OK) == (c.Name == "codex trust") || mentions(c, "app-server")
	}
	if len(checks) == 0 || slices.ContainsFunc(checks, wrong) {
		p.T.Errorf("doctor says: %+v", checks)
	}
}

func (c *conversation) conversationStartsTheDaemon() {
	if c.adapter == "copilot" { // it sends its first request without waiting for the hook
		c.shell("true")
	}
	conn, err := c.Client().Dial()
	if err != nil {
		c.T.Fatalf("before the first command: %v", err)
	}
	conn.Close()
	if agent := c.Agent(); agent.Containment == "process-group" {
		c.T.Fatalf("these tests need cgroups: %s", agent.ContainmentMissing)
	}
}

// largeHarness is the notice that the small pool of these tests provokes. OpenCode shows the user's notices to the model.
var largeHarness = regexp.MustCompile(`tollrun: opencode itself .*`)

func (c *conversation) ordinaryCommandIsUntouched() {
	heard := c.shell("./probe/git status")
	c.expect("ordinary command", heard, "probe ran: held=.")
	c.expectNot("ordinary command", largeHarness.ReplaceAllString(heard, ""), "tollrun")
	if jobs := c.admitted(); !c.took("marker-status") || len(jobs) > 0 {
		c.T.Errorf("an ordinary command left no marker, or took a turn: %+v", jobs)
	}
}

func (c *conversation) denialReachesTheModel() {
	c.expect("denial", c.shell("./probe/git commit-tree HEAD"), "tollrun denied `git commit-tree`")
	if c.took("marker-commit-tree") {
		c.T.Error("the denied command ran")
	}
}

func (c *conversation) heavyCommandWaitsAndIsContained() {
	const label = "make test"
	holder, release := c.hold()
	c.play(c.run("make test"))
	c.await(label, protocol.Queued)
	time.Sleep(waitWorthAWord)
	if c.took("ran-test") {
		c.T.Error("the check ran while a peer held the slot")
	}
	release()
	heard := c.hear()
	job := c.await(label, protocol.Completed)
	c.expect("queued check", heard, "waited", holder.Label, c.home())
	if !c.took("ran-test") || !inCgroupOf(job, heard) {
		c.T.Errorf("the check did not run in the cgroup of job %s:\n%s", job.ID, heard)
	}
	if job.Kind != protocol.Admitted || job.MemoryEnforced != (job.MemoryLimit > 0) || job.Deadline.IsZero() || !strings.HasPrefix(job.Owner, c.adapter+":") {
		c.T.Errorf("the check has no turn, limit, deadline or owner: %+v", job)
	}
	c.expectNot("a free slot", largeHarness.ReplaceAllString(c.shell("make test-allowed"), ""), "tollrun:")
	if !c.took("ran-test-allowed") {
		c.T.Error("with a free slot the check did not run")
	}
}

// waitWorthAWord is longer than the waits that the daemon does not mention.
const waitWorthAWord = 3 * time.Second

// home is what a check says while it is where the harness put it.
func (p *project) home() string {
	if p.sandboxed {
		return "home is read-only"
	}
	return "home is writable"
}

func inCgroupOf(job protocol.Job, output string) bool {
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "cgroup ") && strings.Contains(line, "tollrun") && strings.Contains(line, job.ID) {
			return true
		}
	}
	return false
}

func (c *conversation) denialPointsAtAPeersCommit(queuedCheck string) {
	c.Write(".git/hooks/pre-commit", "#!/bin/sh\n"+queuedCheck+"\n")
	_, release := c.hold()
	c.must(c.Command("git", "add", "Makefile"))
	commit := c.Command("git", "commit", "--all", "--message", "first")
	testutil.Must(c.T, commit.Start())
	check := c.AwaitJob("the pre-commit check to queue", func(j protocol.Job) bool { return j.State == protocol.Queued })

	status := c.Tollrun + " admission status"
	c.expect("denial", c.shell("git commit-tree HEAD"), "wait for the peer's commit", status)
	c.expect("status", c.shell(status), check.ID, "make test")
	release()
	if err := commit.Wait(); err != nil || !c.took("ran-test") {
		c.T.Errorf("the peer's commit did not run its check: %v", err)
	}
}

func (c *conversation) removedBinaryBlocksNothing() {
	testutil.Must(c.T, os.Rename(c.Tollrun, c.Tollrun+".away"))
	heard := c.shell("./probe/git status")
	testutil.Must(c.T, os.Rename(c.Tollrun+".away", c.Tollrun))
	if !c.took("marker-status") {
		c.T.Errorf("without the binary the shell is blocked:\n%s", heard)
	}
}

func (c *conversation) yieldedJobIsNotFinished(start func(string) move, label string) {
	const reminder = "Before you stop"
	c.play(start("make test-slow"))
	heard := c.hear()
	job := c.AwaitJob("the slow check to start", func(j protocol.Job) bool { return j.Label == label && !j.Started.IsZero() && j.Ended.IsZero() })
	// The call can return before its wrapper reaches the queue. Then the next one brings the news.
	heard += c.shell("./probe/git status")
	wait := c.Tollrun + " job wait " + job.ID
	c.expect("yield", heard, job.ID, "has NOT finished", wait, "job cancel "+job.ID)
	c.await(label, protocol.Yielded)

	if !c.noStop {
		c.play(move{})
		c.expect("stop", c.hear(), job.ID, reminder)
	}
	c.play(c.run(wait))
	c.Write("release", "")
	c.expectNot("wait", c.hear(), "has NOT finished")
	job = c.await(label, protocol.Completed)
	if job.Outcome != protocol.Ended && (job.Outcome != protocol.Exited || *job.ExitCode != 0) {
		c.T.Errorf("the slow check ended as %+v", job)
	}
	c.expectNot("second stop", c.end(), reminder)
}
