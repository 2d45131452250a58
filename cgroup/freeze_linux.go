package cgroup

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// freezer is the state of a tree with a cgroup that may be frozen.
type freezer struct {
	mu     sync.Mutex
	frozen bool
	undo   undo
	// stopPaging is set while it is being paged out.
	stopPaging context.CancelFunc
}

func (t *cgroupTree) Freeze() error {
	t.leaseAnswered()
	f, job := &t.freezer, t.state.Dirs.Unified
	f.mu.Lock()
	defer f.mu.Unlock()
	f.frozen = true
	if !job.has("cgroup.freeze") {
		return t.stopper.stop(t.Members)
	}
	t.common.deadman.set(&f.undo, writeCommand(job.file("cgroup.freeze"), "0"), func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.frozen {
			_ = job.write("cgroup.freeze", "1") // it has worked before
		}
	})
	return unlessRemoved(job.write("cgroup.freeze", "1"))
}

func (t *cgroupTree) Thaw() error {
	f, job := &t.freezer, t.state.Dirs.Unified
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endPaging()
	f.frozen = false
	if !job.has("cgroup.freeze") {
		return t.stopper.resume(t.Members)
	}
	defer t.common.deadman.drop(&f.undo)
	return unlessRemoved(job.write("cgroup.freeze", "0"))
}

func (f *freezer) endPaging() {
	if f.stopPaging != nil {
		f.stopPaging()
	}
	f.stopPaging = nil
}

func (t *cgroupTree) PageOut(on bool) {
	f := &t.freezer
	f.mu.Lock()
	defer f.mu.Unlock()
	f.endPaging()
	if !on || !f.frozen || t.memoryDir() == "" || t.state.Limit > 0 {
		return
	}
	ctx, cancel := context.WithCancel(t.released)
	f.stopPaging = cancel
	go func() {
		defer t.expireSample()
		if t.state.Controlled {
			t.reclaim(ctx)
		} else {
			_ = t.memoryDir().write("memory.force_empty", "1") // what stays is left to the kernel
		}
	}()
}

// reclaim pages out in steps, so that it can be stopped. It ends when a step moves
// nothing: the rest would be files that the tree may share with its peers.
func (t *cgroupTree) reclaim(ctx context.Context) {
	const step, patience = 32 << 20, 4
	job := t.state.Dirs.Unified
	// Linux 6.11 can be told to take anonymous pages first.
	options := " swappiness=200"
	for least, vain := job.resident(v2Memory), 0; least > 1<<20 && vain < patience && ctx.Err() == nil; {
		cache := kernfile.Number(kernfile.Field(job.text("memory.stat"), "inactive_file"))
		err := job.write("memory.reclaim", strconv.FormatInt(min(step, least), 10)+options)
		if errors.Is(err, unix.EINVAL) && options != "" {
			options = ""
			continue
		} else if err != nil && !errors.Is(err, unix.EAGAIN) {
			return // before Linux 5.19, or the tree has ended
		}
		t.expireSample()
		if now := job.resident(v2Memory); now < least {
			least, vain = now, 0
		} else if err != nil || cache < step {
			vain++
		}
	}
}
