//go:build linux

package stored

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// earlier returns the directory of an earlier release's programs. `make test-upgrade` builds the last one.
func earlier(t *testing.T) string {
	dir := os.Getenv("TOLLRUN_TEST_EARLIER_BIN")
	if dir == "" {
		t.Skip("needs the programs of an earlier release: make test-upgrade")
	}
	return dir
}

// install puts programs in dir as `make install` does: as new files.
func install(t *testing.T, from, dir string, programs ...string) {
	t.Helper()
	for _, name := range programs {
		testutil.Must(t, exec.Command("install", "-D", filepath.Join(from, name), filepath.Join(dir, name)).Run())
	}
}

func runningDaemon(e *testutil.Env) protocol.Agent {
	return testutil.JSON[protocol.Agent](e, "daemon", "status")
}

func TestAClientReplacesAnEarlierDaemonAndKeepsItsJobs(t *testing.T) {
	const hook = `echo '{"hook_event_name":"PreToolUse","session_id":"s","cwd":"/","tool_name":"Bash","tool_input":{"command":"git status"}}' | "$0" hook --adapter claude-code; :`
	for name, first := range map[string]string{"installed over, by a command": `"$0" jobs`, "installed over, by the hook": hook, "beside it, by a wrapper": `"$0" own -- true`} {
		t.Run(name, func(t *testing.T) {
			old, e := earlier(t), testutil.New(t)
			e.Config("admission.resources.build.capacity = 1\nevidence.tracer = \"none\"\n")
			bin := filepath.Join(e.UserHome, "bin")
			install(t, old, bin, "tollrun", "tollrund")
			var wrappers []*exec.Cmd
			for _, state := range []protocol.State{protocol.Running, protocol.Queued} {
				cmd := e.Command(filepath.Join(bin, "tollrun"), "admission", "run", "--resource", "build", "--label", string(state), "--",
					"sh", "-c", "until [ -e go ]; do sleep 0.05; done; exit 3", string(state))
				testutil.Must(t, cmd.Start())
				wrappers = append(wrappers, cmd)
				testutil.Eventually(t, "the job", func() bool {
					return strings.Contains(e.Finish(e.Command(filepath.Join(bin, "tollrun"), "jobs", "--json")).Stdout, `"state": "`+string(state))
				})
			}
			before, program := runningDaemon(e), e.Tollrun
			if strings.HasPrefix(name, "installed") {
				install(t, testutil.BinDir(t), bin, "tollrun", "tollrund")
				program = filepath.Join(bin, "tollrun")
			}

			var clients sync.WaitGroup
			for range 4 {
				clients.Go(func() {
					if said, err := e.Command("bash", "-c", first, program).CombinedOutput(); err != nil || strings.Contains(string(said), "daemon") {
						t.Errorf("%v: %s", err, said)
					}
				})
			}
			clients.Wait()
			if after := runningDaemon(e); after.PID == before.PID || after.Version == before.Version {
				t.Fatalf("was %+v, is %+v", before, after)
			}
			if live := testutil.JSON[[]protocol.Job](e, "jobs"); len(live) != 2 || live[0].State != protocol.Running || live[1].State != protocol.Queued {
				t.Fatalf("the jobs are now %+v", live)
			}
			e.Write("go", "")
			for i, cmd := range wrappers {
				_ = cmd.Wait()
				if job := e.Jobs()[i]; cmd.ProcessState.ExitCode() != 3 || job.ExitCode == nil || *job.ExitCode != 3 {
					t.Errorf("the wrapper ended with %v, and its job is %+v", cmd.ProcessState, job)
				}
			}
		})
	}
}

// A daemon of this protocol would understand every request, so only its file shows that it is outdated.
func TestADaemonOfThisProtocolIsReplacedOnceItsFileIsGone(t *testing.T) {
	earlier(t) // only the run that builds an earlier release has time to build this one
	old := t.TempDir()
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -X github.com/tollrun/tollrun/internal/version.Release=outdated", "-o", old, "../../cmd/...")
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	for _, upgrade := range []string{`install "$0"/tollrund "$1"`, `rm -r "$1"`} {
		e := testutil.New(t)
		bin := filepath.Join(e.UserHome, "bin")
		install(t, old, bin, "tollrun", "tollrund")
		testutil.Must(t, e.Command(filepath.Join(bin, "tollrun"), "status").Run())
		owner, peer := e.Harness(), e.Harness()
		call := owner.Start("echo $$ >pid; until [ -e go ]; do sleep 0.05; done")
		process := e.AwaitProcess("pid")
		job := e.AwaitHolder(process, "the call's job", func(protocol.Job) bool { return true })
		if before := runningDaemon(e); before.Version != "outdated" {
			t.Fatalf("before the upgrade: %+v", before)
		}

		testutil.Must(t, e.Command("sh", "-c", upgrade, testutil.BinDir(t), bin).Run())
		if kill := peer.Run("kill " + strconv.Itoa(process.PID)); !kill.Denied || kill.User != "" {
			t.Errorf("after %s, the first call: %+v", upgrade, kill)
		}
		if after := runningDaemon(e); after.Version == "outdated" {
			t.Errorf("after %s: %+v", upgrade, after)
		}
		if kept := testutil.JSON[protocol.Job](e, "job", "show", job.ID); kept.State != protocol.Running {
			t.Errorf("after %s: %+v", upgrade, kept)
		}
		e.Write("go", "")
		call.Wait()
	}
}

func TestAClientThatCannotReplaceTheDaemonSaysWhatToDo(t *testing.T) {
	for _, test := range []struct{ flags, beside, want string }{
		{"", testutil.BinDir(t), "systemctl restart tollrund"},
		{"--on-demand", earlier(t), "install the tollrund of this release"},
	} {
		e := testutil.New(t)
		e.Config("evidence.tracer = \"none\"\n")
		bin := filepath.Join(e.UserHome, "bin")
		install(t, testutil.BinDir(t), bin, "tollrun")
		install(t, test.beside, bin, "tollrund")
		daemon := e.Command(filepath.Join(earlier(t), "tollrund"), strings.Fields(test.flags)...)
		testutil.Must(t, daemon.Start())
		go daemon.Wait() //nolint:errcheck // the test's end stops it
		testutil.Eventually(t, "the daemon", func() bool { return e.Run("daemon", "status").Code == 0 })

		for args, code := range map[string]int{"jobs": 1, "own -- true": 0} {
			if result := e.Finish(e.Command(filepath.Join(bin, "tollrun"), strings.Fields(args)...)); result.Code != code || !strings.Contains(result.Stderr, test.want) {
				t.Errorf("%s: %+v", args, result)
			}
		}
		if runningDaemon(e).PID != daemon.Process.Pid {
			t.Error("the daemon was ended")
		}
	}
}
