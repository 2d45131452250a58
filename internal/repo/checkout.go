package repo

import (
	"path/filepath"

	"github.com/tollrun/tollrun/classifier"
)

// Checkout is a git worktree. It is zero outside one.
type Checkout struct {
	Worktree   string
	GitDir     string // the worktree's own
	Repository string // the common directory, which worktrees share
	Branch     string // empty on a detached HEAD
}

// Checkout finds the worktree around dir.
func (f *Finder) Checkout(dir string) Checkout {
	gitDir, worktree := f.discover(classifier.Location{Dir: dir})
	if worktree == "" {
		return Checkout{}
	}
	return Checkout{Worktree: worktree, GitDir: gitDir, Repository: f.commonDir(gitDir), Branch: f.branch(gitDir)}
}

// IndexLocked reports whether some git holds the worktree's index.
func (f *Finder) IndexLocked(checkout Checkout) bool {
	return checkout.GitDir != "" && f.Stat(filepath.Join(checkout.GitDir, "index.lock")) != classifier.Missing
}
