//go:build linux

package containers

import (
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const mib = 1 << 20

// A rig is a private daemon that is told of one engine.
type rig struct {
	*testutil.Env
	engine *engine // nil for a real one
}

func newRig(t *testing.T, socket, config string) rig {
	r := rig{Env: testutil.New(t)}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(r.Run("jobs", "--all").Stdout)
		}
	})
	r.Config(config)
	r.Vars = append(r.Vars, "DOCKER_HOST=unix://"+socket)
	return r
}

func newMockRig(t *testing.T, config string) rig {
	t.Parallel()
	engine := startEngine(t)
	r := newRig(t, engine.socket, config)
	r.engine = engine
	self, err := os.Executable()
	testutil.Must(t, err)
	testutil.Must(t, os.Symlink(self, r.Dir+"/docker"))
	return r
}

func (r rig) session() *standin.Harness {
	r.T.Helper()
	r.Agent() // a hook does not wait long for it to start
	h := r.Harness()
	testutil.Eventually(r.T, "the daemon to follow the engine", func() bool { return len(r.Agent().Engines) == 1 })
	return h
}

func (r rig) awaitContainer(name string, matches func(protocol.Job) bool) protocol.Job {
	r.T.Helper()
	return r.AwaitJob("container "+name, func(j protocol.Job) bool {
		return j.Kind == protocol.Container && strings.HasPrefix(j.Label, "container "+name+" ") && matches(j)
	})
}

func holds(mebibytes int64) func(protocol.Job) bool {
	return func(j protocol.Job) bool { return j.Memory >= mebibytes*mib }
}

func isOrphan(j protocol.Job) bool    { return j.Orphan }
func isCompleted(j protocol.Job) bool { return j.State == protocol.Completed }

// start has a session run a container of the mock engine, and returns what ends the call.
// No two tests may use one name: the other's client would put the owner in doubt.
func (r rig) start(h *standin.Harness, flags, name string, c container) (finish func()) {
	r.T.Helper()
	call := h.Start("./docker run " + flags + " --name " + name + " image")
	dismiss := r.engine.awaitClient(name)
	r.engine.run(name, c)
	r.awaitContainer(name, func(j protocol.Job) bool { return j.Memory == int64(c.mebibytes)*mib })
	return func() {
		dismiss()
		call.Wait()
	}
}

func TestADetachedContainerIsListedAndStaysUntilCleanAll(t *testing.T) {
	r := newMockRig(t, `sessions.orphan_grace = "1ms"`)
	h := r.session()
	r.engine.run("users", container{8000, 1})
	r.start(h, "-d", "db", container{5432, 300})()
	if used := testutil.JSON[protocol.Status](r.Env, "admission", "status").Pool.Used; used < 300*mib {
		t.Errorf("jobs use %d", used)
	}
	h.Exit()
	job := r.awaitContainer("db", isOrphan)
	if job.Owner != h.Owner() || !slices.Equal(job.Ports, []int{5432}) {
		t.Errorf("job = %+v", job)
	}

	// The next daemon has it too.
	daemon, err := os.FindProcess(r.Agent().PID)
	testutil.Must(t, err)
	testutil.Must(t, daemon.Kill())
	testutil.Eventually(t, "the next daemon", func() bool {
		return r.Run("daemon", "status").Code == 0 && r.Agent().PID != daemon.Pid
	})
	r.Run("clean")
	if listed := r.Run("status").Stdout; !r.engine.runs("db") || !strings.Contains(listed, "5432") || !strings.Contains(listed, "container db") {
		t.Fatalf("after clean: %s", listed)
	}
	if result := r.Run("clean", "--all"); result.Code != 0 || r.engine.runs("db") {
		t.Errorf("clean --all: %+v", result)
	}
	if asked := slices.Concat(r.engine.asked("users"), r.engine.asked("DELETE")); len(asked) > 0 {
		t.Errorf("the engine was asked %q", asked)
	}
}

func TestAnOrphanedContainerIsStoppedOnceNobodyUsesIt(t *testing.T) {
	r := newMockRig(t, `sessions.orphan_grace = "2s"`)
	server, err := net.Listen("tcp", "127.0.0.1:0")
	testutil.Must(t, err)
	defer server.Close()
	client, err := net.Dial("tcp", server.Addr().String())
	testutil.Must(t, err)
	defer client.Close()

	h := r.session()
	r.start(h, "", "used", container{server.Addr().(*net.TCPAddr).Port, 1})()
	r.start(h, "", "idle", container{1, 1})()
	h.Exit()
	if job := r.awaitContainer("idle", isCompleted); job.Outcome != protocol.Cancelled || r.engine.runs("idle") {
		t.Errorf("job = %+v", job)
	}
	if asked := r.engine.asked("used/stop"); len(asked) > 0 {
		t.Errorf("a container with a client: %q", asked)
	}
}

