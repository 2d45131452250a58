//go:build guest && linux

package cgroup

import (
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
)

func isHybrid(t *testing.T) bool { return must[mounts](t)(readMounts()).memory.point != "" }

// callerCgroup makes a cgroup as an administrator or a container runtime would.
// With no parent, it is at the top of the hierarchy that has the memory controller.
func callerCgroup(t *testing.T, parent dir, memory int64) dir {
	t.Helper()
	names := v2Memory
	if isHybrid(t) {
		names = v1Memory
	}
	if parent == "" {
		parent = mountRoot
		if isHybrid(t) {
			parent = parent.child("memory")
		}
	}
	d := parent.child("caller-" + rand.Text()[:8])
	check(t, errors.Join(parent.enable("memory", "pids", "cpu", "cpuset"), d.ensure()))
	if memory > 0 {
		check(t, d.write(names.limit, strconv.FormatInt(memory, 10)))
	}
	t.Cleanup(func() {
		if left := d.children(); len(left) > 0 {
			t.Errorf("left beneath the caller: %v", left)
		}
		eventually(t, "the caller's cgroup is removed", func() bool { return d.remove() == nil })
	})
	return d
}

func holdIn(t *testing.T, d dir, script string) *shell {
	t.Helper()
	s := hold(t, script)
	check(t, d.addProcess(s.PID))
	return s
}

// wantKilled follows a kill for memory as the daemon does.
func wantKilled(t *testing.T, tree Tree, cause OOM) {
	t.Helper()
	select {
	case <-tree.OOM():
	case <-patiently(t).Done():
		t.Fatal("no kill for memory was reported")
	}
	check(t, tree.Kill())
	check(t, tree.Wait(patiently(t)))
	check(t, tree.Remove())
	if got := must[Usage](t)(tree.Usage()).OOM; got != cause {
		t.Errorf("cause = %d, want %d", got, cause)
	}
}

// wantUnharmed needs the victim to have been well above 40 MiB. The kernel frees
// about that much only after it has stopped waiting for the victim, and may kill again.
func wantUnharmed(t *testing.T, tree Tree, s *shell) {
	t.Helper()
	if u := must[Usage](t)(tree.Usage()); !s.Alive() || u.OOM != NoOOM {
		t.Errorf("the other job: alive %v, usage %+v", s.Alive(), u)
	}
}

func TestKernelOwnLimit(t *testing.T) {
	h := openKernel(t, Options{Pool: 512 << 20})
	hog, other := hold(t, "setsid sleep 900 & $HOG 128; sleep 900"), hold(t, "")
	tree, otherTree := contain(t, h, Spec{Main: hog.Process, Memory: 24 << 20}), contain(t, h, Spec{Main: other.Process})
	tree.OOM()
	hog.release()
	wantKilled(t, tree, OwnLimit)
	wantUnharmed(t, otherTree, other)
}

func TestKernelKillWhileNoAgentRan(t *testing.T) {
	name, hog := t.TempDir(), hold(t, "exec $HOG 128")
	saved := contain(t, openKernel(t, Options{Name: name}), Spec{Main: hog.Process, Memory: 24 << 20}).Save()
	check(t, hog.release().Wait(patiently(t)))
	wantKilled(t, must[Tree](t)(openKernel(t, Options{Name: name}).Recover(saved)), OwnLimit)
}

// A user who makes more cgroups beneath their slice gets no more memory by it.
func TestKernelCallersLimitHolds(t *testing.T) {
	slice := callerCgroup(t, "", 96<<20)
	first, second := callerCgroup(t, slice, 0), callerCgroup(t, slice, 1<<30)
	h := openKernel(t, Options{Pool: 512 << 20})
	large, small := holdIn(t, first, "exec $HOG 80"), holdIn(t, second, "exec $HOG 30")
	largeTree := contain(t, h, Spec{Main: large.Process, Memory: 256 << 20})
	smallTree := contain(t, h, Spec{Main: small.Process, Memory: 256 << 20})
	// The victim grows last: the kernel may also kill a job that grows while another dies.
	small.release().line()
	large.release()
	wantKilled(t, largeTree, CallerLimit)
	wantUnharmed(t, smallTree, small)
}

func TestKernelPageCacheIsNotCounted(t *testing.T) {
	// The host's files are the only ones in the guest that are not in memory already.
	check(t, os.WriteFile("/proc/sys/vm/drop_caches", []byte("1"), 0))
	s := hold(t, "cat /usr/bin/bash /usr/bin/perl /usr/bin/git >/dev/null; echo read; read go")
	tree := contain(t, openKernel(t, Options{}), Spec{Main: s.Process, Memory: 256 << 20})
	s.release().line()
	if u := must[Usage](t)(tree.Usage()); u.Peak < 4<<20 || u.Memory > 2<<20 {
		t.Errorf("usage = %+v", u)
	}
}

