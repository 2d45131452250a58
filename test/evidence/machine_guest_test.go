//go:build guest && linux

package evidence

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func stepClock(t *testing.T, by time.Duration) {
	set := func(by time.Duration) {
		now := syscall.NsecToTimeval(time.Now().Add(by).UnixNano())
		testutil.Must(t, syscall.Settimeofday(&now))
	}
	set(by)
	t.Cleanup(func() { set(-by) })
}

// killDaemon lets the next daemon start only after meanwhile has run.
func killDaemon(e *testutil.Env, meanwhile func()) {
	pid := e.Agent().PID
	lock, err := os.Open(e.Home.AgentLock())
	testutil.Must(e.T, err)
	testutil.Must(e.T, errors.Join(syscall.Kill(pid, syscall.SIGKILL), syscall.Flock(int(lock.Fd()), syscall.LOCK_EX)))
	meanwhile()
	lock.Close()
	e.Agent()
}

func detach(e *testutil.Env, args ...string) (id string) {
	return strings.TrimSpace(e.Run(append([]string{"admission", "run", "--resource", "build", "--detach"}, args...)...).Stdout)
}

// To the daemon, a machine that has slept is a clock that was stepped on.
func TestGuestNoDurationFollowsTheWallClock(t *testing.T) {
	for _, by := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		t.Run(by.String(), func(t *testing.T) {
			e := testutil.New(t)
			e.Config("admission.resources.build.capacity = 1\nsessions.orphan_grace = \"30m\"\nevidence.tracer = \"none\"\n")
			began, h := time.Now(), e.Harness()
			h.Run("sleep 901 >/dev/null 2>&1 &")
			e.AwaitJob("the leftover", func(j protocol.Job) bool { return j.Owner == h.Owner() })
			h.Exit()
			e.AwaitJob("the orphan", func(j protocol.Job) bool { return j.Orphan })
			running := detach(e, "--deadline", "30m", "--", "sleep", "902")
			waiting := detach(e, "--wait", "30m", "--", "true")
			e.Run("pause", "--for", "30m")

			check := func(when string) {
				t.Helper()
				near := func(what string, at time.Time, want time.Duration) {
					if (time.Until(at) - want).Abs() > time.Since(began)+2*time.Second {
						t.Errorf("%s, %s is in %s, want %s", when, what, time.Until(at), want)
					}
				}
				live := testutil.JSON[[]protocol.Job](e, "jobs")
				if len(live) != 3 {
					t.Fatalf("%s, the jobs are %+v", when, e.Jobs())
				}
				for _, job := range live {
					near("the creation of "+job.Label, job.Created, 0)
					if job.ID == running {
						near("the deadline", job.Deadline, 30*time.Minute)
					}
				}
				pause := testutil.JSON[protocol.Status](e, "admission", "status").Pause
				if pause == nil {
					t.Fatalf("%s, the pause is over", when)
				}
				near("the end of the pause", pause.Until, 30*time.Minute)
			}
			stepClock(t, by)
			check("after a step")
			killDaemon(e, func() {})
			check("after a restart")
			killDaemon(e, func() { stepClock(t, by) })
			check("after a step with no daemon")

			e.Run("resume")
			e.Run("job", "cancel", running)
			for _, id := range []string{running, waiting} {
				job := e.AwaitJob("its end", func(j protocol.Job) bool { return j.ID == id && j.State == protocol.Completed })
				if took := job.Ended.Sub(job.Created); took < 0 || max(took.Seconds(), job.WaitedSeconds) > time.Since(began).Seconds()+2 {
					t.Errorf("it took %s: %+v", took, job)
				}
			}
		})
	}
}

func TestGuestAnAcknowledgedJobOutlastsTheStore(t *testing.T) {
	e := testutil.New(t)
	e.Config("admission.resources.build.capacity = 1\nevidence.tracer = \"none\"\n")
	pid := e.Agent().PID
	// The shell stops the daemon the moment it has the second id.
	ids := strings.Fields(e.Bash(fmt.Sprintf(`run() { tollrun admission run --resource build --detach "$@"; }
		run --deadline 20s -- sleep 900; run -- true | { read -r id; kill -STOP %d; echo $id; }`, pid)).Stdout)
	copied, _ := os.ReadFile(e.Home.Store() + "-live.json")
	if len(ids) != 2 || !strings.Contains(string(copied), ids[0]) || !strings.Contains(string(copied), ids[1]) {
		t.Errorf("the ids are %q, and the copy is %s", ids, copied)
	}
	e.Bash(`for file in "$TOLLRUN_HOME"/tollrun.db{,-wal}; do yes damage | head -c 9000 >"$file"; done`)
	testutil.Must(t, syscall.Kill(pid, syscall.SIGKILL))
	e.Agent()
	for i, want := range []protocol.Outcome{protocol.Deadline, protocol.Exited} {
		if job := e.AwaitJob("its end", func(j protocol.Job) bool { return j.ID == ids[i] && j.State == protocol.Completed }); job.Outcome != want {
			t.Errorf("want %s: %+v", want, job)
		}
	}
}

