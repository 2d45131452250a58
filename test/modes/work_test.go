//go:build guest && linux

package modes

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
)

// work says that it runs, reads a number of MiB, holds that much, and ends at the next line.
const work = `echo running; read mib; [ $mib = 0 ] && exit; exec 3<&0
dd if=/dev/zero bs=${mib}M count=1 status=none | { head -c1 >/dev/null; echo full; read end <&3; }`

// submit queues work for a resource. Each has another spelling of it, and so learns a size of its own.
func (s *shell) submit(t *testing.T, resource, label string, flags ...string) *command {
	t.Helper()
	text := work
	if resource == "wide" {
		text = strings.Replace(work, "count=1", "count=01", 1)
	}
	return s.start(t, fmt.Sprintf("tollrun admission run --resource %s --label %s %s -- sh -c '%s'", resource, label, strings.Join(flags, " "), text))
}

func (c *command) running() *command     { c.t.Helper(); return c.await("running\n") }
func (c *command) waiting() *command     { c.t.Helper(); return c.await("is waiting") }
func (c *command) grow(mib int) *command { c.t.Helper(); return c.tell(strconv.Itoa(mib)) }
func (c *command) finish()               { c.t.Helper(); c.tell("0").wantExit(0) }

func (c *command) wantHeldBack() {
	c.t.Helper()
	if result, _ := c.result(); result.Stdout != "" {
		c.t.Fatalf("it ran without a slot: %+v", result)
	}
}

// Every deployment must pass the checks below, as its least privileged user.

func wantAgent(t *testing.T, s *shell, want protocol.Agent) protocol.Agent {
	t.Helper()
	got := report[protocol.Agent](t, s, "daemon start")
	if got.Mode != want.Mode || got.Containment != "cgroup2" || got.ContainmentMissing != "" ||
		got.PoolEnforcer != want.PoolEnforcer || want.Tracer != "" && got.Tracer != want.Tracer {
		t.Fatalf("agent = %+v", got)
	}
	return got
}

// servesAStranger runs the checks that need the daemon to reach into another user's
// processes and files. It leaves the repository ~/repo.
func servesAStranger(t *testing.T, s *shell) {
	t.Run("cancel", func(t *testing.T) { cancelEndsTheTree(t, s) })
	t.Run("repository", func(t *testing.T) { repositoryIsObserved(t, s) })
	t.Run("sandbox", func(t *testing.T) { sandboxedCommandIsContained(t, s) })
	t.Run("adoption", func(t *testing.T) { unseenScanIsStopped(t, s) })
	t.Run("CPU weight", func(t *testing.T) { jobYieldsTheCPU(t, s) })
}

func memoryLimitHolds(t *testing.T, s *shell) {
	s.submit(t, "build", "hog", "--memory 24MiB").grow(96).wantExit(protocol.ExitOOM, "its memory limit of 24", "not a test failure")
	if job := s.job(t, "hog"); job.Outcome != protocol.OOM || !job.MemoryEnforced || job.Containment != "cgroup2" {
		t.Errorf("job = %+v", job)
	}
}

// The shell ends of SIGTERM by its own trap, and the daemon needs the kill that follows.
func cancelEndsTheTree(t *testing.T, s *shell) {
	const script = `trap "echo asked; exit" TERM; setsid sh -c "trap \"\" TERM; echo daemon \$\$; exec sleep 900" & wait`
	c := s.start(t, "tollrun admission run --resource build --label tree -- sh -c '"+script+"'").await("daemon")
	s.ok(t, "tollrun job cancel "+s.job(t, "tree").ID)
	said := strings.Fields(c.wantExit(protocol.ExitCancelled).Stdout)
	if len(said) != 3 || said[2] != "asked" {
		t.Fatalf("the job got no SIGTERM: %q", said)
	}
	if state := s.run(t, "cut -d' ' -f3 /proc/"+said[1]+"/stat").Stdout; state != "" && state != "Z\n" {
		t.Errorf("the daemon outlived its job, in state %s", state)
	}
}

// repositoryIsObserved needs the daemon to look into a directory that only the user can open.
func repositoryIsObserved(t *testing.T, s *shell) {
	s.ok(t, `umask 077; git init -q --template= ~/repo && cd ~/repo && seq 1000 >file && git add file &&
git -c user.name=test -c user.email=test@example.invalid commit -qm first && tollrun own --label repack -- git repack -qn`)
	if job := s.job(t, "repack"); job.Git == nil || job.Git.NewPacks != 1 || job.Git.Growth <= 0 {
		t.Errorf("job = %+v, git = %+v", job, job.Git)
	}
}

// poolKillsOne lets two jobs that were small last time outgrow a pool of 96 MiB
// together, by less than the kernel's limit allows.
func poolKillsOne(t *testing.T, first, second *shell) {
	first.submit(t, "wide", "lesson").finish()
	if second != first {
		second.submit(t, "wide", "lesson").finish()
	}
	large, small := first.submit(t, "wide", "large").running(), second.submit(t, "wide", "small").running()
	large.grow(72).await("full")
	small.grow(28).await("full")
	large.wantExit(protocol.ExitOOM, "memory pool of 96", "not a test failure")
	small.finish()
	if job := first.job(t, "large"); job.Outcome != protocol.OOM {
		t.Errorf("job = %+v", job)
	}
}

// config has a queue of one slot and a queue of two.
func config(pool string) string {
	return `[admission]
pool = "` + pool + `"
[admission.resources.build]
capacity = 1
[admission.resources.wide]
capacity = 2
[jobs]
grace = "500ms"
`
}

// wantQueue checks that a viewer sees one stranger's job hold the slot, and its own wait.
func wantQueue(t *testing.T, viewer *shell, holder, waiter string) {
	t.Helper()
	queue := report[protocol.Status](t, viewer, "admission status --resource build").Resources[0]
	if len(queue.Holders) != 1 || len(queue.Waiters) != 1 || queue.Waiters[0].Label != waiter {
		t.Fatalf("queue = %+v", queue)
	}
	got := queue.Holders[0]
	want := protocol.Job{User: holder, UID: got.UID, Resource: "build", State: protocol.Running, Created: got.Created, Foreign: true}
	if fmt.Sprint(got) != fmt.Sprint(want) || got.Created.IsZero() {
		t.Errorf("a stranger's job is shown as %+v", got)
	}
}

// wantOutOfReach tries every way to get at another's job.
func wantOutOfReach(t *testing.T, stranger *shell, job protocol.Job) {
	t.Helper()
	if job.ID == "" || stranger.job(t, job.Label).ID != "" {
		t.Fatalf("job %q is not listed for its own user only", job.Label)
	}
	for _, verb := range []string{"show", "wait", "cancel", "reap", "logs"} {
		if result := stranger.run(t, "tollrun job "+verb+" "+job.ID); result.Code == 0 || !strings.Contains(result.Stderr, "you have no job") {
			t.Errorf("job %s of a stranger's job: %+v", verb, result)
		}
	}
}