func TestAContainerIsLearnedAsItsCommandsSize(t *testing.T) {
	r := newMockRig(t, `admission.pool = "1GiB"`)
	h := r.session()
	finish := r.start(h, "", "tests", container{1, 600})
	r.engine.stop("tests")
	r.awaitContainer("tests", isCompleted)
	finish()
	wantLearned(r, h, "./docker run  --name tests image", 600)
}

// wantLearned starts a command again, and checks what is expected of it.
func wantLearned(r rig, h *standin.Harness, command string, mebibytes int64) {
	r.T.Helper()
	testutil.Eventually(r.T, "its first run to be over", func() bool {
		return !slices.ContainsFunc(r.Jobs(), func(j protocol.Job) bool { return !isCompleted(j) && j.Kind != protocol.Container })
	})
	r.Run("pause")
	call := h.Start(command)
	job := r.AwaitJob("the second run to wait", func(j protocol.Job) bool { return j.State == protocol.Queued })
	if job.MemoryExpected < mebibytes*mib || job.MemoryExpected > 2*mebibytes*mib {
		r.T.Errorf("job = %+v", job)
	}
	call.Interrupt()
	call.Wait()
	r.Run("resume")
}

func TestARunawayContainerIsStoppedAndItsModelIsTold(t *testing.T) {
	r := newMockRig(t, `admission.pool = "1GiB"`)
	h := r.session()
	call := h.Start("./docker run --name hog image")
	dismiss := r.engine.awaitClient("hog")
	r.engine.run("hog", container{1, 2000})
	if job := r.awaitContainer("hog", isCompleted); job.Outcome != protocol.OOM || r.engine.runs("hog") {
		t.Errorf("job = %+v", job)
	}
	dismiss()
	if told := call.Wait().Model; !strings.Contains(told, "container hog") {
		t.Errorf("the model hears %q", told)
	}
}

func TestAContainerThatTheUserMayHaveMadeIsNobodys(t *testing.T) {
	r := newMockRig(t, "")
	h := r.session()
	users := r.Command(r.Dir+"/docker", "run", "--name", "same", "image")
	testutil.Must(t, users.Start())
	defer users.Wait() //nolint:errcheck // only reaps it
	defer r.engine.awaitClient("same")()
	h.Start("./docker run --name same image")
	r.engine.awaitClient("same")
	r.engine.run("same", container{1, 1})

	r.start(h, "", "later", container{2, 1}) // events come in order
	if asked := r.engine.asked("containers/same"); len(asked) > 0 {
		t.Errorf("the engine was asked %q", asked)
	}
}

func TestAHungOrDeadEngineHoldsNothingUp(t *testing.T) {
	r := newMockRig(t, "")
	h := r.session()
	r.start(h, "-d", "hung", container{1, 1})()
	wantWork := func() {
		t.Helper()
		if result := h.Run("tollrun run -- tollrun jobs"); result.Code != 0 || !strings.Contains(result.Output, "tollrun jobs") {
			t.Errorf("result = %+v", result)
		}
	}

	r.engine.hung.Lock()
	before := len(r.engine.asked(""))
	testutil.Eventually(t, "a request that hangs", func() bool { return len(r.engine.asked("")) > before })
	wantWork()
	r.awaitContainer("hung", holds(1))
	r.engine.hung.Unlock()

	testutil.Must(t, r.engine.server.Close())
	r.awaitContainer("hung", isCompleted)
	wantWork()

	r.engine.listen()
	r.start(r.session(), "-d", "after", container{1, 1})()
}

func TestNoEngineIsFollowedWithoutASession(t *testing.T) {
	r := newMockRig(t, "")
	r.Run("run", "--", "true")
	if asked := r.engine.asked(""); len(asked) > 0 {
		t.Errorf("the engine was asked %q", asked)
	}
	r.session().Exit()
	testutil.Eventually(t, "the daemon to hang up", func() bool { return len(r.Agent().Engines) == 0 })
}
