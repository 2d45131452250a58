//go:build unix

package runner

import "github.com/tollrun/tollrun/internal/proc"

// IsShared reports whether a process is a server that works for several owners.
func (r *Runner) IsShared(p proc.Process) bool {
	row, err := p.Status()
	_, shared := r.serverOf(row, p.Argv())
	return shared && err == nil
}

// IsPersonal reports whether a process is the user's own editor or browser.
func (*Runner) IsPersonal(p proc.Process) bool { return isPersonal(p.Argv()) }
