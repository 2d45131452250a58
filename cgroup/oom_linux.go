package cgroup

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// oomCauses follows the memory limits above a job. The kernel counts a kill in
// the victim's cgroup, but its cause in the cgroup that ran out.
type oomCauses interface {
	// latest returns the limit to blame if the job has just been killed.
	latest() OOM
	// await asks killed after each event until it says yes. If the kernel gives
	// no event, the next Usage notices the kill.
	await(ctx context.Context, killed func() bool)
	close()
}

// causeLasts is how long a limit that ran out can be the cause of a kill.
const causeLasts = time.Minute

// countOOMs reads how often each limit from the job's own upwards has run out.
func countOOMs(job dir) map[dir]int64 {
	counts := make(map[dir]int64)
	for d := range job.upwards() {
		if n := kernfile.Number(kernfile.Field(d.text(v2Memory.events), "oom")); n > 0 {
			counts[d] = n
		}
	}
	return counts
}

// killedByOOMD reads the marks that systemd-oomd leaves on its victim. The
// first is made before the kill; systemd before 251 has only the last.
func (d dir) killedByOOMD() bool {
	var names [256]byte
	if d == "" {
		return false
	}
	n, err := unix.Listxattr(string(d), names[:])
	if err != nil {
		return false
	}
	return slices.ContainsFunc(strings.Split(string(names[:n]), "\x00"), func(name string) bool {
		return name == "user.oomd_ooms" || name == "user.oomd_kill" || name == "trusted.oomd_kill"
	})
}

type v2Causes struct {
	job    dir
	counts map[dir]int64
	cause  OOM
	seen   time.Time
}

func newV2Causes(job dir, baseline map[dir]int64) *v2Causes {
	return &v2Causes{job: job, counts: baseline}
}

func (c *v2Causes) latest() OOM {
	counts := countOOMs(c.job)
	for d := range c.job.upwards() {
		if counts[d] <= c.counts[d] {
			continue
		}
		c.seen = time.Now()
		switch {
		case d == c.job:
			c.cause = OwnLimit
		case strings.HasPrefix(d.name(), poolPrefix):
			c.cause = PoolLimit
		default:
			c.cause = CallerLimit
		}
		break
	}
	c.counts = counts
	if time.Since(c.seen) > causeLasts {
		return MachineLimit
	}
	return c.cause
}

func (c *v2Causes) await(ctx context.Context, killed func() bool) {
	// The library's event channel cannot be cancelled, and spends one of the
	// user's few inotify instances on each job.
	if fd, err := unix.Open(c.job.file(v2Memory.events), unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
		_ = kernfile.AwaitReadable(ctx, fd, killed)
	}
}

func (*v2Causes) close() {}

// v1Causes has no counters to read. But an event reaches all cgroups beneath the
// one that ran out, so one that the job got and its parent did not is its own.
type v1Causes struct {
	job        dir
	own, above *eventCounter
	// missedLimit is the job's limit if it ran for a while with nobody listening.
	missedLimit int64
}

// eventCounter counts the OOM events of a v1 cgroup.
type eventCounter struct {
	fd    int
	total atomic.Uint64
}

func countEvents(d dir) (*eventCounter, error) {
	group, err := d.v1Memory()
	if err != nil {
		return nil, fmt.Errorf("watch %s: %w", d, err)
	}
	fd, err := group.OOMEventFD()
	if err != nil {
		return nil, fmt.Errorf("watch %s: %w", d, err)
	}
	if err := unix.SetNonblock(int(fd), true); err != nil {
		unix.Close(int(fd))
		return nil, fmt.Errorf("watch %s: %w", d, err)
	}
	return &eventCounter{fd: int(fd)}, nil
}

func (e *eventCounter) count() uint64 {
	var value [8]byte
	if _, err := unix.Read(e.fd, value[:]); err != nil {
		return e.total.Load()
	}
	return e.total.Add(binary.NativeEndian.Uint64(value[:]))
}

func newV1Causes(job dir, missedLimit int64) (*v1Causes, error) {
	above, err := countEvents(job.parent())
	if err != nil {
		return nil, err
	}
	own, err := countEvents(job)
	if err != nil {
		unix.Close(above.fd)
		return nil, err
	}
	return &v1Causes{job: job, own: own, above: above, missedLimit: missedLimit}, nil
}

func (c *v1Causes) latest() OOM {
	// A charge is refused whole, and can be a huge page.
	const slack = 4 << 20
	// The parent is told first, so it is read last.
	own, above := c.own.count(), c.above.count()
	switch {
	case own > above:
		return OwnLimit
	case above > 0:
		return CallerLimit
	case c.missedLimit == 0:
		return MachineLimit
	case kernfile.Number(c.job.text(v1Memory.peak)) >= c.missedLimit-slack:
		return OwnLimit
	}
	return CallerLimit
}

func (c *v1Causes) await(ctx context.Context, killed func() bool) {
	// The event comes before the kill, which may then fall on another job.
	const patience, pause = 5 * time.Second, 10 * time.Millisecond
	for seen := uint64(0); !killed(); {
		fd, err := unix.FcntlInt(uintptr(c.own.fd), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil || kernfile.AwaitReadable(ctx, fd, func() bool { return c.own.count() > seen }) != nil {
			return
		}
		seen = c.own.count()
		for start := time.Now(); time.Since(start) < patience && !killed(); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}
}

func (c *v1Causes) close() {
	unix.Close(c.own.fd)
	unix.Close(c.above.fd)
}
