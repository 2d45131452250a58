package repo

import (
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/classifier"
)

// Checkout is a git worktree. It is zero outside one.
type Checkout struct {
	Worktree   string
	GitDir     string // the worktree's own
	Repository string // the common directory, which worktrees share
	Branch     string // empty on a detached HEAD, and under reftable
}

// Checkout finds the worktree around dir.
func (f *Finder) Checkout(dir string) Checkout {
	gitDir, worktree := f.discover(classifier.Location{Dir: dir})
	if worktree == "" {
		return Checkout{}
	}
	checkout := Checkout{Worktree: worktree, GitDir: gitDir, Repository: gitDir}
	if common, err := f.readLine(filepath.Join(gitDir, "commondir")); err == nil {
		checkout.Repository = filepath.Clean(join(gitDir, common))
	}
	head, _ := f.readLine(filepath.Join(gitDir, "HEAD"))
	if branch, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok && branch != ".invalid" {
		checkout.Branch = branch
	}
	return checkout
}

// IndexLocked reports whether some git holds the worktree's index.
func (f *Finder) IndexLocked(checkout Checkout) bool {
	return checkout.GitDir != "" && f.Stat(filepath.Join(checkout.GitDir, "index.lock")) != classifier.Missing
}
