package cgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/internal/proc"
)

// The pool's cgroups exist only while they hold a job, so an idle daemon that is
// killed leaves nothing behind:
//
//	base/tollrun-pool.NAME/tollrun-limits.ID/.../tollrun-lease.NAME.ID/tollrun-job.NAME.ID

// repeatedLimits are the files that a job would lose by leaving its caller's cgroup.
var repeatedLimits = []string{
	"memory.max", "memory.high", "memory.swap.max", "pids.max", "cpu.max", "cpuset.cpus", "cpuset.mems", "io.max",
}

// maxLevels bounds the cgroups made for one job: a user can nest their own at will.
const maxLevels = 16

// level is a cgroup between the pool and a job.
type level struct {
	name   string
	limits []setting
}

type setting struct{ file, value string }

func (h *cgroupHost) pool() dir { return h.base.child(poolPrefix + h.name) }

// openPool finds a base for the pool, and tries it with a job of the given name.
func (h *cgroupHost) openPool(own dir, name string) error {
	h.base = own
	if systemdRuns() {
		h.scope = newScope(h.name, h.mounts.unified)
		keepLoginFor := anchorLogin(own)
		var err error
		h.base, err = h.scope.acquire()
		keepLoginFor(h.base)
		if err != nil {
			return h.withFix(err)
		}
	} else if own == "" {
		return h.withFix(errors.New("our own cgroup is not mounted"))
	}
	job, err := h.makeInPool(h.base, name)
	h.pooled = err == nil && job.has(v2Memory.limit)
	if h.scope != nil {
		protect(h.base)
	}
	h.discard(job)
	if err != nil && !errors.Is(err, errShared) {
		return h.withFix(err)
	}
	return err
}

var errShared = errors.New("the daemon shares its cgroup with other processes, so the kernel allows no memory limit beneath it; " +
	"start tollrund in a cgroup of its own, or with --sidecar to let it move them")

// makeInPool makes a job's cgroup in the pool, under copies of origin's limits.
// On an error it still returns where the job would be, for discard.
func (h *cgroupHost) makeInPool(origin dir, name string) (dir, error) {
	if h.scope != nil && h.base.id() == 0 {
		// Someone stopped the scope.
		base, err := h.scope.acquire()
		if err != nil {
			return "", err
		}
		h.base = base
	}
	levels, err := h.levelsOf(origin)
	if err != nil {
		return "", err
	}
	controllers := []string{"memory", "pids", "cpu", "io"}
	job := h.pool()
	for _, l := range levels {
		job = job.child(l.name)
		for _, limit := range l.limits {
			if controller, _, _ := strings.Cut(limit.file, "."); !slices.Contains(controllers, controller) {
				controllers = append(controllers, controller)
			}
		}
	}
	job = job.child(name)
	if err := os.MkdirAll(string(job), 0o755); err != nil {
		return job, err
	}
	if err := h.delegate(controllers); err != nil {
		return job, err
	}
	at := h.pool()
	if err := errors.Join(limitV2(at, 0, false), h.limitPool()); err != nil {
		return job, err
	}
	for _, l := range levels {
		if err := at.enable(controllers...); err != nil {
			return job, err
		}
		at = at.child(l.name)
		for _, limit := range l.limits {
			if err := at.write(limit.file, limit.value); err != nil {
				return job, fmt.Errorf("repeat the caller's %s: %w", limit.file, err)
			}
		}
	}
	return job, at.enable(controllers...)
}

// delegate gives the pool its controllers.
func (h *cgroupHost) delegate(controllers []string) error {
	// Only the root may have both processes and controllers beneath it.
	if h.base.has("cgroup.type") {
		pids, err := h.base.pids()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(pids, isStranger) {
			return errShared
		}
	}
	return h.split(h.base, controllers...)
}

// isStranger reports whether a process is neither the daemon nor started by it.
func isStranger(pid int) bool {
	p, err := proc.Find(pid)
	if pid == 0 || err != nil {
		return pid == 0 || !errors.Is(err, ErrGone)
	}
	ours := func(p proc.Process) bool { return p.PID == os.Getpid() }
	return !ours(p) && !slices.ContainsFunc(p.Ancestors(), ours)
}

// levelsOf copies, outermost first, each limited cgroup that a job would leave.
// Copying them one by one keeps a limit on a user's slice shared by all their
// jobs, however many cgroups they make beneath it.
func (h *cgroupHost) levelsOf(origin dir) ([]level, error) {
	var levels []level
	for d := range origin.upwards() {
		if d.holds(h.pool()) || d.isDaemonLeaf() {
			break
		}
		l := level{name: limitsPrefix + strconv.FormatUint(d.id(), 10)}
		if h.pool().holds(d) && strings.HasPrefix(d.name(), limitsPrefix) {
			l.name = d.name() // a server that was handed back is calling
		}
		for _, file := range repeatedLimits {
			text, err := d.read(file)
			if err != nil && (!removed(err) || d.id() == 0) {
				return nil, fmt.Errorf("read the caller's limits: %w", err)
			}
			for line := range strings.Lines(text) {
				if !strings.HasPrefix(line, "max") {
					l.limits = append(l.limits, setting{file, strings.TrimSpace(line)})
				}
			}
		}
		if len(l.limits) > 0 {
			levels = append(levels, l)
		}
		if len(levels) > maxLevels {
			return nil, fmt.Errorf("the caller is under more than %d limited cgroups, so its job stays beneath them", maxLevels)
		}
	}
	slices.Reverse(levels)
	return levels, nil
}

func (h *cgroupHost) setPool(size int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if size == h.poolSize {
		return nil
	}
	h.poolSize = size
	if size == 0 && h.pooled {
		return unlessRemoved(h.pool().write(v2Memory.limit, "max"))
	}
	return h.limitPool()
}

// limitPool sets the pool's limit, if it has one. Pages that outlast their job,
// as a handed-back server's do, stay charged to the pool, and come on top of it.
// The caller holds h.mu.
func (h *cgroupHost) limitPool() error {
	if h.poolSize == 0 || h.base == "" || !h.pool().has(v2Memory.limit) {
		return nil
	}
	const noise = 4 << 20
	strays := h.pool().resident(v2Memory)
	for _, d := range h.pool().subtree() {
		if strings.HasPrefix(d.name(), jobPrefix) && !insideJob(d.parent()) {
			strays -= d.resident(v2Memory)
		}
	}
	for _, left := range h.leftBehind {
		strays += left
	}
	if strays < noise {
		strays = 0
	}
	return unlessRemoved(h.pool().write(v2Memory.limit, strconv.FormatInt(h.poolSize+strays, 10)))
}

// noteLeft tells the pool how much of a living job's count belongs to servers that have left it.
func (h *cgroupHost) noteLeft(job dir, bytes int64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leftBehind[job] = min(bytes, job.resident(v2Memory))
	return h.limitPool()
}
