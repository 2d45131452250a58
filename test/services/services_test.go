//go:build linux

package services

import (
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const longDeadline = `admission.resources.build.deadline = "1h"`

func TestAServerThatBeganInACheckIsAService(t *testing.T) {
	for name, call := range map[string]standin.Input{
		"timed out":  {Command: "npm run build && npm start", Timeout: 100 * time.Millisecond},
		"foreground": {Command: "npm run build && npm run start"},
		"background": {Command: "npm run build && npm start", Background: true},
		"nohup":      {Command: "npm run build && { nohup npm start >log 2>&1 & }"},
		"env":        {Command: "npm run build && env NODE_ENV=production npm start"},
		"no step":    {Command: "npm run build; start='npm start'; $start"},
		"nohup sh":   {Command: "nohup sh -c 'npm run build && npm start' >log 2>&1 &"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, longDeadline, "admission.resources.build.capacity = 1")
			p.Harness().Begin(call)
			job := p.AwaitHolder(p.AwaitProcess("server.pid"), "a service", isService)
			if !job.Deadline.IsZero() || !strings.HasSuffix(job.Label, " start") || fmt.Sprint(job.Ports) != "["+p.port+"]" {
				t.Errorf("%+v", job)
			}
			for _, command := range []string{"status", "jobs"} {
				if shown := p.Run(command).Stdout; !strings.Contains(shown, ":"+p.port) || !strings.Contains(shown, job.Label) {
					t.Errorf("%s shows:\n%s", command, shown)
				}
			}
			expectPassed(t, p.Harness().Run("npm run build")) // in the only slot
		})
	}
}

func TestADatabaseThatBeganInACheckIsAService(t *testing.T) {
	testutil.NeedProgram(t, "pg_ctl")
	p := newProject(t, longDeadline, `sessions.orphan_grace = "300ms"`)
	p.WrapPostgres()
	h := p.Harness()
	expectPassed(t, h.Run("initdb --no-sync --auth trust db"))
	const start = `npm install && pg_ctl -D db -l db/log -o "-p $PORT -k '' -h 127.0.0.1" start`
	if os.Geteuid() == 0 && p.Agent().Containment == "process-group" {
		// It runs as another user, whose environment proves nothing. Only its parent ties it
		// to the call, and whether a sample falls in pg_ctl's short life would be luck.
		p.Write("gated", "#!/bin/sh\necho $$ >gated.pid; until [ -e seen ]; do sleep 0.05; done\nexec "+testutil.FindProgram("postgres")+` "$@"`)
		call := h.Start(start + " -p ./gated")
		p.AwaitHolder(p.AwaitProcess("gated.pid"), "a job", func(protocol.Job) bool { return true })
		p.Write("seen", "")
		expectPassed(t, call.Wait())
	} else {
		expectPassed(t, h.Run(start))
	}
	postgres := p.AwaitProcess("db/postmaster.pid")
	if job := p.AwaitHolder(postgres, "a service", isService); !job.Deadline.IsZero() || strings.Contains(job.Label, "npm install") {
		t.Errorf("%+v", job)
	}
	h.Exit()
	p.outlastAnOrphan()
	if stopped := p.Bash("pg_ctl -D db stop"); stopped.Code != 0 {
		t.Errorf("it did not outlive its session: %+v", stopped)
	}
}

func TestADeadlineEndsTheCheckAndLeavesTheServerBesideIt(t *testing.T) {
	p := newProject(t, `admission.resources.build.deadline = "10s"`)
	call := p.Harness().Start("node server.js >log 2>&1 & until [ -s server.pid ]; do sleep 0.1; done; npm test")
	server, test := p.AwaitProcess("server.pid"), p.AwaitProcess("test.pid")
	if result := call.Wait(); result.Code == 0 || !strings.Contains(result.Model, "deadline of 10s") {
		t.Errorf("%+v", result)
	}
	testutil.Eventually(t, "the check to end", func() bool { return !test.Alive() })
	p.AwaitHolder(server, "a service", isService)
}

