package watch

import (
	"fmt"

	"github.com/tollrun/tollrun/bpf"
	"github.com/tollrun/tollrun/cgroup"
	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/repo"
)

// A view is the file system as a traced process sees it, with its user's rights.
type view struct {
	root      string // empty for the daemon's own
	uid       int
	container string
	lost      bool // no process is left to look through
}

func processOf(p bpf.Process) cgroup.Process { return cgroup.Process(p) }

// viewOf prefers the parent, since git itself is often gone before its files are read.
// But the parent of what a runtime starts in a container lies outside it.
func (w *Watcher) viewOf(exec seenExec) view {
	container, known := containerOf(exec)
	if !w.options.HostWide && container == "" {
		return view{}
	}
	candidates := []cgroup.Process{processOf(exec.Parent), processOf(exec.Process)}
	if exec.tree != nil {
		candidates = append(candidates, exec.tree.root)
	}
	for _, process := range candidates {
		if described, err := process.Describe(); known && err == nil && described.Container == container && process.Alive() {
			return view{root: fmt.Sprintf("/proc/%d/root", process.PID), uid: exec.UID, container: container}
		}
	}
	return view{lost: true, container: container}
}

func containerOf(exec seenExec) (container string, known bool) {
	if described, err := processOf(exec.Process).Describe(); err == nil {
		return described.Container, true
	}
	if exec.tree != nil {
		return exec.tree.container, true
	}
	return "", false
}

func (v view) repositories(exempt func(dir string) bool) classifier.Repositories {
	if v.lost {
		return nowhere{}
	}
	return repo.New(repo.Options{Root: v.root, UID: v.uid, Exempt: exempt})
}

// project lays the file of the project around dir over the daemon's config. The hook tells of a broken one.
func (v view) project(agent config.Config, dir string) config.Config {
	if v.lost || dir == "" {
		return agent
	}
	settings, _ := agent.WithProject(repo.New(repo.Options{Root: v.root, UID: v.uid}), dir)
	return settings
}

type nowhere struct{}

func (nowhere) Find(classifier.Location) (classifier.Repository, error) {
	return classifier.Repository{}, nil
}
func (nowhere) Stat(string) classifier.PathKind { return classifier.Missing }
