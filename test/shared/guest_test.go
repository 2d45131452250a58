//go:build linux && guest

package shared

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
)

// forbidKernelOOM fails the test if the kernel kills for memory during it.
func forbidKernelOOM(t *testing.T) {
	kills := func() string {
		stat, err := os.ReadFile("/proc/vmstat")
		testutil.Must(t, err)
		_, rest, _ := strings.Cut(string(stat), "oom_kill ")
		return strings.Fields(rest)[0]
	}
	before := kills()
	t.Cleanup(func() {
		if kills() != before {
			t.Error("the kernel's OOM killer ran")
		}
	})
}

func TestGuestARunawayInTmuxEndsAlone(t *testing.T) {
	withAndWithoutRoot(t, func(t *testing.T, r rig) {
		forbidKernelOOM(t)
		owner, peer := r.Harness(), r.Harness()
		// The steady pane is the largest that stays, and has written the most.
		call, server := r.startTmux(owner, "echo $$ >steady.pid; head -c 300M /dev/zero >/dev/null; "+ballast.Script(200, "sleep 900"), "")
		expectPassed(t, call.Wait())
		steady := r.AwaitProcess("steady.pid")
		r.AwaitHolder(server, "the steady pane", func(job protocol.Job) bool { return job.Kind == protocol.Shared && job.Memory > 200*mib })
		expectPassed(t, peer.Run(tmux+"new-window -n shell 'echo $$ >shell.pid; exec sh -i'"))
		shell := r.AwaitProcess("shell.pid")

		r.Write("forks", "sh forks & sleep 900")
		if mounted := r.Bash("mkdir disk && mount -t tmpfs -o size=150m none disk"); mounted.Code != 0 {
			t.Fatalf("%+v", mounted)
		}
		defer r.Bash("umount -l disk")
		for _, runaway := range []struct{ text, says string }{
			{"dd if=/dev/zero of=/dev/null bs=1800M", "memory"},
			{"sh forks", "processes and threads"},
			{"while head -c 8M /dev/zero; do sleep 0.02; done | cat >disk/full", "filling the disk"},
		} {
			t.Log(runaway.text)
			said := peer.Run(tmux + "send-keys -t shell '" + runaway.text + "' Enter").Model
			if said == "" {
				said = r.hear(peer)
			}
			expectText(t, said, runaway.says, "not a test failure")
			expectText(t, r.hear(owner), runaway.says)
			if !server.Alive() || !steady.Alive() || !shell.Alive() {
				t.Fatalf("%s took others along: %s", runaway.text, said)
			}
		}
	}, "jobs.max_processes = 100")
}

func TestGuestIdleBuildDaemonsGiveWayToACheck(t *testing.T) {
	forbidKernelOOM(t)
	r := newRig(t)
	machine, err := new(cgroup.MachineReader).Read()
	testutil.Must(t, err)
	share := int(machine.Available / 7 / mib)
	// A JVM is too slow under emulation. This has a daemon's words, and its size.
	r.Write("daemon", ballast.Script(share, "echo $$ >$2.pid; sleep 900"))
	var daemons []proc.Process
	for i := range 5 {
		h := r.Harness()
		expectPassed(t, h.Run(fmt.Sprintf("setsid -f bash -c 'exec -a java sh daemon org.gradle.launcher.daemon.bootstrap.GradleDaemon %d' >/dev/null 2>&1", i)))
		daemons = append(daemons, r.AwaitProcess(fmt.Sprint(i, ".pid")))
		r.awaitShared(daemons[i])
		h.Exit()
	}
	for _, daemon := range daemons {
		r.awaitIdle(r.awaitShared(daemon).ID)
	}
	r.OnPath("tsc", ballast.Script(3*share, "echo checked"))
	if result := r.Harness().Run("tsc"); result.Output != "checked\n" || strings.Contains(result.Model, "killed") {
		t.Errorf("%+v", result)
	}
	alive := 0
	for _, daemon := range daemons {
		if daemon.Alive() {
			alive++
		}
	}
	if alive == 0 || alive == len(daemons) {
		t.Errorf("%d daemons are left:\n%s", alive, r.Run("jobs", "--all").Stdout)
	}
}
