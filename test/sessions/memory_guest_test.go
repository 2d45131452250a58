//go:build linux && guest

package sessions

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// Work that fits must pass, with default settings, and a kill by someone else must be explained.

// percentOfMemory is that share of what is available now, in MiB.
func percentOfMemory(t testing.TB, percent int64) int {
	machine, err := new(cgroup.MachineReader).Read()
	testutil.Must(t, err)
	return int(machine.Available * percent / 100 / mib)
}

// expectAllPass runs jobs that each take a share of the memory that is left once their sessions have begun.
func (r rig) expectAllPass(options standin.Options, count int, percent int64) {
	r.T.Helper()
	r.expectAllPassOf(options, count, percent, ballast.Script)
}

func (r rig) expectAllPassOf(options standin.Options, count int, percent int64, script func(mebibytes int, then string) string) {
	r.T.Helper()
	var harnesses []*standin.Harness
	for range count {
		harnesses = append(harnesses, r.HarnessWith(options))
	}
	r.Write("analyse", script(percentOfMemory(r.T, percent), "sleep 2; echo passed"))
	var calls []*standin.Call
	for _, h := range harnesses {
		calls = append(calls, h.Start("sh analyse"))
	}
	for _, call := range calls {
		if result := call.Wait(); result.Code != 0 || result.Output != "passed\n" {
			r.T.Errorf("%+v", result)
		}
	}
}

func (r rig) freezes() (count int) {
	for _, job := range r.Jobs() {
		count += len(r.ask(protocol.Request{Op: protocol.OpShow, ID: job.ID}).Job.Decisions)
	}
	return count
}

func loneJobPasses(t *testing.T, in setting) {
	forbidKernelOOM(t)
	r := newRig(t, in)
	r.expectAllPass(standin.Options{}, 1, 86)
	if r.freezes() > 0 {
		t.Error("it was frozen")
	}
}

func TestKernelALoneJobMayHaveNearlyAllThatIsAvailable(t *testing.T) { loneJobPasses(t, untraced) }
func TestGuestALoneJobWithNoCgroupMayToo(t *testing.T)               { loneJobPasses(t, noCgroup) }

func TestSwapTakesALoneJobThatIsLargerThanTheMachine(t *testing.T) {
	forbidKernelOOM(t)
	r := newRig(t, untraced)
	r.expectAllPass(standin.Options{}, 1, 125)
	if r.freezes() > 0 {
		t.Error("it was frozen")
	}
}

func TestSwapLetsJobsFinishThatCannotFitTwice(t *testing.T) {
	forbidKernelOOM(t)
	newRig(t, untraced).expectAllPass(standin.Options{}, 3, 70)
}

func TestSwapThreeSmallJobsAreNeverFrozen(t *testing.T)  { smallJobsRunFreely(t) }
func TestGuestThreeSmallJobsAreNeverFrozen(t *testing.T) { smallJobsRunFreely(t) }

func smallJobsRunFreely(t *testing.T) {
	r := newRig(t, untraced)
	r.expectAllPass(standin.Options{}, 3, 8)
	if n := r.freezes(); n > 0 {
		t.Errorf("%d freezes", n)
	}
}

func TestGuestAJobKeepsItsPageCache(t *testing.T) {
	r := newRig(t, untraced)
	// The host's files are the only ones in the guest that are not in memory already.
	const read, job = "(cd /usr/bin; ls -S | head -n 8 | xargs cat >/dev/null)", "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"
	r.Write("reread", "echo 1 >/proc/sys/vm/drop_caches; "+ballast.Script(percentOfMemory(t, 70), read+"; "+read+"; grep -E '^(file|pgsteal) ' "+job+"/memory.stat"))
	result := r.Harness().Run("sh reread")
	expectPassed(t, result)
	var cached, evictedPages int64
	if _, err := fmt.Sscanf(result.Output, "file %d\npgsteal %d", &cached, &evictedPages); err != nil || cached < 60*mib || evictedPages<<12 > cached/10 {
		t.Errorf("%v: %s", err, result.Output)
	}
}

func TestGuestPagesOfAHandedBackServerHoldNoJobUp(t *testing.T) {
	forbidKernelOOM(t)
	r := newRig(t, untraced)
	h := r.Harness()
	// It takes its memory inside the job, and only then the name of a shared server.
	r.Write("server", fmt.Sprintf(`vec($x, (%d << 20) - 1, 8) = 1; $x =~ tr/\0/a/; $0 = "tmux: server"; open P, ">server.pid"; print P $$; close P; sleep 900`, percentOfMemory(t, 25)))
	expectPassed(t, h.Run("setsid perl server >/dev/null 2>&1 & until [ -s server.pid ]; do sleep 0.2; done"))
	server := r.process("server")
	testutil.Eventually(t, "the hand-back", func() bool { return r.holderOf(server).Kind == protocol.Shared })
	r.expectAllPass(standin.Options{}, 1, 80)
	if !server.Alive() || r.freezes() > 0 {
		t.Errorf("the server lives: %v; %d freezes", server.Alive(), r.freezes())
	}
}

