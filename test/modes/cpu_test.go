//go:build guest && linux

package modes

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/testutil"
)

// jobYieldsTheCPU compares a job's weight with its caller's where their cgroups
// part. The scheduler compares them nowhere else.
func jobYieldsTheCPU(t *testing.T, s *shell) {
	running := s.submit(t, "build", "weighed").running()
	defer running.finish()
	job, err := cgroup.FindProcess(s.job(t, "weighed").PID)
	testutil.Must(t, err)
	wrapper, err := job.Parent()
	testutil.Must(t, err)

	root, file, usual := "/sys/fs/cgroup", "cpu.weight", "100"
	if read(root+"/cpu/cpu.shares") != "" {
		root, file, usual = root+"/cpu", "cpu.shares", "1024"
	}
	ours, theirs := cgroupOf(root, job.PID), cgroupOf(root, wrapper.PID)
	for !strings.HasPrefix(theirs+"/", filepath.Dir(ours)+"/") {
		ours = filepath.Dir(ours)
	}
	weight, _ := strconv.Atoi(strings.TrimSpace(read(ours + "/" + file)))
	if strconv.Itoa(2*weight) != usual {
		t.Errorf("%s has weight %d beside the caller's %s", ours, weight, theirs)
	}
}

func cgroupOf(root string, pid int) (found string) {
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains(strings.Fields(read(path+"/cgroup.procs")), strconv.Itoa(pid)) {
			found = path
		}
		return nil
	})
	return found
}
