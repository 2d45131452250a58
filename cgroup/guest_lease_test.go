//go:build guest && linux

package cgroup

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

const mib = 1 << 20

func awaitBell(t *testing.T, tree Tree) {
	t.Helper()
	select {
	case <-tree.AtLease():
	case <-patiently(t).Done():
		t.Fatalf("the bell did not ring: %+v", usage(t, tree))
	}
}

func leased(t *testing.T, h *Host, s *shell, lease int64) Tree {
	t.Helper()
	tree := contain(t, h, Spec{Main: s.Process})
	if !tree.HoldsLease() {
		t.Fatalf("the kernel holds no lease: %s", tree.Save())
	}
	check(t, tree.SetLease(lease, true))
	return tree
}

func leaseHolds(t *testing.T) {
	s := hold(t, "exec $HOG 400")
	tree := leased(t, openKernel(t, Options{}), s, 100*mib)
	s.release()
	for _, lease := range []int64{100 * mib, 200 * mib} {
		awaitBell(t, tree)
		check(t, tree.Freeze())
		eventually(t, "it is frozen", func() bool { return isPaused(t, s.Process) })
		u := usage(t, tree)
		t.Logf("at a lease of %d MiB: %d resident, %d swapped", lease/mib, u.Memory/mib, u.Swapped/mib)
		if u.Memory < lease*9/10 || u.Memory > lease*5/4 || u.Swapped > 0 {
			t.Error("that is not near the lease, and all in memory")
		}
		if own := dirsOf(tree).Unified; own.text("memory.high") != "max" || own.text("memory.max") != "max" {
			t.Error("the job can see a limit, and Node would size its heap by it")
		}
		check(t, errors.Join(tree.SetLease(lease*lease/(50*mib), true), tree.Thaw()))
	}
	s.line()
}

func TestGuestLeaseHolds(t *testing.T) { leaseHolds(t) }
func TestSwapLeaseHolds(t *testing.T)  { leaseHolds(t) }

func TestGuestLeaseThatNobodyAnswersIsLifted(t *testing.T) {
	s := hold(t, "exec $HOG 300")
	tree := leased(t, openKernel(t, Options{}), s, 80*mib)
	s.release().line()
	awaitBell(t, tree)
	if high, swap := leaseOf(t, s.Process), dirsOf(tree).Unified.leaseDir().text("memory.swap.max"); high != "" || swap != "max" {
		t.Errorf("memory.high is still %q, or memory.swap.max %s", high, swap)
	}
	if u := usage(t, tree); u.Stalled < answerWithin/4 {
		t.Errorf("its stall was not counted: %+v", u)
	}
}

func TestGuestPageCacheTakesNoneOfALease(t *testing.T) {
	// The host's files are the only ones in the guest that are not in memory already.
	check(t, os.WriteFile("/proc/sys/vm/drop_caches", []byte("1"), 0))
	s := hold(t, `$HOG 60 & read go; cd /usr/bin; ls -S | head -n 8 | xargs cat >/dev/null; echo read; read go`)
	tree := leased(t, openKernel(t, Options{}), s, 80*mib)
	s.release().line()
	s.release().line()
	job := dirsOf(tree).Unified
	if cache := kernfile.Number(kernfile.Field(job.text("memory.stat"), "file")); cache < 60*mib || len(tree.AtLease()) > 0 {
		t.Errorf("%d MiB of cache stayed, and the bell rang %d times", cache/mib, len(tree.AtLease()))
	}
	// Once the cache is gone, its room is not the job's to grow in.
	check(t, os.WriteFile("/proc/sys/vm/drop_caches", []byte("1"), 0))
	eventually(t, "the lease is tight again", func() bool {
		usage(t, tree)
		return job.leaseDir().number("memory.high") < 100*mib
	})
}

func TestKernelPagesOfAHandedBackServerHarmNoJob(t *testing.T) {
	h := openKernel(t, Options{Pool: 200 * mib})
	first, peer := hold(t, "$HOG 150 & echo $!; wait"), hold(t, "exec $HOG 150")
	tree, peerTree := contain(t, h, Spec{Main: first.Process}), contain(t, h, Spec{Main: peer.Process})
	server := first.release().process()
	first.line()
	check(t, tree.HandBack(server))
	if u := usage(t, tree); u.Memory > 8*mib {
		t.Errorf("the job that it left still has %d MiB", u.Memory/mib)
	}
	peer.release().line()
	wantUnharmed(t, peerTree, peer)
}

func TestGuestNoPoolIsNoLimit(t *testing.T) {
	tree := contain(t, openKernel(t, Options{}), Spec{Main: hold(t, "").Process})
	for d := range dirsOf(tree).Unified.upwards() {
		for _, file := range []string{"memory.max", "memory.high", "memory.swap.max"} {
			if got := d.text(file); got != "max" && d != mountRoot {
				t.Errorf("%s is %s", d.file(file), got)
			}
		}
	}
}

func TestSwapTakesAFrozenTree(t *testing.T) {
	s := hold(t, `exec perl -e '$| = 1; vec($x, (200 << 20) - 1, 8) = 1; $x =~ tr/\0/a/; print "full\n"; <STDIN>; print $x =~ tr/a//, "\n"; <STDIN>'`)
	tree := contain(t, openKernel(t, Options{}), Spec{Main: s.Process})
	s.release().line()
	var reader MachineReader
	before, start := must[Machine](t)(reader.Read()), time.Now()
	check(t, tree.Freeze())
	tree.PageOut(true)
	eventually(t, "it is in swap", func() bool {
		u := usage(t, tree)
		return u.Memory < 20*mib && u.Swapped > 180*mib
	})
	during := must[Machine](t)(reader.Read())
	t.Logf("paged out in %v, with a stall of %v", time.Since(start), during.Stalled-before.Stalled)
	check(t, tree.Thaw())
	if got := s.release().line(); got != "209715199" {
		t.Errorf("it read back %s bytes", got)
	}
	after := must[Machine](t)(reader.Read())
	if u := usage(t, tree); u.Memory < 190*mib || u.Swapped > 20*mib {
		t.Errorf("after the thaw: %+v", u)
	}
	if before.FreeSwap-during.FreeSwap < 180*mib || after.SwappedIn-before.SwappedIn < 180*mib {
		t.Errorf("the machine before %+v, during %+v, after %+v", before, during, after)
	}
}

func TestSwapOfAContainerIsItsShare(t *testing.T) {
	container := callerCgroup(t, "", 256*mib)
	file, limit := "memory.swap.max", "67108864"
	if isHybrid(t) {
		file, limit = "memory.memsw.limit_in_bytes", "335544320"
	}
	check(t, errors.Join(container.write(file, limit), container.addProcess(os.Getpid())))
	m, err := new(MachineReader).Read()
	check(t, errors.Join(container.parent().addProcess(os.Getpid()), err))
	if m.TotalSwap != 64*mib || m.FreeSwap < 60*mib || m.FreeSwap > 65*mib {
		t.Errorf("the container: %+v", m)
	}
}

func TestSystemdLeaseIsHeldForAUser(t *testing.T) {
	runAsTester(t, "^Test(GuestLeaseHolds|GuestLeaseThatNobodyAnswersIsLifted)$")
}
