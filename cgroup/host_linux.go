package cgroup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/tollrun/tollrun/internal/proc"
)

// cgroupHost makes trees that have a cgroup.
type cgroupHost struct {
	name    string
	sidecar bool
	common  *common
	mounts  mounts
	scope   *scope // what systemd delegated, if anything
	noPool  error  // why there is no pool
	pooled  bool   // the pool has a memory limit

	closing    context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	// mu also guards the making and pruning of cgroups that jobs share.
	mu              sync.Mutex
	base            dir // the pool's parent
	poolSize        int64
	live            map[string]int // trees in use, by the name of their cgroups
	leftBehind      map[dir]int64  // see noteLeft
	awaitingRemoval map[dir]bool   // cgroups to remove once they are empty
}

func openBackend(options Options, m *common) (backend, error) {
	if options.Sidecar {
		if err := joinHostNamespace(); err != nil {
			return nil, err
		}
	}
	mounts, err := readMounts()
	if err != nil {
		return nil, err
	}
	h := &cgroupHost{
		name: options.Name, sidecar: options.Sidecar, common: m, mounts: mounts, poolSize: options.Pool,
		leftBehind: make(map[dir]int64), live: make(map[string]int), awaitingRemoval: make(map[dir]bool),
	}
	h.closing, h.cancel = context.WithCancel(context.Background())
	own, err := h.leaveOwnJob()
	if err != nil {
		return nil, err
	}
	usable, missing := h.probe(own)
	if !usable {
		return nil, errors.Join(missing, h.close())
	}
	return h, missing
}

// probe tries to make a job's cgroup as contain would.
func (h *cgroupHost) probe(own dirs) (usable bool, missing error) {
	name := h.jobName("probe-" + strconv.Itoa(os.Getpid()))
	try := func(parent dir) error {
		if parent == "" {
			return errors.New("our own cgroup is not mounted")
		}
		if err := parent.child(name).ensure(); err != nil {
			return err
		}
		return parent.child(name).remove()
	}
	if h.kind() == Hybrid {
		missing = try(own.Memory)
		if missing == nil {
			return true, nil
		}
		return try(own.Unified) == nil, h.withFix(missing)
	}
	if h.sidecar {
		h.noPool = errors.New("a sidecar keeps jobs beneath their containers")
		if err := try(own.Unified); err != nil {
			return false, h.withFix(err)
		}
		if !h.mounts.unified.point.offers("memory") {
			return true, errNoController
		}
		return true, nil
	}
	h.noPool = h.openPool(own.Unified, name)
	if h.noPool != nil {
		return try(own.Unified) == nil, h.noPool
	}
	if !h.pooled {
		return true, errNoController
	}
	return true, nil
}

var errNoController = errors.New("the memory controller is not enabled for our cgroup; " +
	"check that the kernel's command line has no cgroup_disable=memory, and that the parent cgroup delegates it")

// withFix adds to a refusal from the kernel what would lift it.
func (h *cgroupHost) withFix(err error) error {
	switch {
	case h.sidecar:
		return fmt.Errorf("%w; run the sidecar as root, with the host's %s mounted writable", err, mountRoot)
	case os.Geteuid() == 0:
		return fmt.Errorf("%w; in a container, mount %s writable or use `tollrund --sidecar` outside it", err, mountRoot)
	case h.kind() == Hybrid:
		return fmt.Errorf("%w; only root can limit memory on cgroup v1: have `tollrund --system` run, or boot with cgroup v2", err)
	}
	return fmt.Errorf("%w; start a systemd user manager with `loginctl enable-linger`, or have `tollrund --system` run", err)
}

// leaveOwnJob returns our cgroups, after leaving any that bear our name. A
// command in a job may have started this daemon, which must outlive that job.
func (h *cgroupHost) leaveOwnJob() (dirs, error) {
	in, err := proc.CgroupsOf(os.Getpid())
	if err != nil {
		return dirs{}, fmt.Errorf("read our own cgroup: %w", err)
	}
	own := h.mounts.locate(in)
	for _, d := range own.each() {
		outside := *d
		for above := range d.upwards() {
			if h.owns(above) {
				outside = above.parent()
			}
		}
		// Under systemd this fails, and taking the scope moves us instead.
		if outside != *d && outside.procsDir().addProcess(os.Getpid()) == nil {
			*d = outside
		}
	}
	own.Unified = own.Unified.unsplit()
	return own, nil
}

func (h *cgroupHost) jobName(id string) string { return jobPrefix + h.name + "." + id }

// owns reports whether a cgroup bears this host's name.
func (h *cgroupHost) owns(d dir) bool {
	name := d.name()
	return strings.HasPrefix(name, h.jobName("")) || h.ownsLease(d) || name == poolPrefix+h.name || name == sharedPrefix+h.name
}

func (h *cgroupHost) ownsLease(d dir) bool {
	return strings.HasPrefix(d.name(), leasePrefix+h.name+".")
}

func (h *cgroupHost) kind() Kind {
	if h.mounts.memory.point != "" {
		return Hybrid
	}
	return V2
}

func (h *cgroupHost) enforcesPool() bool { return h.pooled }

func (h *cgroupHost) close() error {
	h.mu.Lock()
	h.cancel()
	h.mu.Unlock()
	h.background.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	for d := range h.awaitingRemoval {
		h.discard(d)
	}
	if h.scope != nil {
		return h.scope.release()
	}
	return nil
}
