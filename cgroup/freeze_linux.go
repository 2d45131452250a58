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
	// stopPaging is set from the first PageOut of a freeze.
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
	if f.stopPaging != nil {
		f.stopPaging()
	}
	f.frozen, f.stopPaging = false, nil
	if !job.has("cgroup.freeze") {
		return t.stopper.resume(t.Members)
	}
	defer t.common.deadman.drop(&f.undo)
	return unlessRemoved(job.write("cgroup.freeze", "0"))
}

func (t *cgroupTree) PageOut() {
	f := &t.freezer
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.frozen || f.stopPaging != nil || t.memoryDir() == "" || t.state.Limit > 0 {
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

// reclaim pages out in steps, so that a thaw stops it. It ends when a step moves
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
