package cgroup

import (
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

var opened sync.Map // the names of hosts

// openKernel opens a host that limits memory, and sees that it leaves no cgroup behind.
func openKernel(t testing.TB, options Options) *Host {
	t.Helper()
	var name string
	// Of the hosts that share a name, the first to open is the last to close.
	if _, later := opened.LoadOrStore(options.Name, true); !later || options.Name == "" {
		t.Cleanup(func() {
			eventually(t, "no cgroup is left", func() bool { return len(cgroupsOf(name)) == 0 })
		})
	}
	h := openHost(t, options)
	if h.Missing() != nil {
		if os.Getenv("TOLLRUN_TEST_GUEST") != "" {
			t.Fatal(h.Missing())
		}
		t.Skip(h.Missing())
	}
	name = h.cgroups.(*cgroupHost).name
	return h
}

func cgroupsOf(name string) []dir {
	var found []dir
	for _, d := range dir(mountRoot).subtree() {
		// A scope stays for as long as the test is in it.
		if name != "" && strings.Contains(d.name(), "."+name) {
			found = append(found, d)
		}
	}
	return found
}

func dirsOf(tree Tree) dirs { return tree.(*cgroupTree).state.Dirs }

func where(t testing.TB, p Process) dirs {
	t.Helper()
	return must[dirs](t)(must[mounts](t)(readMounts()).find(p))
}

func TestKernelTrees(t *testing.T) {
	keepsPromises(t, func(t *testing.T, name string) *Host { return openKernel(t, Options{Name: name, Pool: 1 << 30}) })
}

func TestKernelLimitsAreSet(t *testing.T) {
	h := openKernel(t, Options{Pool: 1 << 30})
	s := hold(t, "cat /proc/self/cgroup | grep -c tollrun-job")
	tree := contain(t, h, Spec{Main: s.Process, Memory: 64 << 20})
	if tree.Kind() != h.Kind() || !tree.Limited() || tree.Missing() != nil || tree.(*cgroupTree).inPool() != h.EnforcesPool() {
		t.Fatalf("tree = %s", tree.Save())
	}
	at := where(t, s.Process)
	want := map[string]string{
		at.Unified.file("memory.max"):       "67108864",
		at.Unified.file("memory.swap.max"):  "0",
		at.Unified.file("memory.high"):      "max",
		at.Unified.file("memory.oom.group"): "1",
		at.Unified.file("cpu.weight"):       "50",
	}
	if h.Kind() == Hybrid {
		want = map[string]string{
			at.Memory.file("memory.limit_in_bytes"):       "67108864",
			at.Memory.file("memory.memsw.limit_in_bytes"): "67108864",
			at.CPU.file("cpu.shares"):                     "512",
		}
	}
	for file, value := range want {
		if got, err := kernfile.Read(file); strings.TrimSpace(got) != value {
			t.Errorf("%s = %q, %v, want %s", file, got, err, value)
		}
	}
	if got := s.release().line(); got == "0" {
		t.Error("the command ran outside its cgroup")
	}
}

func TestKernelOrphans(t *testing.T) {
	name := t.TempDir()
	crashed, other := openKernel(t, Options{Name: name}), openKernel(t, Options{})
	ended, running, foreign := hold(t, ""), hold(t, ""), hold(t, "")
	endedTree := contain(t, crashed, Spec{Main: ended.Process})
	runningTree := contain(t, crashed, Spec{Main: running.Process})
	foreignTree := contain(t, other, Spec{Main: foreign.Process})
	end(t, ended.Process)
	end(t, foreign.Process)
	exists := func(tree Tree) bool {
		return slices.ContainsFunc(dirsOf(tree).all(), func(d dir) bool { return d.id() != 0 })
	}

	h := openKernel(t, Options{Name: name})
	fresh := hold(t, "")
	freshTree := contain(t, h, Spec{Main: fresh.Process})
	end(t, fresh.Process)
	check(t, h.RemoveOrphans(nil))
	eventually(t, "the empty orphan is removed", func() bool { return !exists(endedTree) })
	if !running.Alive() || !exists(runningTree) || !exists(freshTree) {
		t.Error("a running orphan or a tree in use was harmed")
	}
	// Under systemd, the other host's scope has gone with its last process.
	if !exists(foreignTree) && !systemdRuns() {
		t.Error("another host's cgroup was removed")
	}
	end(t, running.Process)
	eventually(t, "the orphan is removed once it ends", func() bool { return !exists(runningTree) })
}

func TestKernelNoDescriptorLeaks(t *testing.T) {
	h := openKernel(t, Options{})
	descriptors := func() int {
		t.Run("job", func(t *testing.T) {
			tree := contain(t, h, Spec{Main: hold(t, "").Process, Memory: 64 << 20})
			tree.OOM()
		})
		open, err := os.ReadDir("/proc/self/fd")
		check(t, err)
		return len(open)
	}
	if first, second := descriptors(), descriptors(); second > first {
		t.Errorf("%d descriptors after one job, %d after two", first, second)
	}
}

func TestKernelHeldProcessIsPlacedAgain(t *testing.T) {
	name, s := t.TempDir(), hold(t, "")
	self := must[Process](t)(FindProcess(os.Getpid()))
	killed, next := openKernel(t, Options{Name: name}), openKernel(t, Options{Name: name})
	contain(t, killed, Spec{Main: s.Process, Caller: self, Memory: 32 << 20})
	tree := contain(t, next, Spec{Main: s.Process, Caller: self, Memory: 64 << 20})
	if !tree.Limited() || insideJob(tree.(*cgroupTree).memoryDir().parent()) {
		t.Errorf("tree = %s", tree.Save())
	}
}

func TestKernelRecoverRefusesOtherCgroups(t *testing.T) {
	h := openKernel(t, Options{})
	for _, state := range []string{
		`{"name":"cgroup","dirs":{"unified":"/sys/fs/cgroup"}}`,
		`{"name":"tollrun-job.a.b","dirs":{"unified":"/tmp/tollrun-job.a.b"}}`,
		`{"name":"tollrun-job.a.b"}`,
	} {
		if _, err := h.Recover(savedTree{Cgroup: []byte(state)}.encode(nil)); err == nil {
			t.Errorf("recovered %s", state)
		}
	}
}

// A daemon that forks twice has no parent or group to be known by.
func TestProcessGroupClaimsTheCallersOrphans(t *testing.T) {
	check(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { check(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()
	self := must[Process](t)(FindProcess(os.Getpid()))
	s := hold(t, `setsid sh -c 'echo $$; exec sleep 900' &`)
	tree := contain(t, openHost(t, Options{Portable: true}), Spec{Main: s.Process, Caller: self})
	daemon := s.release().process()
	check(t, s.cmd.Wait())
	wantMembers(t, tree, daemon)
}

func TestMountLocate(t *testing.T) {
	for _, c := range []struct{ root, path, want string }{
		{"/", "/", "/sys/fs/cgroup"},
		{"/", "/a/b", "/sys/fs/cgroup/a/b"},
		{"/docker/c", "/docker/c", "/sys/fs/cgroup"},
		{"/docker/c", "/docker/c/d", "/sys/fs/cgroup/d"},
		{"/docker/c", "/docker/cd", ""},
		{"/", "/../other", ""},
		{"/", "", ""},
	} {
		if got := (mount{point: mountRoot, root: c.root}).locate(c.path); string(got) != c.want {
			t.Errorf("%q in a mount of %q = %q, want %q", c.path, c.root, got, c.want)
		}
	}
}

// BenchmarkJob is what containment adds to one admission.
func BenchmarkJob(b *testing.B) {
	h := openKernel(b, Options{Pool: 1 << 30})
	for b.Loop() {
		b.StopTimer()
		s := hold(b, "")
		b.StartTimer()
		tree := must[Tree](b)(h.Contain(Spec{ID: "job", Main: s.Process, Memory: 1 << 30}))
		tree.OOM()
		b.StopTimer()
		check(b, s.release().cmd.Wait())
		b.StartTimer()
		check(b, tree.Wait(b.Context()))
		check(b, tree.Remove())
	}
}
