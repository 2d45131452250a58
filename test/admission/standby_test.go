//go:build linux

package admission

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func (r *run) cgroups() (found []string) {
	// Other jobs' cgroups vanish during the walk.
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(entry.Name(), r.id) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

// awaitStandby waits until the job's held child is in its cgroup, with the job still queued.
func (r *run) awaitStandby() {
	r.env.T.Helper()
	r.await("to be contained while it waits", func(job protocol.Job) bool {
		cgroups, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", job.PID))
		return err == nil && job.State == protocol.Queued && strings.Contains(string(cgroups), r.id)
	})
}

func TestKernelFirstWaiterIsContainedEarly(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "1GiB", 1)
	e.NeedCgroup()
	holder := submit(e, "cat")
	cancelled, killed := submit(e, "touch ran"), submit(e, "touch ran")
	started, dismissed := submit(e, "cat"), submit(e, "touch ran")

	cancelled.awaitStandby()
	if early := killed.cgroups(); len(early) > 0 {
		t.Errorf("the second waiter has the cgroups %q", early)
	}
	e.Run("job", "cancel", cancelled.id)
	killed.awaitStandby()
	testutil.Must(t, killed.cmd.Process.Kill())
	started.awaitStandby()
	holder.finish(0)
	if job := started.awaitRunning(); job.Containment == "process-group" {
		t.Errorf("it started without its cgroup: %+v", job)
	}
	dismissed.awaitStandby()
	if result := e.Run("daemon", "stop", "--force"); result.Code != 0 {
		t.Fatalf("%+v", result)
	}

	for _, r := range []*run{cancelled, killed, started, dismissed} {
		_ = r.cmd.Wait() // each was ended
		if left := r.cgroups(); len(left) > 0 {
			t.Errorf("cgroups are left: %q", left)
		}
	}
	if _, err := os.Stat(filepath.Join(e.Dir, "ran")); err == nil {
		t.Error("a waiter ran without a slot")
	}
}
