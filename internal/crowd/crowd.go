// Package crowd tells the guard's rules about the other sessions: whose processes
// a kill would hit, and who works in a worktree. It asks the kernel and a running
// daemon. With no daemon there are no sessions, and so nothing to protect.
package crowd

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/client"
	"github.com/tollrun/tollrun/internal/display"
	"github.com/tollrun/tollrun/internal/home"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/repo"
)

// A Crowd is the [classifier.Peers] of one call. It looks each thing up once, and only when asked.
type Crowd struct {
	Home  home.Layout
	Repos *repo.Finder
	// Dir is where the call starts.
	Dir string
	// Patience bounds all lookups together.
	Patience time.Duration
	// FirstAnswer, if set, bounds the wait for a daemon that is known to be down. Its silence is then not Late.
	FirstAnswer time.Duration

	deadline time.Time
	late     bool
	targets  map[string][]classifier.Target
	answer   *protocol.Peers
	tops     map[string]string // the worktree around each directory
}

// Late reports whether a lookup ran out of time, so that a peer may have been missed.
func (c *Crowd) Late() bool { return c.late }

// inTime starts the clock, and reports whether it is still running.
func (c *Crowd) inTime() bool {
	if c.deadline.IsZero() {
		c.deadline = time.Now().Add(c.Patience)
	}
	c.late = time.Now().After(c.deadline)
	return !c.late
}

// ask never starts a daemon. The answer is nil if none comes.
func (c *Crowd) ask(pids []int) *protocol.Peers {
	if !c.inTime() {
		return nil
	}
	defer c.inTime()
	conn, err := client.Client{Home: c.Home}.Dial()
	if err != nil {
		return nil
	}
	defer conn.Close()
	deadline := c.deadline
	if c.answer == nil && c.FirstAnswer > 0 {
		deadline = time.Now().Add(c.FirstAnswer)
	}
	_ = conn.SetDeadline(deadline) // fails only on a closed connection, as Call then does
	reply, _ := conn.Call(protocol.Request{Op: protocol.OpPeers, PIDs: pids[:min(len(pids), protocol.MaxPIDs)]})
	return reply.Peers
}

func (c *Crowd) workers() []protocol.Worker {
	if c.answer == nil {
		if c.answer = c.ask(nil); c.answer == nil {
			c.answer = &protocol.Peers{}
		}
	}
	return c.answer.Workers
}

// Coworker implements [classifier.Peers].
func (c *Crowd) Coworker(worktree string) string {
	for _, w := range c.workers() {
		if !w.Caller && c.anyIn(worktree, w.Lately) {
			return display.Text(w.Name)
		}
	}
	return ""
}

// Resident implements [classifier.Peers].
func (c *Crowd) Resident(dir string) string {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() { // removing a link leaves the worktree
		return ""
	}
	for _, w := range c.workers() {
		if !w.Caller && c.anyBeneath(dir, w.Lives) {
			return display.Text(w.Name)
		}
	}
	return ""
}

// Matches implements [classifier.Peers]. It reads no directory, since a pattern may take in a whole disk.
func (c *Crowd) Matches(dir string, patterns []string) (dirs []string) {
	for _, w := range c.workers() {
		if w.Caller {
			continue
		}
		for _, place := range w.Lives {
			for _, pattern := range patterns {
				if match := matchAbove(c.topOf(place), dir, pattern); match != "" && !slices.Contains(dirs, match) {
					dirs = append(dirs, match)
				}
			}
		}
	}
	return dirs
}

// matchAbove returns top, or the directory above it, that a pattern in dir names. TOP/* names top.
func matchAbove(top, dir, pattern string) string {
	fixed := strings.LastIndexByte(pattern[:strings.IndexAny(pattern+"*", "*?[")], '/') + 1
	switch {
	case filepath.IsAbs(pattern):
		dir = resolved(pattern[:fixed])
	case dir != "":
		dir = resolved(dir + "/" + pattern[:fixed])
	}
	relative, err := filepath.Rel(dir, top)
	if dir == "" || err != nil || !filepath.IsLocal(relative) {
		return ""
	}
	names, parts := elements(relative), elements(pattern[fixed:])
	if len(parts) == len(names)+1 && strings.HasSuffix("/"+pattern, "/*") {
		parts = parts[:len(names)]
	}
	if len(parts) > len(names) {
		return ""
	}
	for i, part := range parts {
		fits, _ := path.Match(strings.ReplaceAll(part, "[!", "[^"), names[i]) // a shell takes a bad pattern as it is
		if hidden := names[i][0] == '.' && part[0] != '.'; part != names[i] && (!fits || hidden) {
			return ""
		}
		dir = filepath.Join(dir, names[i])
	}
	return dir
}

func elements(path string) []string {
	return slices.DeleteFunc(strings.Split(filepath.ToSlash(path), "/"), func(name string) bool { return name == "" || name == "." })
}

// WorkersIn returns the IDs of the other sessions that work in these worktrees, or in worktrees beneath these directories.
func (c *Crowd) WorkersIn(dirs []string) (ids []uint64) {
	if len(dirs) == 0 {
		return nil
	}
	for _, w := range c.workers() {
		if !w.Caller && slices.ContainsFunc(dirs, func(dir string) bool {
			isWorktree := c.topOf(dir) == resolved(dir)
			return c.anyIn(dir, slices.Concat(w.Lives, w.Lately)) || !isWorktree && c.anyBeneath(dir, w.Lives)
		}) {
			ids = append(ids, w.ID)
		}
	}
	return ids
}

// IsOwn implements [classifier.Peers].
func (c *Crowd) IsOwn(worktree string) bool {
	own := c.anyIn(worktree, []string{c.Dir})
	for _, w := range c.workers() {
		if c.anyIn(worktree, slices.Concat(w.Lives, w.Lately, w.Earlier)) {
			if !w.Caller {
				return false
			}
			own = true
		}
	}
	return own
}

// anyIn reports whether one of the directories belongs to a worktree, and not to another inside it.
func (c *Crowd) anyIn(worktree string, dirs []string) bool {
	worktree = resolved(worktree)
	return worktree != "" && slices.ContainsFunc(dirs, func(dir string) bool { return c.topOf(dir) == worktree })
}

// anyBeneath reports whether the worktree of one of the places is dir or lies beneath it.
func (c *Crowd) anyBeneath(dir string, places []string) bool {
	dir = resolved(dir)
	return slices.ContainsFunc(places, func(place string) bool {
		top := c.topOf(place)
		relative, err := filepath.Rel(dir, top)
		return top != "" && err == nil && filepath.IsLocal(relative)
	})
}

func (c *Crowd) topOf(dir string) string {
	if c.tops == nil {
		c.tops = map[string]string{}
	}
	top, known := c.tops[dir]
	if _, err := os.Stat(dir); !known && err == nil {
		top = resolved(c.Repos.Checkout(dir).Worktree)
		c.tops[dir] = top
	}
	return top
}

// resolved is a path without links, or "" if nothing is there.
func resolved(path string) string {
	if !filepath.IsAbs(path) {
		return ""
	}
	path, _ = filepath.EvalSymlinks(path)
	return path
}
