//go:build harness && linux

package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/cli/doctor"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestClaudeCode(t *testing.T)        { scenario(t, claudeCode, false) }
func TestClaudeCodeSandbox(t *testing.T) { scenario(t, claudeCode, true) }
func TestCodex(t *testing.T)             { scenario(t, codex, false) }
func TestCodexSandbox(t *testing.T)      { scenario(t, codex, true) }
func TestGemini(t *testing.T)            { optional(t, gemini) }
func TestCopilot(t *testing.T)           { optional(t, copilot) }
func TestOpenCode(t *testing.T)          { optional(t, openCode) }

func optional(t *testing.T, h harness) {
	if *harnesses != "all" {
		t.Skip("needs HARNESSES=all")
	}
	scenario(t, h, false)
}

func scenario(t *testing.T, h harness, sandboxed bool) {
	t.Parallel()
	p := newProject(t, h, sandboxed)
	queuedCheck := p.init()

	c := p.converse()
	c.conversationStartsTheAgent()
	c.ordinaryCommandIsUntouched()
	c.denialReachesTheModel()
	c.heavyCommandQueuesAndIsContained()
	if h.forbidden != "" {
		c.permissionRulesHold()
	}
	c.denialPointsAtAPeersCommit(queuedCheck)
	c.removedBinaryBlocksNothing()
	c.yieldedJobIsNotFinished()

	p.doctorAgrees()
	p.deinit()
	c = p.converse()
	if c.shell("./probe/git commit-tree HEAD"); !p.took("marker-commit-tree") {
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

// doctorAgrees wants no complaint about a harness that has just worked, but for
// Codex's trust, which the test bypasses and doctor asks the real program about.
func (p *project) doctorAgrees() {
	cmd := p.Command(p.Tollrun, "doctor", "--json")
	if p.adapter == "codex" {
		cmd.Env = append(slices.Clone(p.Vars), "PATH="+filepath.Dir(p.program(codexProgram))+":"+os.Getenv("PATH"))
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
	checks := slices.DeleteFunc(report.Checks, func(c doctor.Check) bool { return !strings.HasPrefix(c.Name, p.adapter) })
	wrong := func(c doctor.Check) bool {
		return (c.Status == doctor.OK) == (c.Name == "codex trust") || strings.Contains(c.Detail, "app-server")
	}
	if len(checks) == 0 || slices.ContainsFunc(checks, wrong) {
		p.T.Errorf("doctor says: %+v", checks)
	}
}

func (c *conversation) conversationStartsTheAgent() {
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

func (c *conversation) ordinaryCommandIsUntouched() {
	heard := c.shell("./probe/git status")
	c.expect("ordinary command", heard, "probe ran: held=.")
	c.expectNot("ordinary command", heard, "tollrun")
	if jobs := c.Jobs(); !c.took("marker-status") || len(jobs) > 0 {
		c.T.Errorf("an ordinary command left no marker, or made jobs: %+v", jobs)
	}
}

func (c *conversation) denialReachesTheModel() {
	c.expect("denial", c.shell("./probe/git commit-tree HEAD"), "tollrun denied `git commit-tree`")
	if c.took("marker-commit-tree") {
		c.T.Error("the denied command ran")
	}
}

func (c *conversation) heavyCommandQueuesAndIsContained() {
	const label = "agent: make test"
	holder, release := c.hold()
	c.play(c.run("make test"))
	if c.await(label, protocol.Queued); c.took("ran-test") {
		c.T.Error("the check ran while a peer held the slot")
	}
	release()
	heard := c.hear()
	job := c.await(label, protocol.Completed)
	c.expect("queued check", heard, holder.ID, c.home())
	if !c.took("ran-test") || !inCgroupOf(job, heard) {
		c.T.Errorf("the check did not run in the cgroup of job %s:\n%s", job.ID, heard)
	}
	if job.Outcome != protocol.Exited || !job.MemoryEnforced || job.Deadline.IsZero() || !strings.HasPrefix(job.Owner, c.adapter+":") {
		c.T.Errorf("the check has no outcome, limit, deadline or owner: %+v", job)
	}
}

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

func (c *conversation) permissionRulesHold() {
	// A label repeats a segment's quotes, and must not make the text too hard for the harness to split.
	for _, command := range []string{
		"make test-forbidden", "make test && make test-forbidden",
		"make test 'A=b c' && make test-forbidden", `make test "A=b" ; make test-forbidden`,
		"make test 'A=$(b) `c` #\nd' | make test-forbidden",
	} {
		c.expect(command, c.shell(command), c.forbidden)
		if forbidden, other := c.took("ran-test-forbidden"), c.took("ran-test"); forbidden || other {
			c.T.Errorf("`%s` ran against the user's deny rule", command)
		}
	}
	// The same quotes must not cost an approval either.
	c.expect("allow rule", c.shell(`make test 'A=b c' "B=d" 2>&1`), c.home())
	c.took("ran-test")
	heard := c.shell("make test-allowed")
	if !c.took("ran-test-allowed") {
		c.T.Errorf("the user's allow rule was lost:\n%s", heard)
	}
	if c.adapter == "codex" { // where an allow rule means: outside the sandbox
		c.expect("allow rule", heard, "home is writable", "as written")
		return
	}
	c.expect("allow rule", heard, c.home())
	c.await("agent: make test-allowed", protocol.Completed)
	c.expect("excluded command", c.shell("make test-excluded"), "home is writable")
	// With nobody to ask, a prompt is a refusal.
	for _, command := range []string{"make test-unlisted", "make test && ./probe/../probe/git status"} {
		if heard := c.shell(command); c.took("ran-test-unlisted") || c.took("ran-test") {
			c.T.Errorf("`%s` was approved, though no rule allows it:\n%s", command, heard)
		}
	}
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

func (c *conversation) yieldedJobIsNotFinished() {
	const label, reminder = "agent: make test-slow", "Before you stop"
	c.play(c.leave("make test-slow"))
	heard := c.hear()
	job := c.AwaitJob("the slow check to start", func(j protocol.Job) bool { return j.Label == label && !j.Started.IsZero() })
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
	if job = c.await(label, protocol.Completed); job.Outcome != protocol.Exited || *job.ExitCode != 0 {
		c.T.Errorf("the slow check ended as %+v", job)
	}
	c.expectNot("second stop", c.end(), reminder)
}
