package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/repo"
)

// ProjectFile is the name of a project's config.
const ProjectFile = ".tollrun.toml"

const maxFileSize = 64 << 10

// Load reads the daemon's own config. The Config is usable beside an error: see [Config.Meanwhile].
func Load(layout home.Layout) (Config, error) {
	config, errs := Default(), []error(nil)
	for _, path := range layout.Configs {
		var err error
		config, err = overlayFile(config, repo.New(repo.Options{}), path, false, lastGoodOf(layout))
		errs = append(errs, err)
	}
	return config, errors.Join(errs...)
}

// LoadProject lays the nearest project file at or above dir over what Load gives.
func LoadProject(layout home.Layout, dir string) (Config, error) {
	config, own := Load(layout)
	config, project := config.withProject(repo.New(repo.Options{}), dir, lastGoodOf(layout))
	return config, errors.Join(own, project)
}

// WithProject lays the nearest project file at or above dir over c. The view
// keeps a daemon that reads for a client within that client's root and rights.
func (c Config) WithProject(view *repo.Finder, dir string) (Config, error) {
	return c.withProject(view, dir, "")
}

func (c Config) withProject(view *repo.Finder, dir string, kept lastGood) (Config, error) {
	dir = filepath.Clean(dir)
	configured := func(dir string) bool { return view.Stat(filepath.Join(dir, ProjectFile)) != classifier.Missing }
	found, ok := findAbove(dir, configured)
	if !ok {
		c.ProjectRoot, _ = findAbove(dir, view.IsWorktree)
		return c, nil
	}
	// A package's own file replaces its repository's settings, but lifts none of its deny rules.
	var outerErr error
	if parent := filepath.Dir(found); parent != found && !view.IsWorktree(found) {
		var outer Config
		outer, outerErr = c.withProject(view, parent, kept)
		c.Deny, c.LeftOut, c.sources = outer.Deny, outer.LeftOut, outer.sources
	}
	c.ProjectRoot = found
	c, err := overlayFile(c, view, filepath.Join(found, ProjectFile), true, kept)
	return c, errors.Join(outerErr, err)
}

// findAbove returns the nearest directory that matches, or else start.
func findAbove(start string, matches func(dir string) bool) (string, bool) {
	for dir := start; ; dir = filepath.Dir(dir) {
		if matches(dir) {
			return dir, true
		}
		if dir == filepath.Dir(dir) {
			return start, false
		}
	}
}

// overlayFile lays a file over base. In place of one with an error it takes the last good text,
// if there is one, and in any case the deny rules that can be made out.
func overlayFile(base Config, view *repo.Finder, path string, project bool, kept lastGood) (Config, error) {
	text, err := readText(view, path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return base, nil
	}
	if err == nil {
		var whole Config
		if whole, err = overlay(base, path, text, project); err == nil {
			whole.sources = append(slices.Clip(base.sources), source{path, text})
			return whole, nil
		}
	}
	earlier, found := kept.read(path)
	config, outdated := overlay(base, path, earlier, project)
	if !found || outdated != nil {
		config = base
		config.LeftOut = append(slices.Clip(base.LeftOut), path)
	}
	for _, rule := range salvageRules(text) {
		if !slices.Contains(config.Deny, rule) {
			config.Deny = append(slices.Clip(config.Deny), rule)
		}
	}
	return config, err
}

func readText(view *repo.Finder, path string) ([]byte, error) {
	file, info, err := view.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info.Size() > maxFileSize {
		return nil, fmt.Errorf("%s: larger than %d KiB", path, maxFileSize>>10)
	}
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, info.Size()), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}
