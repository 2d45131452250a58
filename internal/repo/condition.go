package repo

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// maxPatternBytes bounds the work of matching one condition.
const maxPatternBytes = 1024

// holds evaluates the condition of an includeIf in the file at from.
func (c *promisorConfig) holds(condition, from string) bool {
	kind, pattern, _ := strings.Cut(condition, ":")
	c.conditions++
	if c.conditions > maxConditions || len(pattern) > maxPatternBytes {
		return false
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	switch kind {
	case "gitdir", "gitdir/i", "worktree", "worktree/i":
		dir := filepath.ToSlash(c.gitDir)
		if strings.HasPrefix(kind, "worktree") {
			dir = filepath.ToSlash(c.workTree)
		}
		pattern = c.expandHome(pattern)
		if rest, ok := strings.CutPrefix(pattern, "./"); ok {
			pattern = filepath.ToSlash(c.finder.resolve(filepath.Dir(from))) + "/" + rest
		} else if !filepath.IsAbs(pattern) {
			pattern = "**/" + pattern
		}
		if strings.HasSuffix(kind, "/i") {
			pattern, dir = strings.ToLower(pattern), strings.ToLower(dir)
		}
		return dir != "" && matchPath(pattern, dir)
	case "onbranch":
		branch := c.finder.branch(c.gitDir)
		return branch != "" && matchPath(pattern, branch)
	case "hasconfig":
		glob, ok := strings.CutPrefix(pattern, "remote.*.url:")
		return ok && slices.ContainsFunc(c.remoteURLs(), func(url string) bool { return matchPath(glob, url) })
	}
	return false
}

// remoteURLs lists the URLs in the repository's own config, where git clone
// and git remote put them.
func (c *promisorConfig) remoteURLs() []string {
	if c.urls != nil {
		return c.urls
	}
	text, _ := c.finder.read(filepath.Join(c.commonDir, "config"))
	c.urls = []string{}
	_ = parseConfig(text, func(e entry) error { // load reports a broken file
		if e.section == "remote" && e.key == "url" && len(c.urls) < maxRemotes {
			c.urls = append(c.urls, e.value)
		}
		return nil
	})
	return c.urls
}

// matchPath matches a glob in which "**" stands for any number of directories.
func matchPath(pattern, name string) bool {
	if len(name) > 4*maxPatternBytes {
		return false
	}
	globs, parts := strings.Split(pattern, "/"), strings.Split(name, "/")
	g, p, starG, starP := 0, 0, -1, 0
	for p < len(parts) {
		if g < len(globs) && globs[g] == "**" {
			starG, starP = g, p
			g++
		} else if g < len(globs) && matchName(globs[g], parts[p]) {
			g, p = g+1, p+1
		} else if starG >= 0 {
			starP++
			g, p = starG+1, starP
		} else {
			return false
		}
	}
	return g == len(globs)
}

func matchName(glob, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(glob, "[!", "[^"), name)
	return matched
}
