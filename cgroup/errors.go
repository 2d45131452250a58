package cgroup

import (
	"errors"

	"github.com/tollrun/tollrun/internal/proc"
)

var (
	// ErrGone means that a process has ended, or that a saved tree is from
	// before a reboot.
	ErrGone = proc.ErrGone
	// ErrNotEmpty means that a tree cannot be removed yet.
	ErrNotEmpty = errors.New("it still has processes")
	// ErrNotMember means that a process is not in the tree.
	ErrNotMember = errors.New("it is not in the tree")
)