func TestGuestOnlyAJobThatWritesAtTheFloorIsStopped(t *testing.T) {
	const mib = 1 << 20
	e := testutil.New(t)
	disk := filepath.Join(e.Dir, "disk")
	testutil.Must(t, errors.Join(os.Mkdir(disk, 0o777), syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=200m")))
	defer syscall.Unmount(disk, syscall.MNT_DETACH) //nolint:errcheck // the guest is thrown away
	h := e.Harness()
	for range 3 {
		if r := h.Run("dd if=/dev/zero of=disk/file bs=1M count=170 && sleep 1 && rm disk/file"); r.Code != 0 || r.Model != "" {
			t.Errorf("a write that leaves 30 MiB: %+v", r)
		}
		// Its last write alone takes it past the floor.
		if r := h.Run("dd if=/dev/zero of=disk/file bs=1M count=179 && sleep 1 && fallocate -l 2M disk/more && sleep 1 && rm disk/*"); r.Code != 0 {
			t.Errorf("a write that is over: %+v", r)
		}

		r := h.Run("dd if=/dev/zero of=disk/file bs=1M")
		var left syscall.Statfs_t
		testutil.Must(t, syscall.Statfs(disk, &left))
		free := int64(left.Bavail) * left.Bsize
		var wrote float64
		_, said, _ := strings.Cut(r.Model, "it wrote ")
		_, _ = fmt.Sscanf(said, "%fMiB", &wrote) // it stays 0
		t.Logf("%d MiB are left, and it says %.0f were written", free/mib, wrote)
		// It is measured while it writes, so the figure can lag by a slice of its time.
		if free <= 0 || free > 20*mib || wrote < 0.9*float64(200-free/mib) {
			t.Errorf("an endless write left %d MiB: %+v", free/mib, r)
		}
		e.Bash("rm disk/file")
	}
}

func TestGuestTheJobThatHoldsAllOfInotifyIsNamed(t *testing.T) {
	// System calls 253 and 254 are inotify_init and inotify_add_watch.
	for short, script := range map[string]string{
		"instances": `1 while syscall(253) >= 0`,
		"watches":   `$fd = syscall(253); for $dir (</proc/sys/*/*>) { syscall(254, $fd, $dir, 2) }`,
	} {
		t.Run(short, func(t *testing.T) {
			limit := "/proc/sys/fs/inotify/max_user_" + short
			was, err := os.ReadFile(limit)
			testutil.Must(t, errors.Join(err, os.WriteFile(limit, []byte("40"), 0)))
			defer os.WriteFile(limit, was, 0) //nolint:errcheck // the guest is thrown away
			e := testutil.New(t)
			h := e.Harness()
			if said := e.Run("status").Stderr; strings.Contains(said, "inotify") {
				t.Errorf("with room left: %s", said)
			}
			h.Helper("exec perl -e '" + script + `; open F, ">taken"; sleep 900'`)
			job := e.AwaitJob("the helper", func(j protocol.Job) bool {
				_, err := os.Stat(filepath.Join(e.Dir, "taken"))
				return err == nil && j.Kind == protocol.Helper
			})
			for _, command := range []string{"status", "doctor"} {
				wantWords(t, e.Bash("tollrun "+command+" 2>&1").Stdout, "inotify "+short, "tollrun job cancel "+job.ID)
			}
		})
	}
}

func TestGuestDoctorSaysWhenItCannotSeeAWindowsDrive(t *testing.T) {
	e := testutil.New(t)
	e.Agent()
	e.Write("release", "6.6.87.2-microsoft-standard-WSL2\n")
	wantWords(t, e.Bash("unshare -m sh -c 'mount --bind release /proc/sys/kernel/osrelease && tollrun doctor'").Stdout, "no Windows drive is mounted")
}
