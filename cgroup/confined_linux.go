package cgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

// cgroupHooks are the places where a BPF program can confine a cgroup.
var cgroupHooks = []ebpf.AttachType{
	ebpf.AttachCGroupDevice, ebpf.AttachCGroupInetIngress, ebpf.AttachCGroupInetEgress,
	ebpf.AttachCGroupInetSockCreate, ebpf.AttachCgroupInetSockRelease, ebpf.AttachCGroupSockOps,
	ebpf.AttachCGroupInet4Bind, ebpf.AttachCGroupInet6Bind, ebpf.AttachCGroupInet4PostBind, ebpf.AttachCGroupInet6PostBind,
	ebpf.AttachCGroupInet4Connect, ebpf.AttachCGroupInet6Connect, ebpf.AttachCgroupUnixConnect,
	ebpf.AttachCGroupUDP4Sendmsg, ebpf.AttachCGroupUDP6Sendmsg, ebpf.AttachCgroupUnixSendmsg,
	ebpf.AttachCGroupUDP4Recvmsg, ebpf.AttachCGroupUDP6Recvmsg, ebpf.AttachCgroupUnixRecvmsg,
	ebpf.AttachCgroupInet4GetPeername, ebpf.AttachCgroupInet6GetPeername, ebpf.AttachCgroupUnixGetpeername,
	ebpf.AttachCgroupInet4GetSockname, ebpf.AttachCgroupInet6GetSockname, ebpf.AttachCgroupUnixGetsockname,
	ebpf.AttachCGroupGetsockopt, ebpf.AttachCGroupSetsockopt, ebpf.AttachCGroupSysctl, ebpf.AttachLSMCgroup,
}

// confinement says what a move from origin to the pool would free a job of, if anything.
func (h *cgroupHost) confinement(main Process, origin dir) error {
	h.mu.Lock()
	base := h.base
	h.mu.Unlock()
	if origin.holds(base) {
		return nil // the pool is beneath the caller anyway
	}
	if container, err := proc.ContainerOf(main.PID); err != nil {
		return err
	} else if container != "" {
		return fmt.Errorf("the caller is in container %s, so its job stays there; `tollrund --sidecar` can limit it", container)
	}
	from, err := os.Open(string(origin))
	if err != nil {
		return err
	}
	defer from.Close()
	for _, hook := range cgroupHooks {
		theirs, err := programsAt(from, hook)
		if errors.Is(err, unix.EPERM) && os.Geteuid() != 0 {
			// Only root may ask. The move needs no more than the user's own
			// rights, so it frees them of nothing that they could not shed.
			return nil
		} else if err != nil {
			return fmt.Errorf("cannot tell whether BPF programs confine the caller, so its job stays in its cgroup: %w", err)
		}
		if len(theirs) == 0 {
			continue
		}
		var ours []ebpf.ProgramID
		if to, err := os.Open(string(base)); err == nil {
			ours, _ = programsAt(to, hook)
			to.Close()
		}
		if slices.ContainsFunc(theirs, func(id ebpf.ProgramID) bool { return !slices.Contains(ours, id) }) {
			return fmt.Errorf("a BPF program (%v) confines the caller's cgroup, so its job stays there", hook)
		}
	}
	return nil
}

// programsAt lists the programs that run at a hook of a cgroup, inherited ones too.
func programsAt(cgroup *os.File, hook ebpf.AttachType) ([]ebpf.ProgramID, error) {
	result, err := link.QueryPrograms(link.QueryOptions{Target: int(cgroup.Fd()), Attach: hook, QueryFlags: unix.BPF_F_QUERY_EFFECTIVE})
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOSYS) || errors.Is(err, ebpf.ErrNotSupported) {
		return nil, nil // this kernel has no such hook
	} else if err != nil {
		return nil, err
	}
	var ids []ebpf.ProgramID
	for _, program := range result.Programs {
		ids = append(ids, program.ID)
	}
	return ids, nil
}
