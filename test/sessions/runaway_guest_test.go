//go:build linux && guest

package sessions

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/ballast"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

const (
	smallPool = `admission.pool = "300MiB"`
	// The default is half of the guest's limit, which an emulated machine takes minutes to reach.
	fewProcesses = "jobs.max_processes = 100"
)

func TestKernelRunawaysAreStoppedWithTheTracer(t *testing.T) {
	r := newRig(t, traced, smallPool, fewProcesses)
	r.NeedTracer()
	r.NeedCgroup()
	runawaysAreStopped(t, r, standin.Options{})
}

func TestGuestRunawaysAreStoppedWithNoCgroupAndNoRoot(t *testing.T) {
	testutil.Long(t)
	const nobody = 65534
	r := rigWithoutDaemon(t, setting{tracer: "auto"}, smallPool, fewProcesses)
	r.startDaemonAs(nobody, "process-group")
	runawaysAreStopped(t, r, standin.Options{User: &syscall.Credential{Uid: nobody, Gid: nobody}})
}

func TestSystemdRunawaysAreStoppedRootless(t *testing.T) {
	const tester = 1000
	r := rigWithoutDaemon(t, setting{tracer: "none"}, smallPool, fewProcesses)
	r.Vars = append(r.Vars, "XDG_RUNTIME_DIR=/run/user/1000")
	r.startDaemonAs(tester, "cgroup2")
	runawaysAreStopped(t, r, standin.Options{User: &syscall.Credential{Uid: tester, Gid: tester}})
}

func (r rig) startDaemonAs(uid uint32, containment string) {
	r.T.Helper()
	if given := r.Bash(fmt.Sprintf("chmod 755 ../.. && chown -R %d ..", uid)); given.Code != 0 {
		r.T.Fatalf("%+v", given)
	}
	start := r.Command(r.Tollrun, "daemon", "start")
	start.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	if result := r.Finish(start); result.Code != 0 || r.Agent().Containment != containment {
		r.T.Fatalf("%+v", result)
	}
}

// forbidKernelOOM fails the test if the kernel's machine-wide OOM killer runs during it.
func forbidKernelOOM(t *testing.T) {
	kills := func() int {
		log := make([]byte, 1<<20)
		n, err := unix.Klogctl(unix.SYSLOG_ACTION_READ_ALL, log)
		testutil.Must(t, err)
		return bytes.Count(log[:n], []byte("global_oom"))
	}
	before := kills()
	t.Cleanup(func() {
		if kills() > before {
			t.Error("the kernel's machine-wide OOM killer ran")
		}
	})
}

// steadyPeer holds memory in another session until the test ends, and must then still be there.
func (r rig) steadyPeer(options standin.Options, mebibytes int) {
	peer := r.HarnessWith(options)
	call := peer.Background(ballast.Script(mebibytes, "sleep 900"))
	r.await(peer, "the peer's memory", func(job protocol.Job) bool { return job.Memory >= int64(mebibytes-4)*mib })
	time.Sleep(1500 * time.Millisecond) // until it counts as steady
	r.T.Cleanup(func() {
		select {
		case <-call.Done():
			r.T.Errorf("the peer's job was ended: %+v", call.Wait())
		default:
		}
	})
}

// smallDisk mounts a tmpfs as "disk" in the project.
func (r rig) smallDisk(size string) string {
	disk := filepath.Join(r.Dir, "disk")
	testutil.Must(r.T, errors.Join(os.Mkdir(disk, 0o777), syscall.Mount("tmpfs", disk, "tmpfs", 0, "mode=1777,size="+size)))
	r.T.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) }) // the guest is thrown away
	return disk
}

func freeBlocks(t *testing.T, disk string) uint64 {
	var space unix.Statfs_t
	testutil.Must(t, unix.Statfs(disk, &space))
	return space.Bavail
}

