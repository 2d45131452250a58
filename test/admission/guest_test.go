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

// takeOutside has a program that is no job hold memory.
func takeOutside(e *testutil.Env, mebibytes int) (free func()) {
	outsider := e.Command("sh", "-c", ballast.Script(mebibytes, "echo; "+untilDone))
	stdin, err := outsider.StdinPipe()
	testutil.Must(e.T, err)
	e.T.Cleanup(func() { stdin.Close() })
	ready, err := outsider.StdoutPipe()
	testutil.Must(e.T, err)
	testutil.Must(e.T, outsider.Start())
	_, err = ready.Read(make([]byte, 1))
	testutil.Must(e.T, err)
	return func() {
		stdin.Close()
		testutil.Must(e.T, outsider.Wait())
	}
}

func TestGuestMemoryTakenOutsideHoldsJobsBack(t *testing.T) {
	e := newEnv(t, "75%", 4)
	teach(e, 300)
	// Pages that were just freed lie in the kernel's lists for each CPU, and count as available only later.
	var outsiders []func()
	for {
		memory, err := new(cgroup.MachineReader).Read()
		testutil.Must(t, err)
		if memory.Available <= 340*mib {
			break
		}
		outsiders = append(outsiders, takeOutside(e, int(memory.Available/mib)-330))
	}

	// With nothing that could finish and free memory, waiting would gain nothing.
	alone := submit(e, holding(150)).awaitSize(150)
	large := submit(e, holding(300))
	large.wantWaiting("the machine")

	// No job ends, so the daemon has to notice this by itself.
	for _, free := range outsiders {
		free()
	}
	large.awaitRunning()
	large.finish(0)
	alone.finish(0)
}
