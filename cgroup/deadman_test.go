//go:build unix

package cgroup

import (
	"fmt"
	"log"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// actAsDaemon freezes a process, gives it a lease, prints the saved tree and sleeps.
func actAsDaemon(pid string) {
	silence = 2 * time.Second
	n, _ := strconv.Atoi(pid)
	main, err := FindProcess(n)
	if err != nil {
		log.Fatal(err)
	}
	h := Open(Options{Name: os.Getenv("NAME"), Portable: os.Getenv("PORTABLE") == "true"})
	tree, err := h.Contain(Spec{ID: "job", Main: main, Running: true})
	if err != nil || tree.SetLease(100<<20, true) != nil || tree.Freeze() != nil {
		log.Fatal("the tree was not frozen: ", err)
	}
	fmt.Println(tree.Save())
	time.Sleep(time.Hour)
}

// leaseOf returns memory.high above a process, or "" if there is none.
func leaseOf(t *testing.T, p Process) string {
	high, _ := os.ReadFile("/sys/fs/cgroup" + cgroupOf(t, p) + "/../memory.high")
	if string(high) == "max\n" {
		return ""
	}
	return string(high)
}

func frozenTreeOutlivesItsHost(t *testing.T, open func() *Host) {
	h, s := open(), hold(t, "sleep 900 & echo $!; wait").release()
	child := s.process()
	name, _ := hostNames.Load(h)
	daemon := hold(t, fmt.Sprintf("NAME=%q PORTABLE=%v exec %s freeze %d", name, h.Kind() == ProcessGroup, must[string](t)(os.Executable()), s.PID))
	saved := daemon.release().line()
	held := func() bool {
		return isPaused(t, s.Process) && isPaused(t, child) && (h.Kind() != V2 || leaseOf(t, child) != "")
	}
	free := func() bool { return !isPaused(t, s.Process) && !isPaused(t, child) && leaseOf(t, child) == "" }
	eventually(t, "the tree is held", held)

	check(t, daemon.Signal(syscall.SIGSTOP))
	eventually(t, "a stopped host lets go", free)
	check(t, daemon.Signal(syscall.SIGCONT))
	eventually(t, "it takes hold again", held)
	check(t, daemon.Signal(syscall.SIGKILL))
	eventually(t, "a killed host lets go", free)
	finish(t, must[Tree](t)(h.Recover(saved)))
}

func TestAHostThatRunsKeepsItsFreeze(t *testing.T) {
	usual := silence
	t.Cleanup(func() { silence = usual }) // once the host is closed
	silence = 2 * time.Second
	h, s := openHost(t, Options{Portable: true}), hold(t, "")
	check(t, contain(t, h, Spec{Main: s.Process}).Freeze())
	d := &h.common.deadman
	d.mu.Lock()
	ended := d.ended
	d.mu.Unlock()
	select {
	case <-ended:
		t.Error("the shell gave up on a host that runs")
	case <-time.After(3 * silence / 2):
	}
}

func TestAStopOfTheCallersOwnIsUndoneUnlessCancelled(t *testing.T) {
	h, undone, kept := Open(Options{Portable: true}), hold(t, ""), hold(t, "")
	h.ContinueIfWeDie(undone.Process)
	h.ContinueIfWeDie(kept.Process)()
	for _, s := range []*shell{undone, kept} {
		check(t, s.Signal(syscall.SIGSTOP))
		eventually(t, "it has stopped", func() bool { return isPaused(t, s.Process) })
	}
	check(t, h.Close())
	if isPaused(t, undone.Process) || !isPaused(t, kept.Process) {
		t.Errorf("still stopped: %v and %v, want false and true", isPaused(t, undone.Process), isPaused(t, kept.Process))
	}
}

func TestAPathStaysText(t *testing.T) {
	file := t.TempDir() + `/it's a \x2d $(name)`
	var d deadman
	d.set(new(undo), writeCommand(file, "max"), nil)
	d.close()
	if got, err := os.ReadFile(file); string(got) != "max\n" {
		t.Errorf("the file has %q, %v", got, err)
	}
}
