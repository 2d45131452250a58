//go:build linux && guest

package admission

import (
	"strings"
	"testing"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
)

func TestKernelFullPoolCostsOneJobAndRaisesItsEstimate(t *testing.T) {
	e := newEnv(t, "150MiB", 4)
	e.NeedCgroup()
	bystander := submit(e, holding(50)).awaitSize(50)
	victim := submit(e, holding(120))
	victim.await("to be stopped", func(job protocol.Job) bool { return job.State == protocol.Completed }) // and not to end between two samples
	if job := victim.finish(protocol.ExitOOM); job.Outcome != protocol.OOM || !strings.Contains(victim.stderr.String(), "pool") {
		t.Errorf("outcome %s, and it was told: %s", job.Outcome, &victim.stderr)
	}

	retry := submit(e, holding(120))
	retry.wantWaiting("no memory in the pool")
	bystander.finish(0)
	retry.awaitSize(120).finish(0)
}

func TestGuestMemoryTakenOutsideHoldsJobsBack(t *testing.T) {
	e := newEnv(t, "75%", 4)
	teach(e, 300)
	memory, err := new(cgroup.MachineReader).Read()
	testutil.Must(t, err)
	outsider := e.Command("sh", "-c", ballast.Script(int(memory.Available/mib)-330, "echo; "+untilDone))
	stdin, err := outsider.StdinPipe()
	testutil.Must(t, err)
	defer stdin.Close()
	ready, err := outsider.StdoutPipe()
	testutil.Must(t, err)
	testutil.Must(t, outsider.Start())
	_, err = ready.Read(make([]byte, 1))
	testutil.Must(t, err)

	// With nothing that could finish and free memory, waiting would gain nothing.
	alone := submit(e, holding(150)).awaitSize(150)
	large := submit(e, holding(300))
	large.wantWaiting("the machine")

	// No job ends, so the daemon has to notice this by itself.
	stdin.Close()
	testutil.Must(t, outsider.Wait())
	large.awaitRunning()
	large.finish(0)
	alone.finish(0)
}