func TestSystemdACallFillsNoDiskWhileItsTreeIsMade(t *testing.T) {
	const tester = 1000
	r := rigWithoutDaemon(t, setting{tracer: "none"})
	r.Vars = append(r.Vars, "XDG_RUNTIME_DIR=/run/user/1000")
	r.startDaemonAs(tester, "cgroup2")
	h := r.HarnessWith(standin.Options{User: &syscall.Credential{Uid: tester, Gid: tester}})
	disk := r.smallDisk("60m")

	// A rootless daemon needs the user's manager for each tree.
	signalManager := func(signal string) {
		if sent := r.Bash("systemctl kill --kill-whom=main -s " + signal + " user@1000.service"); sent.Code != 0 {
			t.Errorf("%+v", sent)
		}
	}
	signalManager("STOP")
	defer signalManager("CONT")
	atFirst := freeBlocks(t, disk)
	call := h.Start(`perl -e 'select undef, undef, undef, 0.02 while syswrite STDOUT, "x" x 500000' >disk/output`)
	testutil.Eventually(t, "the writing to begin and to stop", func() bool {
		before := freeBlocks(t, disk)
		time.Sleep(500 * time.Millisecond)
		return before < atFirst && freeBlocks(t, disk) == before
	})
	signalManager("CONT")
	expectText(t, call.Wait().Model, "filling the disk")
	if freeBlocks(t, disk) == 0 {
		t.Error("the disk is full")
	}
}

func runawaysAreStopped(t *testing.T, r rig, options standin.Options) {
	forbidKernelOOM(t)
	h := r.HarnessWith(options)
	expectStopped := func(text string, says ...string) {
		t.Helper()
		result := h.Run("{ " + text + "; } 2>&1 | grep FAIL || echo no failures")
		expectText(t, result.Model, says...)
		if !h.Alive() {
			t.Fatalf("%s took the harness along", text)
		}
	}

	r.steadyPeer(options, 10)
	disk := r.smallDisk("240m")
	expectStopped("yes >disk/output", "filling the disk", disk, "jobs.min_free_disk")
	if freeBlocks(t, disk) == 0 {
		t.Error("the disk is full")
	}
	expectPassed(t, h.Run("echo small >disk/note; sleep 1; rm disk/output"))

	r.Write("chain", "#!/bin/sh\n./chain\necho unwinding >&2\nsleep 900\n")
	expectStopped("./chain", "limit of 100 processes", "jobs.max_processes")

	r.steadyPeer(options, 160) // larger than the runaways get
	expectStopped("tail /dev/zero", "memory pool of 300MiB", "largest process was `tail", "not a test failure")
	expectStopped(`perl -e 'for (1 .. 40) { fork or do { $kept = "x"; $kept x= 6 << 20; sleep 900 } } wait'`, "memory pool", "largest process was `perl")
}

func TestGuestTheJobGoesBeforeTheMachineAndTheBystanderLives(t *testing.T) {
	testutil.Long(t)
	r := newRig(t, noCgroup)
	forbidKernelOOM(t)
	memory, err := new(cgroup.MachineReader).Read()
	testutil.Must(t, err)
	editor := r.Command("sh", "-c", ballast.Script(int(memory.Available/mib)-450, "echo $$ >editor.pid; cat <&3; true"))
	input, err := editor.StdinPipe()
	testutil.Must(t, errors.Join(err, editor.Start()))
	defer editor.Wait() //nolint:errcheck // it only has to end
	defer input.Close()
	r.process("editor")

	r.steadyPeer(standin.Options{}, 60)
	said := r.Harness().Run("tail /dev/zero").Model
	expectText(t, said, "the machine was about to run out of memory", "`tail")
	if strings.Contains(said, "admission.pool") {
		t.Errorf("the advice blames the pool: %s", said)
	}
	if after, _ := new(cgroup.MachineReader).Read(); after.Available > 600*mib {
		t.Error("the bystander lost its memory")
	}
}

