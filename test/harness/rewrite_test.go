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
			p.Config(oneSlot + "[admission.guard]\nmode = \"rewrite\"\nresource = \"build\"\ntoolchains = [\"make\"]\nadapters = [\"" + h.adapter + "\"]\n")
			if h.forbidden != "" {
				p.init()
				c := p.converse()
				c.permissionRulesHold()
				c.end()
				p.deinit()
			}
			// With no rule to get past, a check is rewritten. Nobody is there to accept the prompt that a prefix causes.
			p.writeHome(".codex/rules/default.rules", "")
			p.writeHome(".claude/settings.json", toJSON(doc{"permissions": doc{"allow": []string{"Bash"}}, "sandbox": doc{"enabled": true, "failIfUnavailable": true}}))
			p.init()
			c := p.converse()
			c.heavyCommandQueuesAndIsContained()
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
	if job.Outcome != protocol.Exited || job.MemoryEnforced != (job.MemoryLimit > 0) || job.Deadline.IsZero() || !strings.HasPrefix(job.Owner, c.adapter+":") {
		c.T.Errorf("the check has no outcome, limit, deadline or owner: %+v", job)
	}
}

// permissionRulesHold wants checks to wait as they are written, although the config asks for the rewrite.
func (c *conversation) permissionRulesHold() {
	for _, command := range []string{"make test-forbidden", "make test && make test-forbidden"} {
		c.expect(command, c.shell(command), c.forbidden)
		if forbidden, other := c.took("ran-test-forbidden"), c.took("ran-test"); forbidden || other {
			c.T.Errorf("`%s` ran against the user's deny rule", command)
		}
	}
	c.heavyCommandWaitsAndIsContained()
}