func TestAKeptJobHasNoDeadline(t *testing.T) {
	p := newProject(t, longDeadline)
	p.Harness().Start("npm test")
	test := p.AwaitProcess("test.pid")
	job := p.AwaitHolder(test, "a deadline", func(job protocol.Job) bool { return !job.Deadline.IsZero() })
	p.Run("job", "keep", job.ID)
	p.AwaitHolder(test, "no deadline", func(job protocol.Job) bool { return job.Kept && job.Deadline.IsZero() })
}

func TestAServicesMemoryIsNotLearned(t *testing.T) {
	p := newProject(t, "admission.resources.build.capacity = 1")
	p.Vars = append(p.Vars, "HOLD=300")
	h := p.Harness()
	const text = "npm test && npm start"
	p.Write("test.sh", "sleep 1")
	call := h.Start(text)
	first := p.AwaitHolder(p.AwaitProcess("server.pid"), "a large service", func(job protocol.Job) bool { return isService(job) && job.Memory > 300*mib })
	p.Run("job", "cancel", first.ID)
	call.Wait()

	p.Run("pause") // a waiter shows what it is expected to need
	h.Start(text)
	if second := p.AwaitJob("a waiter", func(job protocol.Job) bool { return job.Place > 0 }); second.MemoryExpected == 0 || second.MemoryExpected > 150*mib {
		t.Errorf("it is expected to need %d MiB", second.MemoryExpected/mib)
	}
}

func TestAResumedConversationTakesItsServerBack(t *testing.T) {
	p := newProject(t, `sessions.orphan_grace = "5s"`)
	first := p.Harness()
	first.Background("npm run dev")
	server := p.AwaitProcess("server.pid")
	before := p.AwaitHolder(server, "a service", isService)
	first.Exit()
	resumed := p.HarnessWith(standin.Options{Session: first.Session})
	p.outlastAnOrphan()
	if after := p.AwaitHolder(server, "a service", isService); after.Orphan || after.Session == before.Session {
		t.Errorf("%+v", after)
	}
	resumed.Exit()
	testutil.Eventually(t, "the server to end with the second harness", func() bool { return !server.Alive() })
}

func TestAnOrphanedServerLivesWhileSomeoneIsConnected(t *testing.T) {
	p := newProject(t, `sessions.orphan_grace = "300ms"`)
	h := p.Harness()
	h.Background("npm run dev")
	server := p.AwaitProcess("server.pid")
	p.AwaitHolder(server, "a service", isService)
	// It connects after the daemon has last looked.
	browser, err := net.Dial("tcp", "127.0.0.1:"+p.port)
	testutil.Must(t, err)
	h.Exit()
	p.outlastAnOrphan()
	if !server.Alive() {
		t.Fatal("it was ended while in use")
	}
	browser.Close()
	testutil.Eventually(t, "the server to end", func() bool { return !server.Alive() })
}

// The harness exits as the daemon finds the server, or just before or after.
func TestANohupServerOutlivesAHarnessThatExitsAtOnce(t *testing.T) {
	for _, ending := range []string{"grace", "clean"} {
		t.Run(ending, func(t *testing.T) {
			p := newProject(t, noTracer, map[string]string{"grace": `sessions.orphan_grace = "100ms"`}[ending])
			p.withoutRoot()
			p.Write("server.js", "setTimeout(() => {}, 900e3)")
			var servers []proc.Process
			for delay := time.Duration(0); delay <= 140*time.Millisecond; delay += 20 * time.Millisecond {
				h, file := p.Harness(), delay.String()+".pid"
				expectPassed(t, h.Run("nohup npm run dev >/dev/null 2>&1 & echo $! >"+file))
				time.Sleep(delay)
				h.Exit()
				if ending == "clean" {
					if cleaned := testutil.JSON[[]protocol.Job](p.Env, "clean"); len(cleaned) > 0 {
						t.Fatalf("clean ended %+v", cleaned)
					}
				}
				servers = append(servers, p.AwaitProcess(file))
			}
			if ending == "grace" {
				p.outlastAnOrphan()
			}
			for _, server := range servers {
				p.AwaitHolder(server, "a kept job", func(job protocol.Job) bool { return job.Kept })
			}
		})
	}
}