func TestKernelHandBackReturnsToTheCaller(t *testing.T) {
	caller := callerCgroup(t, "", 128<<20)
	s := holdIn(t, caller, "sleep 900 & echo $!; wait")
	before := where(t, s.Process)
	tree := contain(t, openKernel(t, Options{}), Spec{Main: s.Process, Memory: 64 << 20})
	server := s.release().process()
	check(t, tree.HandBack(server))
	if after := where(t, server); after != before {
		t.Errorf("the server is in %v, want %v", after, before)
	}
}

func TestKernelAdoptionOutrunsForks(t *testing.T) {
	tight := callerCgroup(t, "", 64<<20)
	s := hold(t, "sleep 900 & echo $!; i=0; while [ $i -lt 12 ]; do sleep 900 & i=$((i+1)); done; echo done; wait").release()
	confined := s.process()
	check(t, tight.addProcess(confined.PID))
	tree := contain(t, openKernel(t, Options{}), Spec{Main: s.Process, Running: true, Memory: 256 << 20})
	s.line()
	children, err := s.Children()
	check(t, errors.Join(err, tree.Missing()))
	for _, child := range children {
		at := where(t, child)
		if child == confined && at.Memory != tight && at.Unified != tight {
			t.Errorf("a child was moved out of its tighter limit, to %v", at)
		} else if child != confined && at != dirsOf(tree) {
			t.Errorf("child %d is in %v", child.PID, at)
		}
	}
}

func TestKernelMainThatMovedOutIsStillKilled(t *testing.T) {
	s := hold(t, "")
	before := where(t, s.Process)
	tree := contain(t, openKernel(t, Options{}), Spec{Main: s.Process})
	for _, d := range before.all() {
		check(t, d.addProcess(s.PID))
	}
	finish(t, tree)
	if s.Alive() {
		t.Error("Main outlived its tree")
	}
}

func TestKernelAgentLeavesTheJobThatStartedIt(t *testing.T) {
	name := t.TempDir()
	tree := contain(t, openKernel(t, Options{Name: name}), Spec{Main: hold(t, "").Process})
	self := must[Process](t)(FindProcess(os.Getpid()))
	before := where(t, self)
	for _, d := range dirsOf(tree).all() {
		check(t, d.addProcess(self.PID))
	}
	openKernel(t, Options{Name: name})
	if after := where(t, self); after != before {
		for _, d := range before.all() {
			check(t, d.addProcess(self.PID))
		}
		t.Errorf("the daemon is in %v, want %v", after, before)
	}
}

func TestKernelMemoryWithinOwnLimit(t *testing.T) {
	limited := callerCgroup(t, "", 256<<20)
	check(t, limited.addProcess(os.Getpid()))
	own, err := new(MachineReader).Read()
	machine, machineErr := (&MachineReader{Whole: true}).Read()
	check(t, errors.Join(limited.parent().addProcess(os.Getpid()), err, machineErr))
	if own.Total != 256<<20 || own.Available < 128<<20 || own.Available > own.Total || machine.Total <= own.Total {
		t.Errorf("ours %+v, the machine's %+v", own, machine)
	}
}

func TestKernelSidecar(t *testing.T) {
	container := callerCgroup(t, "", 64<<20)
	resident := holdIn(t, container, "")
	before := where(t, resident.Process)
	h := openKernel(t, Options{Sidecar: true, Pool: 1 << 30})
	var trees []Tree
	var hogs []*shell
	for _, limit := range []int64{24 << 20, 1 << 30} {
		hog := holdIn(t, container.procsDir(), "$HOG 128; sleep 900")
		tree := contain(t, h, Spec{Main: hog.Process, Memory: limit})
		if !tree.Limited() || tree.(*cgroupTree).inPool() || tree.(*cgroupTree).memoryDir().home() != container {
			t.Fatalf("tree = %s", tree.Save())
		}
		trees, hogs = append(trees, tree), append(hogs, hog)
	}
	for i, cause := range []OOM{OwnLimit, CallerLimit} {
		hogs[i].release()
		wantKilled(t, trees[i], cause)
	}
	if after := where(t, resident.Process); after != before || container.text("cgroup.subtree_control") != "" {
		t.Errorf("the container was not put back: its process is in %v", after)
	}
}

