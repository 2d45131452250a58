//go:build linux

package shared

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

var buildTools = flag.String("build-tools", "", "the conda environment with gradle, bazel and sccache")

// jvmPatience is for a first build on a busy machine.
const jvmPatience = 5 * time.Minute

func rigWithBuildTools(t *testing.T) rig {
	if *buildTools == "" {
		t.Skip("make test-shared runs it")
	}
	r := newRig(t)
	r.Vars[0] = "PATH=" + filepath.Join(*buildTools, "bin") + ":" + strings.TrimPrefix(r.Vars[0], "PATH=")
	r.Vars = append(r.Vars, "JAVA_HOME="+filepath.Join(*buildTools, "lib", "jvm"), "GRADLE_USER_HOME="+filepath.Join(r.UserHome, ".gradle"))
	return r
}

// expectedSize is what a command is expected to need. It fails the test unless the command takes a turn.
func (r rig) expectedSize(h *standin.Harness, text string) int64 {
	r.T.Helper()
	r.Run("pause")
	defer r.Run("resume")
	call := h.Start(text)
	defer call.Wait()
	defer call.Interrupt()
	return r.AwaitJob(text+" to wait", func(job protocol.Job) bool { return job.Place > 0 }).MemoryExpected
}

// The build has its daemon hold 400 MiB, and runs until the project has the file "done".
const gradleBuild = `def here = projectDir
tasks.register('build') {
	doLast {
		def held = (1..400).collect { def block = new byte[1000 * 1024]; Arrays.fill(block, (byte) 1); block }
		new File(here, 'daemon.pid').text = "${ProcessHandle.current().pid()}\n"
		while (!new File(here, 'done').exists()) { sleep 100 }
		println held.size()
	}
}`

const gradle = "gradle --offline build"

// gradleProject has a daemon of its own, since each gets another heap.
func (r rig) gradleProject(name, heap string) *standin.Harness {
	r.Write(name+"/settings.gradle", "")
	r.Write(name+"/gradle.properties", "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -Xmx"+heap)
	return r.HarnessWith(standin.Options{Dir: filepath.Dir(r.Write(name+"/build.gradle", gradleBuild)), Patience: jvmPatience})
}

// awaitGradleDaemon returns once a project's build has taken its memory.
func (r rig) awaitGradleDaemon(name string) proc.Process {
	r.T.Helper()
	file := name + "/daemon.pid"
	for began := time.Now(); time.Since(began) < jvmPatience; time.Sleep(time.Second) {
		if _, err := os.Stat(filepath.Join(r.Dir, file)); err == nil {
			break
		}
	}
	return r.AwaitProcess(file)
}

func TestGradle(t *testing.T) {
	r := rigWithBuildTools(t)
	first, second := r.gradleProject("first", "700m"), r.gradleProject("second", "701m")
	build := first.Start(gradle)
	idle := r.awaitGradleDaemon("first")
	idleJob := r.AwaitHolder(idle, "the daemon's memory", func(job protocol.Job) bool { return job.Kind == protocol.Shared && job.Memory > 400*mib })
	r.Write("first/done", "")
	expectPassed(t, build.Wait())
	if size := r.expectedSize(first, gradle); size < 450*mib {
		t.Errorf("the build is expected to need %s, and its daemon has %s", display.Size(size), display.Size(idleJob.Memory))
	}
	first.Exit()

	// The first daemon is idle while another build runs, whose own daemon only sleeps.
	build = second.Start(gradle)
	busy := r.awaitGradleDaemon("second")
	busyJob := r.awaitShared(busy)
	r.awaitIdle(idleJob.ID)
	expectText(t, r.Run("status").Stdout, idleJob.ID, busyJob.ID, "Gradle daemon")
	cleaned := r.Run("clean", "--all").Stdout
	expectText(t, cleaned, "Ended 1 idle build daemon", idleJob.ID, "MiB")
	if idle.Alive() || !busy.Alive() {
		t.Fatalf("the idle one is alive: %t, and the busy one: %t, after:\n%s", idle.Alive(), busy.Alive(), cleaned)
	}
	r.Write("second/done", "")
	expectPassed(t, build.Wait())
	expectPassed(t, r.gradleProject("first", "700m").Run(gradle))
}

func TestBazel(t *testing.T) {
	r := rigWithBuildTools(t)
	r.Write("MODULE.bazel", "")
	r.Vars = append(r.Vars, "LD_LIBRARY_PATH="+filepath.Join(*buildTools, "lib")) // for the helper that it unpacks
	h := r.Harness()
	// This command needs nothing from a registry. The package's own bazel is a script that starts no server.
	const info = `bazel-real --output_user_root="$HOME/bazel" info --repository_disable_download --registry="file://$PWD" server_pid >server.pid`
	t.Cleanup(func() { r.Bash(`chmod -R u+w "$HOME"`) })
	expectPassed(t, h.Run(info))
	server := r.AwaitProcess("server.pid")
	job := r.awaitShared(server)
	h.Exit()
	if r.Run("clean"); !server.Alive() {
		t.Fatal("it was ended as an orphan")
	}
	r.awaitIdle(job.ID)
	expectText(t, r.Run("clean", "--all").Stdout, "Bazel server")
	r.awaitGone("the server", server)
	expectPassed(t, r.Harness().Run(info))

	// On cgroup v1 Bazel makes cgroups beneath its job's, which must go with that.
	job = r.awaitShared(r.AwaitProcess("server.pid"))
	r.Run("job", "cancel", job.ID)
	if left := r.Bash("find /sys/fs/cgroup -name 'tollrun-job.*." + job.ID + "'").Stdout; left != "" {
		t.Errorf("left behind: %s", left)
	}
}

// slowCompiler takes 200 MiB for a file that it compiles, until the file "done" is there.
const slowCompiler = `case "$*" in *-c\ *)
	echo $PPID >server.pid
	dd if=/dev/zero ibs=200M obs=4k count=1 iflag=fullblock 2>/dev/null | { head -c 1 >/dev/null; until [ -e done ]; do sleep 0.1; done; }
esac
exec cc "$@"`

func TestSccache(t *testing.T) {
	r := rigWithBuildTools(t)
	r.Vars = append(r.Vars, "SCCACHE_SERVER_PORT="+testutil.FreePort(t), "SCCACHE_RECACHE=1")
	r.OnPath("gcc", slowCompiler)
	r.Write("a.c", "int a;")
	r.Write("Makefile", "build:\n\tsccache gcc -c a.c -o a.o\nserve:\n\tsccache --start-server; echo $$$$ >starter.pid; sleep 900\n")

	starter := r.Harness().Start("make serve")
	starterJob := r.AwaitHolder(r.AwaitProcess("starter.pid"), "its job", func(protocol.Job) bool { return true })
	h := r.Harness()
	build := h.Start("make build")
	server := r.AwaitProcess("server.pid")
	r.Run("job", "cancel", starterJob.ID)
	starter.Wait()
	job := r.AwaitHolder(server, "the compiler's memory", func(job protocol.Job) bool { return job.Kind == protocol.Shared && job.Memory > 200*mib })
	r.Run("clean", "--all")
	r.Write("done", "")
	if result := build.Wait(); result.Code != 0 || !server.Alive() {
		t.Fatalf("the server did not outlive its starter, or clean: %+v", result)
	}
	if size := r.expectedSize(h, "make build"); size < 190*mib {
		t.Errorf("the build is expected to need %s", display.Size(size))
	}
	r.awaitIdle(job.ID)
	expectText(t, r.Run("clean", "--all").Stdout, "sccache server")
	r.awaitGone("the server", server)
}
