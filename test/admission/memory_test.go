//go:build linux

package admission

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
)

func TestLargeJobWaitsForMemoryAndSmallOnePasses(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "200MiB", 4)
	teach(e, 110)
	teach(e, 20)

	first, second := submit(e, holding(110)), submit(e, holding(110))
	first.awaitRunning()
	if job := second.wantWaiting("no memory in the pool"); job.MemoryExpected < 110*mib || job.MemoryExpected > 140*mib {
		t.Errorf("a command of 110 MiB is expected to need %d MiB", job.MemoryExpected/mib)
	}
	small := submit(e, holding(20))
	small.awaitRunning()
	small.finish(0)
	second.wantWaiting("no memory in the pool")
	first.finish(0)
	second.finish(0)
}

func TestSmallJobsCannotStarveALargeOne(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "200MiB", 4)
	teach(e, 60)
	teach(e, 160)
	teach(e, 40)

	holder, large := submit(e, holding(60)), submit(e, holding(160))
	for range 8 {
		submit(e, holding(40)).awaitSize(40).finish(0)
	}
	ninth := submit(e, holding(40))
	ninth.wantWaiting("memory is kept")
	holder.finish(0)
	large.awaitRunning()
	large.finish(0)
	ninth.finish(0)
}

func TestSizesBelongToAProjectAndOutliveTheAgent(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "400MiB", 1)
	teach(e, 30)
	if result := e.Run("daemon", "stop"); result.Code != 0 {
		t.Fatalf("%+v", result)
	}

	holder, known := submit(e, "cat"), submit(e, holding(30))
	e.Dir = t.TempDir()
	unknown := submit(e, holding(30))
	if size := known.wantWaiting("slot").MemoryExpected; size < 30*mib || size > 50*mib {
		t.Errorf("after a restart, a command of 30 MiB is expected to need %d MiB", size/mib)
	}
	if size := unknown.wantWaiting("slot").MemoryExpected; size != 0 {
		t.Errorf("in another project it is expected to need %d MiB", size/mib)
	}
	for _, r := range []*run{holder, known, unknown} {
		r.finish(0)
	}
}

func TestFirstRunsThatTakeLittleRunTogether(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Config("[admission]\npool = \"1GiB\"\n")
	runs := []*run{submit(e, holding(20)), submit(e, holding(20)), submit(e, holding(20))}
	for _, r := range runs {
		r.awaitRunning()
	}
	for _, r := range runs {
		r.finish(0)
	}
}

func TestPageCacheIsNotASize(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "600MiB", 4)
	var disk unix.Statfs_t
	testutil.Must(t, unix.Statfs(e.Dir, &disk))
	if disk.Type == unix.TMPFS_MAGIC {
		t.Skip("needs a temporary directory on a disk")
	}
	teach(e, 300)

	script := "dd if=/dev/zero of=output bs=1M count=400 2>/dev/null; " + ballast.Script(10, "touch written; "+untilDone)
	writer := submit(e, script)
	testutil.Eventually(t, "the file", func() bool {
		_, err := os.Stat(filepath.Join(e.Dir, "written"))
		return err == nil
	})
	writer.awaitSize(10)
	beside := submit(e, holding(300))
	beside.awaitRunning()
	beside.finish(0)
	writer.finish(0)

	again := submit(e, script)
	if size := again.await("to be sized", func(job protocol.Job) bool { return job.MemoryExpected > 0 }).MemoryExpected; size > 40*mib {
		t.Errorf("a writer with a heap of 10 MiB is expected to need %d MiB", size/mib)
	}
	again.finish(0)
}
