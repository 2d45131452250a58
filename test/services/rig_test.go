//go:build linux

package services

import (
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const mib = 1 << 20

// server holds $HOLD MiB, and writes its pid once it listens.
const server = `globalThis.held = Buffer.alloc((process.env.HOLD ?? 0) * 2 ** 20, 1);
require("net").createServer(socket => socket.on("error", () => {})).listen(process.env.PORT, "127.0.0.1",
	() => require("fs").writeFileSync("server.pid", process.pid + "\n"));`

// A project has a private daemon, and a package whose test runs until the file "done" is there.
type project struct {
	*testutil.Env
	port string
}

func newProject(t *testing.T, config ...string) project {
	testutil.NeedProgram(t, "npm")
	t.Parallel()
	p := project{testutil.New(t), testutil.FreePort(t)}
	t.Cleanup(func() { testutil.EndProcessesIn(t, p.Dir) })
	p.Config(strings.Join(config, "\n"))
	p.UseToolsOffline()
	p.Vars = append(p.Vars, "PORT="+p.port)
	p.Write("package.json", `{"scripts": {"build": "sleep 1", "start": "node server.js", "dev": "node server.js", "test": "sh test.sh"}}`)
	p.Write("server.js", server)
	p.Write("test.sh", "echo $$ >test.pid; until [ -e done ]; do sleep 0.1; done")
	return p
}

// withoutRoot leaves the daemon what a plain user's has in a container: no tracer and no cgroup.
func (p project) withoutRoot() { p.Vars = append(p.Vars, "TOLLRUN_PORTABLE=1") }

const noTracer = `evidence.tracer = "none"`

// outlastAnOrphan returns once the grace has passed for all that ended before.
func (p project) outlastAnOrphan() {
	p.T.Helper()
	h := p.Harness()
	expectPassed(p.T, h.Run("sleep 900 >/dev/null 2>&1 & echo $! >orphan.pid"))
	orphan := p.AwaitProcess("orphan.pid")
	p.AwaitHolder(orphan, "a job", func(protocol.Job) bool { return true })
	h.Exit()
	testutil.Eventually(p.T, "a plain orphan to end", func() bool { return !orphan.Alive() })
}

func isService(job protocol.Job) bool { return job.Kind == protocol.Service && len(job.Ports) > 0 }

func expectPassed(t testing.TB, result standin.Result) {
	t.Helper()
	if result.Code != 0 || result.Model != "" {
		t.Fatalf("got %+v, want it to pass with nothing said", result)
	}
}
