//go:build linux && guest

package soak

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/internal/testutil"
)

// A witness learns of each start from the command itself, and asks the kernel
// how many still live. It owes nothing to the daemon's own records.
type witness struct {
	path string

	mu      sync.Mutex
	started map[string]int
	living  []cgroup.Process
	most    int
}

func newWitness(t *testing.T, path string) *witness {
	testutil.Must(t, syscall.Mkfifo(path, 0o600))
	fifo, err := os.OpenFile(path, os.O_RDWR, 0)
	testutil.Must(t, err)
	t.Cleanup(func() { fifo.Close() })
	w := &witness{path: path, started: map[string]int{}}
	go func() {
		for lines := bufio.NewReader(fifo); ; {
			var label string
			var pid int
			if _, err := fmt.Fscanln(lines, &label, &pid); err != nil {
				return
			}
			w.note(label, pid)
		}
	}()
	return w
}

func (w *witness) note(label string, pid int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.started[label]++
	if p, err := cgroup.FindProcess(pid); err == nil {
		w.living = append(w.living, p)
	}
	// All had started before this sweep, so those that pass it lived at the same time.
	w.living = slices.DeleteFunc(w.living, func(p cgroup.Process) bool { return !p.Alive() })
	w.most = max(w.most, len(w.living))
}

func (w *witness) starts(label string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.started[label]
}

func (w *witness) mostAtOnce() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.most
}

// A footprint is what an idle daemon holds.
type footprint struct{ descriptors, cgroups []string }

func (s *soak) footprint() footprint {
	agent, err := procfs.NewProc(s.Agent().PID)
	testutil.Must(s.T, err)
	descriptors, err := agent.FileDescriptorTargets()
	testutil.Must(s.T, err)
	// Readers of the store come from a bounded pool, which fills on demand.
	descriptors = slices.DeleteFunc(descriptors, func(path string) bool { return strings.HasPrefix(path, s.Home.Store()) })
	for i, path := range descriptors {
		descriptors[i] = strings.TrimPrefix(path, s.Home.State)
	}
	return footprint{descriptors, cgroups(s.T)}
}

func (f footprint) beyond(rested footprint) (excess []string) {
	if len(f.descriptors) > len(rested.descriptors) {
		excess = append(excess, fmt.Sprintf("descriptors %v, at first %v", f.descriptors, rested.descriptors))
	}
	if len(f.cgroups) > len(rested.cgroups) {
		excess = append(excess, fmt.Sprintf("cgroups %v, at first %v", f.cgroups, rested.cgroups))
	}
	return excess
}

func cgroups(t testing.TB) (ours []string) {
	testutil.Must(t, filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path, "tollrun") {
			ours = append(ours, path)
		}
		if os.IsNotExist(err) {
			return nil
		}
		return err
	}))
	return ours
}

// processes lists all but the kernel's own threads.
func processes(t testing.TB) (found []string) {
	const kernelThread = 0x00200000
	all, err := procfs.AllProcs()
	testutil.Must(t, err)
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.Flags&kernelThread == 0 {
			found = append(found, fmt.Sprint(stat.PID, " ", stat.Comm))
		}
	}
	return found
}

// wantNone waits for a list to become empty.
func wantNone(t testing.TB, what string, list func() []string) {
	t.Helper()
	deadline := time.Now().Add(testutil.Patience / 3)
	for left := list(); len(left) > 0; left = list() {
		if time.Now().After(deadline) {
			t.Errorf("%s:\n%s", what, strings.Join(left, "\n"))
			return
		}
		time.Sleep(500 * time.Millisecond)
	}
}
