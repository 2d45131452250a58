package tracing

import (
	"fmt"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/proc"
	"github.com/tollrun/tollrun/internal/repo"
)

// A View is the file system as a traced process sees it, with its user's rights.
// The zero View shows nothing.
type View struct {
	Container string

	open bool   // false if no process is left to look through
	root string // empty for the daemon's own
	uid  int
}

// ViewOf looks through the parent if it can, since git itself is often gone before its
// files are read. But the parent of what a runtime starts in a container lies outside it.
func (t *Tracer) ViewOf(exec Event) View {
	container, known := containerOf(exec)
	if !t.options.HostWide && container == "" {
		return View{open: true}
	}
	candidates := []proc.Process{proc.Process(exec.Parent), proc.Process(exec.Process)}
	if exec.Tree != nil {
		candidates = append(candidates, exec.Tree.Root)
	}
	for _, process := range candidates {
		if described, err := process.Describe(); known && err == nil && described.Container == container && process.Alive() {
			return View{Container: container, open: true, root: fmt.Sprintf("/proc/%d/root", process.PID), uid: exec.UID}
		}
	}
	return View{Container: container}
}

func containerOf(exec Event) (container string, known bool) {
	if described, err := proc.Process(exec.Process).Describe(); err == nil {
		return described.Container, true
	}
	if exec.Tree != nil {
		return exec.Tree.User.Container, true
	}
	return "", false
}

// Repositories finds git repositories in the view. Exempt may be nil.
func (v View) Repositories(exempt func(dir string) bool) classifier.Repositories {
	if !v.open {
		return noRepositories{}
	}
	return repo.New(repo.Options{Root: v.root, UID: v.uid, Exempt: exempt})
}

// ProjectConfig lays the file of the project around dir over the daemon's config.
func (v View) ProjectConfig(daemon config.Config, dir string) config.Config {
	if !v.open || dir == "" {
		return daemon
	}
	settings, _ := daemon.WithProject(repo.New(repo.Options{Root: v.root, UID: v.uid}), dir) // the hook reports a broken one
	return settings
}

type noRepositories struct{}

func (noRepositories) Find(classifier.Location) (classifier.Repository, error) {
	return classifier.Repository{}, nil
}
func (noRepositories) Stat(string) classifier.PathKind { return classifier.Missing }
