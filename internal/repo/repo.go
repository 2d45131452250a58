// Package repo finds git repositories and tells partial clones from full ones,
// without running git or taking its locks.
package repo

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/classifier"
)

// Options says whose view of the disk a Finder takes.
type Options struct {
	// Getenv reads the environment that git would have. Nil is an empty one.
	Getenv func(string) string
	// Root is the directory that stands for "/", such as /proc/PID/root. Paths
	// going in and coming out are as that process sees them.
	Root string
	// UID, if not 0, is the user on whose behalf a root daemon reads: only files
	// that this user owns or that everyone may reach and read are opened.
	UID int
	// Exempt, if set, is asked about each partial clone, by its top directory.
	Exempt func(dir string) bool
}

// Finder implements classifier.Repositories on the real file system.
type Finder struct{ options Options }

// New returns a Finder. It keeps no state and is safe for concurrent use.
func New(options Options) *Finder {
	if options.Getenv == nil {
		options.Getenv = func(string) string { return "" }
	}
	return &Finder{options}
}

// Find returns the repository that git would use at a location.
func (f *Finder) Find(at classifier.Location) (classifier.Repository, error) {
	gitDir, workTree := f.discover(at)
	if gitDir == "" {
		return classifier.Repository{}, nil
	}
	found := classifier.Repository{GitDir: f.commonDir(gitDir), WorkTree: workTree}
	config := promisorConfig{finder: f, gitDir: gitDir, commonDir: found.GitDir, workTree: workTree}
	if err := config.load(); err != nil {
		return found, fmt.Errorf("cannot tell whether %s is a partial clone: %w", found.GitDir, err)
	}
	found.Filter, found.Remote = config.promisor()
	if found.Filter != classifier.Full && f.options.Exempt != nil {
		found.Exempt = f.options.Exempt(cmp.Or(workTree, found.GitDir))
	}
	return found, nil
}

// commonDir returns the directory that a git directory shares with the repository's other worktrees.
func (f *Finder) commonDir(gitDir string) string {
	if common, err := f.readLine(filepath.Join(gitDir, "commondir")); err == nil {
		return cmp.Or(f.resolve(join(gitDir, common)), gitDir)
	}
	return gitDir
}

// Stat tells what is at a path.
func (f *Finder) Stat(path string) classifier.PathKind {
	info, err := f.stat(path)
	switch {
	case err != nil:
		return classifier.Missing
	case info.IsDir():
		return classifier.Directory
	}
	return classifier.File
}

// IsWorktree reports whether dir is the top of a worktree. An empty .git, as
// Codex's sandbox leaves them, does not make it one.
func (f *Finder) IsWorktree(dir string) bool {
	git := filepath.Join(dir, ".git")
	kind := f.Stat(git)
	if kind == classifier.Directory {
		kind = f.Stat(filepath.Join(git, "HEAD"))
	}
	return kind == classifier.File
}

// discover finds the git directory as git does. Git walks up from the physical
// directory, so symbolic links are resolved first.
func (f *Finder) discover(at classifier.Location) (gitDir, workTree string) {
	if at.GitDir != "" {
		return f.gitDirAt(at.GitDir), at.Dir
	}
	dir := f.resolve(at.Dir)
	if dir == "" {
		return "", ""
	}
	for {
		if gitDir := f.gitDirAt(filepath.Join(dir, ".git")); gitDir != "" {
			return gitDir, dir
		}
		if f.isGitDir(dir) {
			return dir, ""
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", ""
		}
		dir = parent
	}
}

// gitDirAt follows a path that is a git directory or a "gitdir:" file.
func (f *Finder) gitDirAt(path string) string {
	switch f.Stat(path) {
	case classifier.Missing:
		return ""
	case classifier.File:
		line, err := f.readLine(path)
		target, ok := strings.CutPrefix(line, "gitdir: ")
		if err != nil || !ok {
			return ""
		}
		path = join(filepath.Dir(path), target)
	}
	path = f.resolve(path)
	if path == "" || !f.isGitDir(path) {
		return ""
	}
	return path
}

func (f *Finder) isGitDir(dir string) bool {
	has := func(name string) classifier.PathKind { return f.Stat(filepath.Join(dir, name)) }
	return has("HEAD") == classifier.File && (has("objects") == classifier.Directory || has("commondir") == classifier.File)
}

// join leaves ".." in place, because it may follow a symbolic link.
func join(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + string(filepath.Separator) + path
}