func TestKernelRemovedByTheRuntime(t *testing.T) {
	container := callerCgroup(t, "", 64<<20)
	s := holdIn(t, container, "")
	tree := contain(t, openKernel(t, Options{Sidecar: true}), Spec{Main: s.Process, Memory: 32 << 20})
	tree.OOM()
	end(t, s.Process)
	eventually(t, "the container is removed", func() bool { return container.remove() == nil })
	finish(t, tree)
	if u := must[Usage](t)(tree.Usage()); u.OOM != NoOOM {
		t.Errorf("usage = %+v", u)
	}
}

// Where there is a v2 tree beside v1, hiding it leaves a host that has only v1.
func TestKernelWithoutV2(t *testing.T) {
	h := openKernel(t, Options{})
	h.cgroups.(*cgroupHost).mounts.unified = mount{}
	s := hold(t, "setsid sleep 900 & echo $!; wait")
	tree := contain(t, h, Spec{Main: s.Process, Memory: 64 << 20})
	want := ProcessGroup
	if isHybrid(t) {
		want = Hybrid
	}
	if tree.Kind() != want || tree.Limited() != (want == Hybrid) || (tree.Missing() == nil) != tree.Limited() {
		t.Fatalf("tree = %s", tree.Save())
	}
	wantMembers(t, tree, s.Process, s.release().process())
}

func TestGuestPoolKillsOneJob(t *testing.T) {
	h := openKernel(t, Options{Pool: 1 << 30})
	large, small := hold(t, "sleep 900 & $HOG 80; sleep 900"), hold(t, "exec $HOG 30")
	largeTree := contain(t, h, Spec{Main: large.Process, Memory: 96 << 20})
	smallTree := contain(t, h, Spec{Main: small.Process, Memory: 96 << 20})
	check(t, h.SetPool(96<<20))
	// The victim grows last: the kernel may also kill a job that grows while another dies.
	small.release().line()
	large.release()
	wantKilled(t, largeTree, PoolLimit)
	wantUnharmed(t, smallTree, small)
}

func TestGuestCallersLimitsAreRepeated(t *testing.T) {
	caller := callerCgroup(t, "", 128<<20)
	limits := map[string]string{
		"memory.max": "134217728", "memory.high": "104857600", "memory.swap.max": "4096",
		"pids.max": "5", "cpu.max": "50000 100000", "cpuset.cpus": "0",
	}
	for file, value := range limits {
		check(t, caller.write(file, value))
	}
	h := openKernel(t, Options{Pool: 1 << 30})
	first := dirsOf(contain(t, h, Spec{Main: holdIn(t, caller, "").Process, Memory: 1 << 30})).Unified
	second := dirsOf(contain(t, h, Spec{Main: holdIn(t, caller, "").Process, Memory: 1 << 30})).Unified
	if first.home() != second.home() || caller.holds(first) {
		t.Fatalf("the jobs are in %s and %s", first, second)
	}
	for file, want := range limits {
		if repeated, own := first.home().text(file), caller.text(file); repeated != want || own != want {
			t.Errorf("%s is %q above the job and %q at the caller, want %q", file, repeated, own, want)
		}
	}
}

func TestGuestDeeplyNestedCallerStays(t *testing.T) {
	var caller dir
	for range maxLevels + 1 {
		caller = callerCgroup(t, caller, 128<<20)
	}
	tree := contain(t, openKernel(t, Options{}), Spec{Main: holdIn(t, caller, "").Process, Memory: 1 << 30})
	if dirsOf(tree).Unified.parent() != caller || tree.Limited() || tree.Missing() == nil {
		t.Errorf("tree = %s", tree.Save())
	}
}

func denyDevices(t *testing.T, d dir) {
	program := must[*ebpf.Program](t)(ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.CGroupDevice, License: "MIT", Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	}))
	defer program.Close()
	attached := must[link.Link](t)(link.AttachCgroup(link.CgroupOptions{Path: string(d), Attach: ebpf.AttachCGroupDevice, Program: program}))
	t.Cleanup(func() { attached.Close() })
}

func TestGuestCallerConfinedByBPFStays(t *testing.T) {
	slice := callerCgroup(t, "", 0)
	caller := callerCgroup(t, slice, 0)
	denyDevices(t, slice)
	s := holdIn(t, caller, "head -c 1 /dev/zero 2>&1; exec $HOG 16")
	tree := contain(t, openKernel(t, Options{}), Spec{Main: s.Process, Memory: 64 << 20})
	if tree.Kind() != V2 || tree.Limited() || tree.(*cgroupTree).inPool() || tree.Missing() == nil || !strings.Contains(tree.Missing().Error(), "BPF") {
		t.Fatalf("tree = %s", tree.Save())
	}
	if got := s.release().line(); !strings.Contains(got, "not permitted") {
		t.Errorf("the job opened a device: %q", got)
	}
	// With no controller to ask, its processes are summed.
	s.line()
	if must[Usage](t)(tree.Usage()).Memory < 15<<20 {
		t.Error("the job's memory is not counted")
	}
}

