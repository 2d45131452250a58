//go:build harness && linux

package harness

import (
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// mcpServer offers no tool, and lives until its stdin ends.
const mcpServer = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: [] },
  }[method];
  const error = result ? undefined : { code: -32601, message: "no such method" };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result, error }));
});
`

// runUntilStopped is shell for a command that tollrun will stop.
func (c *conversation) runUntilStopped(command string) string {
	call := c.run(command)
	if c.adapter == "opencode" { // it notices that a signal has ended its shell only at the call's timeout
		call.arguments["timeout"] = 10_000
	}
	c.play(call)
	return c.hear()
}

func (c *conversation) hogIsStoppedAndExplained() {
	// dd takes one block and no more, so the machine is safe even if tollrun fails.
	c.Write("crunch", "#!/bin/sh\ndd if=/dev/zero bs=700M count=1 | sleep 20\n: >survived\n")
	heard := c.runUntilStopped("./crunch")
	job := c.await("./crunch", protocol.Completed)
	c.expect("hog", heard, "tollrun stopped job "+job.ID, "memory", "dd")
	if job.Outcome != protocol.OOM || c.took("survived") {
		c.T.Errorf("the hog ended as %+v", job)
	}
}

func (c *conversation) deadlineIsExplainedBehindAPipe() {
	config := c.take(".tollrun.toml")
	defer c.Write(".tollrun.toml", config)
	c.Write(".tollrun.toml", config+"[admission.resources.build]\ndeadline = \"1s\"\n")
	heard := c.runUntilStopped("make test-slow 2>&1 | grep FAIL || echo no failures")
	job := c.AwaitJob("the check to meet its deadline", func(j protocol.Job) bool { return j.Outcome == protocol.Deadline })
	c.expect("deadline", heard, "tollrun stopped job "+job.ID, "deadline")
}

func (c *conversation) serverIsCounted() {
	job := c.AwaitJob("the MCP server to be a job", func(j protocol.Job) bool {
		return j.Kind == protocol.Helper && j.Memory > 0 && strings.Contains(strings.Join(j.Command, " "), "notes-server.js")
	})
	reply, err := c.Client().Ask(protocol.Request{Op: protocol.OpSessions}, testutil.Patience)
	testutil.Must(c.T, err)
	sessions := reply.Sessions
	if len(sessions) != 1 || sessions[0].PID != c.pid || !slices.Contains(sessions[0].Jobs, job.ID) || sessions[0].Memory <= sessions[0].HarnessMemory {
		c.T.Errorf("job %s is not counted for harness %d: %+v", job.ID, c.pid, sessions)
	}
}

// devServerIsCleanedUp kills the harness, which on its own would leave the server's worker running.
func (c *conversation) devServerIsCleanedUp() {
	c.Write("dev-server", "#!/bin/sh\nsleep 600 &\nwait\n")
	c.play(c.leave("./dev-server"))
	c.hear()
	var job protocol.Job
	testutil.Eventually(c.T, "the server's worker to start", func() bool {
		job = c.AwaitJob("the server to be a job", func(j protocol.Job) bool { return strings.Contains(j.Label, "dev-server") && j.Ended.IsZero() })
		return slices.ContainsFunc(job.Processes, func(p protocol.Process) bool { return strings.HasPrefix(p.Command, "sleep") })
	})
	c.kill()
	testutil.Eventually(c.T, "the server's processes to end", func() bool {
		return !slices.ContainsFunc(job.Processes, func(p protocol.Process) bool { return testutil.Running(p.PID) })
	})
	// A sandbox takes its processes with it, and leaves tollrun nothing to do.
	if !c.sandboxed {
		c.AwaitJob("the orphan to be cancelled", func(j protocol.Job) bool { return j.ID == job.ID && j.Outcome == protocol.Cancelled })
	}
}
