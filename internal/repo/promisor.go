package repo

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/tollrun/tollrun/classifier"
)

// Git allows includes ten deep. The other bounds keep a hostile repository
// from occupying the daemon.
const (
	maxIncludeDepth = 10
	maxConfigFiles  = 64
	maxConditions   = 256
	maxRemotes      = 64
)

// promisorConfig gathers the settings that make git fetch lazily.
type promisorConfig struct {
	finder *Finder
	// gitDir belongs to the worktree: it holds HEAD and config.worktree.
	gitDir            string
	commonDir         string
	workTree          string // empty in a bare repository
	remotes           []promisorRemote
	urls              []string
	worktreeConfig    bool
	files, conditions int
}

type promisorRemote struct{ name, filter string }

// load reads every scope, in git's order.
func (c *promisorConfig) load() error {
	for _, path := range c.outerFiles() {
		// A broken outer file stops git too; an unreadable one does not.
		_ = c.read(path, 0, false)
	}
	if err := c.read(filepath.Join(c.commonDir, "config"), 0, true); err != nil {
		return err
	}
	if c.worktreeConfig {
		if err := c.read(filepath.Join(c.gitDir, "config.worktree"), 0, false); err != nil {
			return err
		}
	}
	getenv := c.finder.options.Getenv
	count, _ := strconv.Atoi(getenv("GIT_CONFIG_COUNT"))
	for i := range min(count, 1000) {
		section, rest, _ := strings.Cut(getenv("GIT_CONFIG_KEY_"+strconv.Itoa(i)), ".")
		if dot := strings.LastIndexByte(rest, '.'); dot > 0 && strings.EqualFold(section, "remote") {
			value := getenv("GIT_CONFIG_VALUE_" + strconv.Itoa(i))
			c.noteRemote(entry{subsection: rest[:dot], key: strings.ToLower(rest[dot+1:]), value: value})
		}
	}
	return nil
}

// outerFiles lists the system's and the user's config files.
func (c *promisorConfig) outerFiles() []string {
	getenv := c.finder.options.Getenv
	var paths []string
	if !isTrue(getenv("GIT_CONFIG_NOSYSTEM")) {
		paths = append(paths, cmp.Or(getenv("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"))
	}
	if global := getenv("GIT_CONFIG_GLOBAL"); global != "" {
		return append(paths, global)
	}
	if home := getenv("HOME"); home != "" {
		xdg := cmp.Or(getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
		paths = append(paths, filepath.Join(xdg, "git", "config"), filepath.Join(home, ".gitconfig"))
	}
	return paths
}

// read takes in one file and its includes. Extensions count only in the
// repository's own file.
func (c *promisorConfig) read(path string, depth int, own bool) error {
	c.files++
	if depth > maxIncludeDepth || c.files > maxConfigFiles {
		return fmt.Errorf("%s: too many includes", path)
	}
	text, err := c.finder.read(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || !own && errors.Is(err, errNotRegular) {
		return nil
	}
	if err != nil {
		return err
	}
	err = parseConfig(text, func(e entry) error {
		switch {
		case e.section == "remote":
			c.noteRemote(e)
		case e.section == "extensions" && own && e.key == "partialclone":
			c.remote(e.value)
		case e.section == "extensions" && own && e.key == "worktreeconfig":
			c.worktreeConfig = e.isTrue()
		case e.key != "path" || e.value == "":
		case e.section == "include", e.section == "includeif" && c.holds(e.subsection, path):
			return c.read(join(filepath.Dir(path), c.expandHome(e.value)), depth+1, false)
		}
		return nil
	})
	if err != nil && depth == 0 {
		return fmt.Errorf("%s: %w", path, err)
	}
	return err
}

// noteRemote never forgets a remote: to git, a later promisor=false cancels nothing.
func (c *promisorConfig) noteRemote(e entry) {
	switch {
	case e.key == "promisor" && e.isTrue():
		c.remote(e.subsection)
	case e.key == "partialclonefilter":
		c.remote(e.subsection).filter = e.value
	}
}

func (c *promisorConfig) remote(name string) *promisorRemote {
	for i := range c.remotes {
		if c.remotes[i].name == name {
			return &c.remotes[i]
		}
	}
	if len(c.remotes) < maxRemotes {
		c.remotes = append(c.remotes, promisorRemote{name: name})
	}
	return &c.remotes[len(c.remotes)-1]
}

// promisor returns the remote whose filter leaves out the most.
func (c *promisorConfig) promisor() (filter classifier.Filter, remote string) {
	for _, r := range c.remotes {
		if f := classifier.FilterOf(r.filter); f > filter {
			filter, remote = f, r.name
		}
	}
	return filter, remote
}

func (c *promisorConfig) expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return c.finder.options.Getenv("HOME") + "/" + rest
	}
	return path
}
