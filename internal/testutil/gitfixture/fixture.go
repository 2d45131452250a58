// Package gitfixture builds real repositories for tests and the demo: an
// upstream with a fixed history, and full or partial clones that count their
// fetches. It needs nothing but git.
package gitfixture

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Filter is the value of git clone's --filter.
type Filter string

// The kinds of clone.
const (
	Full     Filter = ""
	Blobless Filter = "blob:none"
	Treeless Filter = "tree:0"
)

// Env lists the variables that cut git off from the machine's configuration
// and give it an identity. Append them to an environment.
func Env() []string {
	return []string{
		"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0", "GIT_PAGER=cat",
		"GIT_AUTHOR_NAME=Dev", "GIT_AUTHOR_EMAIL=dev@example.invalid",
		"GIT_COMMITTER_NAME=Dev", "GIT_COMMITTER_EMAIL=dev@example.invalid", "LC_ALL=C",
	}
}

// Upstream is a bare repository that serves partial clones.
type Upstream struct{ Dir string }

// NewUpstream creates an upstream in dir with that many commits on main, at
// least MinCommits. See Needle for what the history holds.
func NewUpstream(dir string, commits int) (Upstream, error) {
	if commits < MinCommits {
		return Upstream{}, fmt.Errorf("a fixture needs at least %d commits, not %d", MinCommits, commits)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Upstream{}, err
	}
	if _, err := git("", nil, "init", "--quiet", "--bare", "--template=", "--initial-branch=main", dir); err != nil {
		return Upstream{}, err
	}
	err = appendConfig(dir, "[uploadpack]\n\tallowFilter = true\n\tallowAnySHA1InWant = true\n")
	if err != nil {
		return Upstream{}, err
	}
	_, err = git(dir, history(commits), "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet")
	return Upstream{dir}, err
}

// URL is the address to clone from. A plain path would ignore the filter.
func (u Upstream) URL() string { return "file://" + filepath.ToSlash(u.Dir) }

// Clone is a checkout of main.
type Clone struct{ Dir string }

// Clone clones the upstream into dir. Automatic maintenance is off, so that
// nothing outlives a command; set maintenance.auto and gc.auto to get it back.
func (u Upstream) Clone(dir string, filter Filter) (Clone, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Clone{}, err
	}
	args := []string{"clone", "--quiet", "--template=", "-c", "maintenance.auto=false", "-c", "gc.auto=0"}
	if filter != Full {
		args = append(args, "--filter="+string(filter))
	}
	if _, err := git("", nil, append(args, u.URL(), dir)...); err != nil {
		return Clone{}, err
	}
	clone := Clone{dir}
	return clone, clone.CountFetches(0)
}

// CountFetches makes the clone count its fetches, which a copy of a clone has to
// be told again. With a limit above 0, the fetches after that many fail.
func (c Clone) CountFetches(limit int) error {
	// Every fetch starts one upload-pack, whoever runs git and in whatever environment.
	counter := "'" + strings.ReplaceAll(c.counter(), "'", `'\''`) + "'"
	command := "echo >>" + counter + "; "
	if limit > 0 {
		command += fmt.Sprintf("[ $(wc -c <%s) -le %d ] && ", counter, limit)
	}
	_, err := c.Git("config", "remote.origin.uploadpack", command+"git-upload-pack")
	return err
}

// GitDir is the clone's .git directory.
func (c Clone) GitDir() string { return filepath.Join(c.Dir, ".git") }

// Fetches counts the fetches, lazy or not, since the clone was made.
func (c Clone) Fetches() (int, error) {
	info, err := os.Stat(c.counter())
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return int(info.Size()), nil
}

// Git runs git in the clone and returns its output, less the last newline.
func (c Clone) Git(args ...string) (string, error) { return git(c.Dir, nil, args...) }

func (c Clone) counter() string { return filepath.Join(c.GitDir(), "fixture-fetches") }

func git(dir string, stdin []byte, args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir = dir
	cmd.Env = append(Env(), "PATH="+os.Getenv("PATH"))
	cmd.Stdin = bytes.NewReader(stdin)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

func appendConfig(gitDir, text string) error {
	file, err := os.OpenFile(filepath.Join(gitDir, "config"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