func TestGuestJobOfAnotherAgentIsNotLeft(t *testing.T) {
	s := hold(t, "")
	outer := contain(t, openKernel(t, Options{}), Spec{Main: s.Process, Memory: 64 << 20})
	inner := contain(t, openKernel(t, Options{}), Spec{Main: s.Process, Memory: 1 << 30})
	if dirsOf(inner).Unified.parent() != dirsOf(outer).Unified || inner.Limited() {
		t.Errorf("inner tree = %s", inner.Save())
	}
}

func TestGuestServerOutlivesItsCallersCgroup(t *testing.T) {
	caller := callerCgroup(t, "", 128<<20)
	h := openKernel(t, Options{})
	s := holdIn(t, caller, "sleep 900 & echo $!; wait")
	tree := contain(t, h, Spec{Main: s.Process, Memory: 64 << 20})
	server := s.release().process()
	// A new cgroup of the same name has none of the limits.
	check(t, errors.Join(caller.remove(), caller.ensure(), tree.HandBack(server)))
	finish(t, tree)
	if at := where(t, server).Unified; !strings.HasPrefix(at.name(), sharedPrefix) || at.parent().text("memory.max") != "134217728" {
		t.Errorf("the server is in %s", at)
	}
	end(t, server)
	eventually(t, "its cgroup is removed", func() bool { return h.cgroups.(*cgroupHost).pool().id() == 0 })
}

func TestGuestAgentInACgroupOfItsOwn(t *testing.T) {
	own := callerCgroup(t, "", 512<<20)
	s, watchdog, orphaner := hold(t, ""), hold(t, ""), hold(t, "sleep 900 & echo $!").release()
	neighbour := orphaner.process()
	check(t, orphaner.cmd.Wait())
	check(t, errors.Join(own.addProcess(os.Getpid()), own.addProcess(watchdog.PID)))
	defer func() { check(t, own.parent().addProcess(os.Getpid())) }()

	tree := contain(t, openKernel(t, Options{Pool: 128 << 20}), Spec{Main: s.Process, Memory: 64 << 20})
	if !tree.(*cgroupTree).inPool() || !own.holds(dirsOf(tree).Unified) {
		t.Errorf("alone: tree = %s", tree.Save())
	}
	finish(t, tree)

	check(t, own.addProcess(neighbour.PID))
	h := openHost(t, Options{Pool: 128 << 20})
	if h.Kind() != V2 || h.EnforcesPool() || !errors.Is(h.Missing(), errShared) || where(t, neighbour).Unified != own {
		t.Errorf("shared: %s, missing %v", h.Kind(), h.Missing())
	}
}

func TestKernelContainerOrSandbox(t *testing.T) {
	container := callerCgroup(t, "", 0)
	inside := func(script string) (Process, Description) {
		s := hold(t, "exec unshare --pid --fork --kill-child sh -c '"+script+"; echo up; read go'").release()
		s.line()
		children, err := s.Children()
		check(t, err)
		d, err := children[0].Describe()
		check(t, err)
		return children[0], d
	}
	if _, d := inside("true"); d.Container != "" || d.InnerPID != 1 {
		t.Errorf("a sandbox is described as %+v", d)
	}
	init, d := inside("echo 0 >" + container.file("cgroup.procs"))
	if d.Container != container.name() {
		t.Errorf("a container is described as %+v", d)
	}
	tree := contain(t, openKernel(t, Options{}), Spec{Main: init, Memory: 1 << 30})
	if at := dirsOf(tree); !container.holds(at.Unified) && !container.holds(at.Memory) {
		t.Errorf("the job left its container: %s", tree.Save())
	}
	if after, err := init.Describe(); err != nil || after.Container != d.Container {
		t.Errorf("in a job, the container is %q, %v", after.Container, err)
	}
}

// The same promises hold where systemd hands out the cgroups. The end-to-end
// tests cover a user who is inside the user manager.
func TestSystemdUserOutsideTheManager(t *testing.T) {
	runAsTester(t, "^TestKernel(Trees|LimitsAreSet|OwnLimit)$")
}

func runAsTester(t *testing.T, tests string) {
	cmd := exec.Command(must[string](t)(os.Executable()), "-test.run="+tests)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1000, Gid: 1000}}
	// As a service's main process it stays where it is, and so do its children.
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `SYSTEMD_EXEC_PID=$$ exec "$@"`, "sh"}, cmd.Args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
