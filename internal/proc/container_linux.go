package proc

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/proc/kernfile"
)

// ContainerOf names the container of a process, without asking any runtime.
//
// A runtime gives its container a cgroup, which a harness's sandbox does not.
// So a container is a cgroup that bears a runtime's id, or one that begins
// where a PID or cgroup namespace does.
func ContainerOf(pid int) (string, error) {
	here, err := originalCgroup(pid)
	if err != nil {
		return "", err
	}
	ours, err := originalCgroup(os.Getpid())
	if err != nil {
		return "", err
	}
	if id := runtimeID(here); id != runtimeID(ours) && id != "" {
		return id, nil
	}
	entry, outside, err := namespaceEntry(pid)
	if err != nil || entry == 0 {
		return "", err
	}
	inner, innerErr := originalCgroup(entry)
	outer, outerErr := originalCgroup(outside)
	if err := errors.Join(innerErr, outerErr); err != nil {
		return "", err
	}
	if inner == outer && SameCgroupNamespace(entry, outside) {
		// An exiting process has shed its namespaces and v1 cgroups, and must
		// not pass for one of the host.
		if s, err := readStat(entry); err != nil || s.number(statFlags)&flagExiting != 0 {
			return "", gone(entry)
		}
		return "", nil
	}
	return cmp.Or(strings.TrimPrefix(inner, "/"), "/"), nil
}

// originalCgroup returns a process's cgroup as it would be without ours beneath it.
func originalCgroup(pid int) (string, error) {
	in, err := CgroupsOf(pid)
	if errors.Is(err, ErrGone) && unix.Access(procPath(pid, ""), unix.F_OK) == nil {
		return "/", nil // a kernel without cgroups
	}
	path := cmp.Or(in.Memory, in.Unified)
	for _, ours := range []string{LeaseCgroupPrefix, JobCgroupPrefix, SharedCgroupPrefix, InitCgroup} {
		path, _, _ = strings.Cut(path, "/"+ours)
	}
	return cmp.Or(path, "/"), err
}

// runtimeID finds the id that Docker, containerd's CRI, CRI-O and Podman put in
// a cgroup's name, and shortens it as they do.
func runtimeID(path string) string {
	for name := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(name, "user@") {
			break // from here down, a user chooses the names
		}
		id := strings.TrimSuffix(name[strings.LastIndexByte(name, '-')+1:], ".scope")
		if len(id) == 64 && strings.Trim(id, "0123456789abcdef") == "" {
			return id[:12]
		}
	}
	return ""
}

// namespaceEntry climbs from pid to the last ancestor inside a nested PID
// namespace, and also returns its parent. Both are 0 if pid is in ours.
func namespaceEntry(pid int) (entry, outside int, err error) {
	for at := pid; ; {
		details, err := readProc(at, "status")
		switch {
		case errors.Is(err, ErrGone) && entry != 0:
			at, entry = pid, 0 // an ancestor ended, so the line has changed
			continue
		case err != nil:
			return 0, 0, err
		case len(strings.Fields(kernfile.Field(details, "NSpid:"))) <= 1:
			return entry, at, nil
		}
		entry, at = at, int(kernfile.Number(kernfile.Field(details, "PPid:")))
		if at == 0 {
			return entry, 1, nil // entered from above our own namespace
		}
	}
}

// SameCgroupNamespace reports whether two processes share theirs. It is also true when we may not look.
func SameCgroupNamespace(a, b int) bool {
	first, firstErr := os.Readlink(procPath(a, "ns/cgroup"))
	second, secondErr := os.Readlink(procPath(b, "ns/cgroup"))
	return firstErr != nil || secondErr != nil || first == second
}