func TestGuestForkedWorkersDoNotMultiplyAJobsSize(t *testing.T) {
	for _, in := range []setting{untraced, noCgroup} {
		t.Run(in.name, func(t *testing.T) {
			r := newRig(t, in, `admission.pool = "430MiB"`)
			r.Write("pool.py", `import multiprocessing, time
data = b"a" * (350 << 20)
for _ in range(4):
    with multiprocessing.Pool(6) as pool: pool.map(time.sleep, [0.3] * 6)
`)
			expectPassed(t, r.Harness().Run("/usr/bin/python3 pool.py"))
		})
	}
}

func TestGuestAKillByTheKernelIsTold(t *testing.T) {
	r := newRig(t, untraced)
	h := r.Harness()
	call := h.Start(ballast.Script(100, "echo $$ >full.pid; sleep 900") + " | cat")
	r.jobOf(r.process("full"))
	// This makes the kernel act as if it had run out.
	if result := r.Bash("echo f >/proc/sysrq-trigger"); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	expectText(t, call.Wait().Model, "killed by the kernel", "not a test failure")
}

func TestSystemdAKillByEarlyoomIsTold(t *testing.T) {
	killer := exec.Command("earlyoom", "-r", "0", "-m", "20")
	r := newRig(t, untraced)
	defer r.Bash("systemctl start user@1000.service") // earlyoom may take the manager that other tests need
	testutil.Must(t, killer.Start())
	defer func() { _, _ = killer.Process.Kill(), killer.Wait() }()
	r.Write("steady.pl", `vec($x, (200 << 20) - 1, 8) = 1; open P, ">steady.pid"; print P $$; close P; sleep 900`)
	call := r.Harness().Start("perl steady.pl")
	r.jobOf(r.process("steady"))
	// The user's own program takes the rest, and earlyoom prefers the job for its score.
	outsider := r.Command("perl", "-e", `while (1) { push @all, "a" x (4 << 20); select undef, undef, undef, 0.02 }`)
	testutil.Must(t, outsider.Start())
	defer func() { _, _ = outsider.Process.Kill(), outsider.Wait() }()
	expectText(t, call.Wait().Model, "earlyoom", "not a test failure")
}

// underOOMD starts a rootless daemon beneath the user manager, which systemd-oomd watches with the given patience.
func underOOMD(t *testing.T, percent int, patience string) (rig, standin.Options) {
	const tester = 1000
	r := rigWithoutDaemon(t, setting{tracer: "none"})
	started := r.Bash(fmt.Sprintf(`set -e; mkdir -p /etc/systemd/oomd.conf.d
		printf '[OOM]\nDefaultMemoryPressureDurationSec=%s\n' >/etc/systemd/oomd.conf.d/zz.conf
		systemctl set-property --runtime user@1000.service ManagedOOMMemoryPressure=kill ManagedOOMMemoryPressureLimit=%d%%
		systemctl start user@1000.service
		systemctl restart systemd-oomd
		until oomctl | grep -q user@1000.service; do sleep 0.5; done`, patience, percent))
	if started.Code != 0 {
		t.Fatalf("%+v", started)
	}
	t.Cleanup(func() { r.Bash("systemctl stop systemd-oomd.socket systemd-oomd") })
	r.Vars = append(r.Vars, "XDG_RUNTIME_DIR=/run/user/1000")
	r.startDaemonAs(tester, "cgroup2")
	return r, standin.Options{User: &syscall.Credential{Uid: tester, Gid: tester}}
}

// It is far less patient here than on Ubuntu or Fedora, where it bears 50% for 20 s.
func TestSystemdRootlessLeasesSetOffNoOOMD(t *testing.T) {
	forbidKernelOOM(t)
	r, asTester := underOOMD(t, 25, "3s")
	r.expectAllPass(asTester, 4, 40)
	if r.freezes() == 0 {
		t.Error("no job reached its lease")
	}
}

func TestSystemdAKillByOOMDIsTold(t *testing.T) {
	r, asTester := underOOMD(t, 10, "1s")
	// The job stalls under a limit that it sets for itself, with cache to reclaim.
	stall := `sleep 2; job=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); echo 20M >$job/memory.high; tail /dev/zero & while :; do cat /usr/bin/bash /usr/bin/git >/dev/null; done`
	r.Write("stall", stall)
	expectText(t, r.HarnessWith(asTester).Run("sh stall").Model, "systemd-oomd", "not a test failure")
}
