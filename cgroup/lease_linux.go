package cgroup

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// A lease is memory.high on a cgroup that holds only the job's. On the job's
// own, Node would size its heap by it.
//
// The kernel counts page cache against memory.high, so the value is set from
// what the cgroup has now, plus what is left of the lease. Whenever cache uses
// that room up, the kernel's event has it set again.

const (
	// answerWithin keeps a job that nobody attends to from stalling, which would set off systemd-oomd.
	answerWithin = time.Second
	// leastHigh bounds the kernel's delay, which grows with the square of the
	// share by which a cgroup is over: here one huge page can cost its most, two seconds.
	leastHigh = 32 << 20
)

type lease struct {
	bell chan struct{}

	mu       sync.Mutex
	bytes    int64 // 0 for none
	high     int64 // as last written
	offset   int64 // Usage.Memory less the kernel's count
	noSwap   bool
	overdue  *time.Timer // set from the bell to its answer
	watching bool
	undo     undo
}

// leaseDir returns the cgroup that holds the lease of the job d, if it has one.
func (d dir) leaseDir() dir {
	if d != "" && strings.HasPrefix(d.parent().name(), leasePrefix) {
		return d.parent()
	}
	return ""
}

// home returns the cgroup in which the job d lies side by side with others.
func (d dir) home() dir {
	if lease := d.leaseDir(); lease != "" {
		return lease.parent()
	}
	return d.parent()
}

// liftLease lets the job d grow freely.
func (d dir) liftLease() {
	if lease := d.leaseDir(); lease != "" {
		_ = lease.write("memory.high", "max") // it may just have been removed
		lease.forbidSwap(false)
	}
}

// forbidSwap leaves in swap what is there already.
func (d dir) forbidSwap(forbidden bool) {
	limit := "max"
	if forbidden {
		limit = "0"
	}
	_ = d.write(v2Memory.swapLimit, limit) // a kernel may keep no account of swap
}

// withLease makes a job's cgroup inside one for its lease, which create places.
func withLease(create maker) maker {
	return func(origin dir, name string) (dir, error) {
		lease, err := create(origin, leasePrefix+strings.TrimPrefix(name, jobPrefix))
		if err != nil {
			return lease, err
		}
		if err := limitV2(lease, 0, false); err != nil {
			return lease, err
		}
		if err := lease.enable("memory", "pids", "cpu", "io"); err != nil {
			return lease, err
		}
		return makeBeneath(lease, name)
	}
}

func (t *cgroupTree) HoldsLease() bool {
	return t.state.Controlled && t.state.Dirs.Unified.leaseDir() != ""
}

func (t *cgroupTree) AtLease() <-chan struct{} {
	if !t.HoldsLease() {
		return nil
	}
	return t.lease.bell
}

func (t *cgroupTree) SetLease(bytes int64, noSwap bool) error {
	if bytes < 0 {
		return fmt.Errorf("lease %d is negative", bytes)
	}
	l := &t.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	if !t.HoldsLease() || t.released.Err() != nil || bytes == l.bytes && noSwap == l.noSwap && l.overdue == nil {
		return nil
	}
	l.answered()
	select {
	case <-l.bell: // it rang for the last lease
	default:
	}
	if bytes == 0 {
		t.lift()
		return nil
	}
	d := t.state.Dirs.Unified.leaseDir()
	if !l.watching {
		fd, err := unix.Open(d.file("memory.events"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return unlessRemoved(fmt.Errorf("watch %s: %w", d, err))
		}
		l.watching = true
		t.watching.Go(func() { _ = kernfile.AwaitReadable(t.released, fd, t.reachedHigh) })
	}
	if l.bytes == 0 {
		t.common.deadman.set(&l.undo, writeCommand(d.file("memory.high"), "max")+"; "+writeCommand(d.file(v2Memory.swapLimit), "max"), t.restoreLease)
	}
	if noSwap != l.noSwap {
		l.noSwap = noSwap
		d.forbidSwap(noSwap)
	}
	l.bytes = bytes
	return t.placeHigh(t.state.Dirs.Unified.resident(v2Memory))
}

// placeHigh never goes below what the cgroup has. The caller holds the lease's lock.
func (t *cgroupTree) placeHigh(counted int64) error {
	l, d := &t.lease, t.state.Dirs.Unified.leaseDir()
	margin := max(l.bytes/64, 4<<20)
	high := max(d.number(v2Memory.current)+max(l.bytes-l.offset-counted, 0)+margin, leastHigh)
	if max(high-l.high, l.high-high) < margin/4 {
		return nil
	}
	l.high = high
	return unlessRemoved(d.write("memory.high", strconv.FormatInt(high, 10)))
}

// reachedHigh handles one event from the kernel.
func (t *cgroupTree) reachedHigh() (done bool) {
	l := &t.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytes == 0 || l.overdue != nil {
		return false
	}
	if counted := t.state.Dirs.Unified.resident(v2Memory); counted+l.offset < l.bytes {
		_ = t.placeHigh(counted) // the next event tries again
		return false
	}
	var timer *time.Timer
	timer = time.AfterFunc(answerWithin, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.overdue == timer {
			l.high, l.noSwap = 0, false
			t.state.Dirs.Unified.liftLease()
		}
	})
	l.overdue = timer
	select {
	case l.bell <- struct{}{}:
	default:
	}
	return false
}

// followUsage takes back the room of page cache that has been dropped since, and holds a job that is under its lease again.
func (t *cgroupTree) followUsage(counted, memory int64) {
	l := &t.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	l.offset = memory - counted
	if memory < l.bytes {
		l.answered()
		_ = t.placeHigh(counted) // the next reading tries again
	}
}

func (t *cgroupTree) restoreLease() {
	l := &t.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bytes > 0 {
		l.high, l.noSwap = 0, false
		_ = t.placeHigh(t.state.Dirs.Unified.resident(v2Memory)) // the next reading tries again
	}
}

// lift ends the lease. The caller holds its lock.
func (t *cgroupTree) lift() {
	l := &t.lease
	l.answered()
	l.bytes, l.high, l.noSwap = 0, 0, false
	t.state.Dirs.Unified.liftLease()
	t.common.deadman.drop(&l.undo)
}

func (t *cgroupTree) endLease() {
	t.lease.mu.Lock()
	defer t.lease.mu.Unlock()
	if t.lease.bytes > 0 {
		t.lift()
	}
}

func (t *cgroupTree) leaseAnswered() {
	t.lease.mu.Lock()
	defer t.lease.mu.Unlock()
	t.lease.answered()
}

func (l *lease) answered() {
	if l.overdue != nil {
		l.overdue.Stop()
		l.overdue = nil
	}
}
