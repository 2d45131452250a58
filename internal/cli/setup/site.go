// Package setup wires tollrun into coding-agent harnesses, and takes it out again.
//
// [Init] and [Deinit] only read, and return a [Plan] that can be shown or applied.
package setup

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/repo"
)

// Scope is whose settings are meant.
type Scope string

// A project's settings apply in it alone; the user's apply everywhere.
const (
	Project Scope = "project"
	User    Scope = "user"
)

// InitCommand is the command that wires this scope.
func (s Scope) InitCommand() string {
	if s == User {
		return "tollrun init --user"
	}
	return "tollrun init"
}

// Site is the project, user and installation that are being set up. Its paths are absolute.
type Site struct {
	home.Layout
	Root   string // of the project
	Home   string
	Bin    string // tollrun itself
	Getenv func(string) string
}

// Here is the site of this process.
func Here() (Site, error) {
	layout, layoutErr := home.User()
	dir, dirErr := os.Getwd()
	userHome, homeErr := os.UserHomeDir()
	bin, binErr := stableExecutable()
	if err := cmp.Or(homeErr, layoutErr, dirErr, binErr); err != nil {
		return Site{}, err
	}
	userHome = filepath.Clean(userHome)
	return Site{Layout: layout, Root: projectRoot(dir, userHome), Home: userHome, Bin: bin, Getenv: os.Getenv}, nil
}

// Scope is the narrowest that can be wired here. The home directory is no project.
func (s Site) Scope() Scope {
	if sameFile(s.Root, s.Home) {
		return User
	}
	return Project
}

// Short names path as the user would: from the project's root, or from ~.
func (s Site) Short(path string) string {
	if rest, ok := beneath(s.Root, path); ok && s.Root != s.Home {
		return rest
	}
	if rest, ok := beneath(s.Home, path); ok {
		return filepath.Join("~", rest)
	}
	return path
}

func beneath(dir, path string) (rest string, ok bool) {
	return strings.CutPrefix(path, dir+string(filepath.Separator))
}

// projectRoot is the top of the git worktree that holds dir, or else dir.
// A home directory kept in git is not the project of everything beneath it.
func projectRoot(dir, userHome string) string {
	for top := dir; !sameFile(top, userHome) && top != filepath.Dir(top); top = filepath.Dir(top) {
		if repo.New(repo.Options{}).IsWorktree(top) {
			return top
		}
	}
	return dir
}

// stableExecutable is the path of this program. A link to it on PATH is
// preferred, because package managers keep that one across upgrades.
func stableExecutable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if linked, err := exec.LookPath("tollrun"); err == nil && sameFile(linked, self) {
		return filepath.Abs(linked)
	}
	return self, nil
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
