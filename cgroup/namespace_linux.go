package cgroup

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc"
)

// joinHostNamespace moves a sidecar into the host's cgroup namespace. From its
// own, the kernel lets it move no process of another container, and Kubernetes
// offers the host's only to fully privileged pods.
func joinHostNamespace() error {
	if proc.SameCgroupNamespace(os.Getpid(), 1) {
		return nil
	}
	host, err := os.Open("/proc/1/ns/cgroup")
	if err != nil {
		return err
	}
	defer host.Close()
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_SETNS, host.Fd(), unix.CLONE_NEWCGROUP, 0); errno != 0 {
		return fmt.Errorf("join the host's cgroup namespace: %w; give the sidecar that namespace or CAP_SYS_ADMIN", errno)
	}
	return nil
}
