package harness

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

// Restrictions say where a user has permission rules. A harness matches those against the
// rewritten command only, so a prefix would get a command past them. No rule is
// matched here: one rule anywhere is enough to leave every command as it is.
type Restrictions struct {
	// Commands names a file that denies or asks about shell commands, or may.
	Commands string
	// Paths names one that does so for files, which the harness looks for in git's arguments too.
	Paths string
}

// Restrictions looks through the files from which the harness takes permission rules.
func (h Harness) Restrictions(c Call) Restrictions {
	if h.restrictions == nil {
		return Restrictions{}
	}
	return h.restrictions(places{getenv: os.Getenv, project: cmp.Or(c.Project, c.Dir), dir: c.Dir})
}

// places says where a harness looks for its settings.
type places struct {
	getenv  func(string) string
	root    string // in front of an administrator's directories; only tests set it
	project string // where the conversation started
	dir     string // where the command runs
}

// userDir is the directory that the variable names, or else name in the home directory.
func (p places) userDir(variable, name string) string {
	return cmp.Or(p.getenv(variable), filepath.Join(p.getenv("HOME"), name))
}

// inProject joins name to the project's directories, and to every directory above them.
func (p places) inProject(name string) (paths []string) {
	for _, dir := range ancestors(p.project, p.dir, mainCheckout(p.project)) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// ancestors lists each of dirs and every directory above them, once.
func ancestors(dirs ...string) []string {
	var all []string
	for _, dir := range dirs {
		for dir = filepath.Clean(dir); filepath.IsAbs(dir) && !slices.Contains(all, dir); dir = filepath.Dir(dir) {
			all = append(all, dir)
		}
	}
	return all
}

// mainCheckout is where Claude Code saves a repository's local rules, also from
// a linked worktree. Outside one that is dir itself.
func mainCheckout(dir string) string {
	for _, root := range ancestors(dir) {
		link, _ := settings.Read(filepath.Join(root, ".git")) // a directory in the main checkout
		if main, _, linked := strings.Cut(strings.TrimPrefix(link.Text, "gitdir: "), "/.git/worktrees/"); linked {
			return within(root, main)
		}
	}
	return dir
}

// systemDirs are where an administrator's settings lie on Linux, and on macOS.
func (p places) systemDirs(linux, macOS string) []string {
	return []string{p.root + "/etc/" + linux, p.root + "/Library/Application Support/" + macOS}
}

// filesIn lists what matches one of the patterns beneath one of the directories.
func filesIn(dirs []string, patterns ...string) (files []string) {
	for _, dir := range dirs {
		for _, pattern := range patterns {
			names, _ := fs.Glob(os.DirFS(dir), pattern) // what cannot be listed, the harness cannot load
			for _, name := range names {
				files = append(files, filepath.Join(dir, name))
			}
		}
	}
	return files
}

// firstWith returns the first file that cannot be read or holds one of the words. With no words, any text counts.
func firstWith(files []string, words ...string) string {
	for _, file := range files {
		content, err := settings.Read(file)
		holds := func(word string) bool { return strings.Contains(content.Text, word) }
		if err != nil || slices.ContainsFunc(words, holds) || len(words) == 0 && strings.TrimSpace(content.Text) != "" {
			return file
		}
	}
	return ""
}
