package job

import (
	"cmp"
	"crypto/sha256"
	"fmt"
)

// Work names what a command does, and where, so that its past runs can be found.
type Work struct {
	UID         int
	Repository  string // shared by worktrees; empty outside git
	ProjectRoot string
	Dir         string
	// Digests of the command: of what it does, of what it shares with its variants, and of its exact words.
	Form, Family, Argv string
}

// Key is the same in every worktree of a repository.
func (w Work) Key() string {
	if w.Form == "" {
		return w.DirectoryKey()
	}
	return w.repositoryKey("form", w.Form)
}

// FamilyKey is where a variant that has never run finds its relatives.
func (w Work) FamilyKey() string {
	if w.Family == "" {
		return ""
	}
	return w.repositoryKey("family", w.Family)
}

// DirectoryKey is the key of a command that has no form.
func (w Work) DirectoryKey() string {
	return fmt.Sprintf("%x", sha256.Sum224(fmt.Appendf(nil, "%d %q %q %q", w.UID, w.ProjectRoot, w.Dir, w.Argv)))
}

func (w Work) repositoryKey(kind, digest string) string {
	return fmt.Sprintf("%x", sha256.Sum224(fmt.Appendf(nil, "%s %d %q %q", kind, w.UID, cmp.Or(w.Repository, w.ProjectRoot, w.Dir), digest)))
}
