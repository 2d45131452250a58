//go:build harness && linux

package harness

import (
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
)

func TestRewrite(t *testing.T) {
	needAll(t)
	for _, h := range []harness{claudeCode, codex, gemini, copilot, openCode} {
		t.Run(h.adapter, func(t *testing.T) {
			t.Parallel()
			p := newProject(t, h, h.forbidden != "")
			p.Config(oneSlot + "[admission.guard]\nmode = \"rewrite\"\nadapters = [\"" + h.adapter + "\"]\n")
			if h.adapter == "claude-code" { // nobody is there to accept the prompt that a prefix causes
				p.writeHome(".claude/settings.json", strings.Replace(p.readHome(".claude/settings.json"), `"allow":[`, `"allow":["Bash",`, 1))
			}
			p.init()
			c := p.converse()
			c.heavyCommandQueuesAndIsContained()
			if h.forbidden != "" {
				c.permissionRulesHold()
			}
			c.yieldedJobIsNotFinished(h.leave, "agent: make test-slow")
		})
	}
}

func (c *conversation) heavyCommandQueuesAndIsContained() {
	const label = "agent: make test"
	holder, release := c.hold()
	c.play(c.run("make test"))
	c.await(label, protocol.Queued)
	if c.took("ran-test") {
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
	heard := c.shell("make test-allowed")
	if c.adapter == "codex" { // where an allow rule means: outside the sandbox
		c.expect("allow rule", heard, "home is writable", "as written")
		return
	}
	c.expect("excluded command", c.shell("make test-excluded"), "home is writable")
}
