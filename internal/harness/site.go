package harness

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/tollrun/tollrun/internal/harness/settings"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/repo"
)

// Scope is whose settings are meant.
type Scope string

// A project's settings apply in it alone, and the others everywhere. init writes the first two.
const (
	Project Scope = "project"
	User    Scope = "user"
	Plugin  Scope = "plugin"
	Managed Scope = "managed"
)

// InitCommand is the command that wires this scope.
func (s Scope) InitCommand() string {
	if s == Project {
		return "tollrun init"
	}
	return "tollrun init --user"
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
	return Site{Layout: layout, Root: ProjectRoot(dir, userHome), Home: userHome, Bin: bin, Getenv: os.Getenv}, nil
}

// Scope is the narrowest that can be wired here. The home directory is no project.
func (s Site) Scope() Scope {
	if settings.SameFile(s.Root, s.Home) {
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

// LinkDir holds a link to tollrun, by which a line that names no path finds it where PATH does not.
func (s Site) LinkDir() string { return filepath.Join(s.State, "bin") }

// Findable reports whether a line that names no path finds a tollrun.
func (s Site) Findable() bool {
	_, onPath := exec.LookPath(programOnPath)
	_, linked := exec.LookPath(filepath.Join(s.LinkDir(), programOnPath))
	return onPath == nil || linked == nil
}

// Git prepares a git command in the project.
func (s Site) Git(args ...string) *exec.Cmd {
	return exec.Command("git", append([]string{"-C", s.Root}, args...)...)
}

// Tracked reports whether git tracks the file.
func (s Site) Tracked(path string) bool {
	out, _ := s.Git("--literal-pathspecs", "ls-files", "--", path).Output() // outside a repository nothing is
	return len(out) > 0
}

// Shared reports whether `git add --all` would take the file into a commit.
func (s Site) Shared(path string) bool {
	const notIgnored = 1
	exit, failed := errors.AsType[*exec.ExitError](s.Git("check-ignore", "--quiet", "--", path).Run())
	return failed && exit.ExitCode() == notIgnored
}

// liesIn reports whether the project is folder, or lies beneath it, with links followed.
func (s Site) liesIn(folder string) bool {
	folder, folderErr := filepath.EvalSymlinks(folder)
	dir, dirErr := filepath.EvalSymlinks(s.Root)
	const slash = string(filepath.Separator)
	return folderErr == nil && dirErr == nil && strings.HasPrefix(dir+slash, strings.TrimSuffix(folder, slash)+slash)
}

func beneath(dir, path string) (rest string, ok bool) {
	return strings.CutPrefix(path, dir+string(filepath.Separator))
}

// ProjectRoot is the top of the git worktree that holds dir, or else dir.
// A home directory kept in git is not the project of everything beneath it.
func ProjectRoot(dir, userHome string) string {
	for top := dir; !settings.SameFile(top, userHome) && top != filepath.Dir(top); top = filepath.Dir(top) {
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
	if linked, err := exec.LookPath("tollrun"); err == nil && settings.SameFile(linked, self) {
		return filepath.Abs(linked)
	}
	return self, nil
}
