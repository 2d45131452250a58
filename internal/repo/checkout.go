package repo

import (
	"io"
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

// Checkout finds the worktree around dir. It reads three small files at most.
func (f *Finder) Checkout(dir string) Checkout {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		own := filepath.Join(dir, ".git")
		if f.Stat(own) == classifier.Missing {
			continue
		}
		if link, ok := strings.CutPrefix(f.firstLine(own), "gitdir:"); ok { // a linked worktree or a submodule
			own = relativeTo(dir, strings.TrimSpace(link))
		}
		head := f.firstLine(filepath.Join(own, "HEAD"))
		if head == "" {
			continue // a sandbox's placeholder
		}
		checkout := Checkout{Worktree: dir, GitDir: own, Repository: relativeTo(own, f.firstLine(filepath.Join(own, "commondir")))}
		if branch, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok && branch != ".invalid" {
			checkout.Branch = branch
		}
		return checkout
	}
	return Checkout{}
}

// IndexLocked reports whether some git holds the worktree's index.
func (f *Finder) IndexLocked(checkout Checkout) bool {
	return checkout.GitDir != "" && f.Stat(filepath.Join(checkout.GitDir, "index.lock")) != classifier.Missing
}

func (f *Finder) firstLine(path string) string {
	file, _, err := f.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 4096))
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSpace(line)
}

func relativeTo(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