func TestGuestUnknownCallsThatNeedThreeTimesTheFreeMemoryAllPass(t *testing.T) {
	testutil.Long(t)
	r := newRig(t, untraced)
	forbidKernelOOM(t)
	// Each is under half of the capacity, and fills its own pages. The kernel does not hold dd's one huge read at a lease.
	r.expectAllPassOf(standin.Options{}, 7, 43, func(mebibytes int, then string) string {
		return fmt.Sprintf(`perl -e 'vec($x, (%d << 20) - 1, 8) = 1; exit system $ARGV[0]' '%s'`, mebibytes, then)
	})
}

func TestGuestAForkBombLeavesTheUserAbleToFork(t *testing.T) {
	const nobody = 65534
	r := rigWithoutDaemon(t, setting{tracer: "none"})
	r.startDaemonAs(nobody, "process-group")
	asNobody := []string{"prlimit", "--nproc=200", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	limited := func(argv []string) *exec.Cmd { return r.Command(asNobody[0], append(asNobody[1:], argv...)...) }
	other := limited([]string{"sh", "-c", "until [ -e done ]; do sleep 0.2 || exit 1; done"})
	testutil.Must(t, other.Start())

	h := r.HarnessWith(standin.Options{Launch: limited})
	expectText(t, h.Run("sleep 0.5; bomb() { bomb | bomb & wait; }; bomb 2>/dev/null").Model, "limit of 100 processes")
	r.Write("done", "")
	if err := other.Wait(); err != nil {
		t.Errorf("another shell of the user could not fork: %v", err)
	}
	testutil.Eventually(t, "the bomb to be gone", func() bool { return len(r.live()) == 0 })
}

func TestKernelFilesLeftInTmpfsAreShownAndCostNoLaterJob(t *testing.T) {
	r := newRig(t, untraced, `admission.pool = "200MiB"`)
	r.NeedCgroup()
	h := r.Harness()
	h.Helper("echo $$ >server.pid; exec sleep 900") // keeps the pool's cgroup, and so the charge
	r.jobOf(r.process("server"))
	const file = "/dev/shm/left-by-a-job"
	defer os.Remove(file)
	pool := func() protocol.Pool { return r.ask(protocol.Request{Op: protocol.OpStatus}).Status.Pool }
	if result := r.Bash("tollrun own -- dd if=/dev/zero of=" + file + " bs=1M count=170"); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	if now := pool(); now.LeftInTmpfs < 160*mib || now.Used < now.LeftInTmpfs {
		t.Errorf("%+v", now)
	}
	if result := r.Run("admission", "run", "--resource", "build", "--", "sh", "-c", ballast.Script(80, "sleep 0.5")); result.Code != 0 {
		t.Errorf("%+v", result)
	}
	testutil.Must(t, os.Remove(file))
	testutil.Eventually(t, "the pool to be empty again", func() bool { return pool().Used < 20*mib })
}

func TestKernelAServiceAndASharedServerOutliveEachKillOfAWorker(t *testing.T) {
	r := newRig(t, untraced, `jobs.shared_servers = ["sh serve shared"]`)
	r.NeedCgroup()
	r.Write("serve", `echo $$ >$1.pid
for n in 1 2; do
	until [ -e $1$n.open ]; do sleep 0.1; done
	sh -c 'echo 1000 >/proc/self/oom_score_adj; echo $$ >$0.pid; exec sleep 900' $1$n
done
sleep 900`)
	for _, kind := range []protocol.Kind{protocol.Service, protocol.Shared} {
		h, name := r.Harness(), string(kind)
		expectPassed(t, h.Run("setsid -f sh serve "+name+" >/dev/null 2>&1"))
		server := r.process(name)
		r.AwaitHolder(server, "its kind", func(job protocol.Job) bool { return job.Kind == kind })
		for _, worker := range []string{name + "1", name + "2"} {
			r.open(worker)
			victim := r.process(worker)
			testutil.Must(t, os.WriteFile("/proc/sysrq-trigger", []byte("f"), 0)) // one kill, as if memory were out
			r.awaitGone(worker, victim)
			testutil.Eventually(t, "the model to hear of "+worker, func() bool { return strings.Contains(h.Run("true").Model, "a process inside") })
			if !server.Alive() {
				t.Fatalf("%s took its server along", worker)
			}
		}
	}
}
