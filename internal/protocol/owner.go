package protocol

import (
	"path/filepath"
	"strings"
)

// OwnerName is the owner as a person reads it: the harness, the worktree and
// the branch, as in "codex in api (fix-login)". Outside git it is the owner itself.
func (j Job) OwnerName() string { return ownerName(j.Owner, j.Worktree, j.Branch) }

// OwnerName names a session as [Job.OwnerName] names its jobs.
func (s Session) OwnerName() string {
	if s.Worktree == "" && s.Project != "" {
		return ownerName(s.Harness, s.Project, "")
	}
	return ownerName(s.Harness, s.Worktree, s.Branch)
}

func ownerName(owner, worktree, branch string) string {
	if worktree == "" {
		return owner
	}
	harness, _, _ := strings.Cut(owner, ":")
	name := harness + " in " + filepath.Base(worktree)
	if branch != "" {
		name += " (" + branch + ")"
	}
	return name
}
