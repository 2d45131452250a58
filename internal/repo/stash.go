package repo

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tollrun/tollrun/classifier"
)

// Stash lists a repository's stash, newest first, and tells which worktree made
// each entry. Git does not record that. But an entry names its branch and its
// time, and the log of each worktree's HEAD shows which branch it was on then.
// Under reftable there are no such files, and the list is empty.
func (f *Finder) Stash(at classifier.Location) []classifier.StashEntry {
	gitDir, _ := f.discover(at)
	if gitDir == "" {
		return nil
	}
	common := f.commonDir(gitDir)
	log := f.reflog(filepath.Join(common, "logs", "refs", "stash"))
	if len(log) == 0 {
		return nil
	}
	worktrees := f.worktrees(common)
	entries := make([]classifier.StashEntry, 0, len(log))
	for _, line := range slices.Backward(log) {
		entry := classifier.StashEntry{ID: line.id, Message: line.message}
		makers := possibleMakers(worktrees, line)
		switch own := slices.ContainsFunc(makers, func(w worktree) bool { return w.gitDir == gitDir }); {
		case own:
			entry.Own = len(makers) == 1
		case len(makers) > 0:
			entry.Peer = makers[0].top
		}
		entries = append(entries, entry)
	}
	return entries
}

// Worktrees lists the tops of a repository's worktrees.
func (f *Finder) Worktrees(at classifier.Location) (tops []string) {
	if gitDir, _ := f.discover(at); gitDir != "" {
		for _, w := range f.worktrees(f.commonDir(gitDir)) {
			tops = append(tops, w.top)
		}
	}
	return tops
}

// A logLine is one line of a reflog.
type logLine struct {
	id, message string
	time        int64
	created     bool // the ref did not exist before
}

// reflog reads a log, oldest first. One that cannot be read is empty.
func (f *Finder) reflog(path string) (lines []logLine) {
	text, _ := f.read(path)
	for line := range strings.Lines(text) {
		// OLD NEW Some Name <mail> SECONDS ZONE, a tab, and the message.
		head, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if fields := strings.Fields(head); len(fields) >= 4 {
			seconds, _ := strconv.ParseInt(fields[len(fields)-2], 10, 64)
			lines = append(lines, logLine{fields[1], message, seconds, strings.Trim(fields[0], "0") == ""})
		}
	}
	return lines
}

type worktree struct {
	gitDir, top string
	branch      string // empty on a detached HEAD
	headLog     []logLine
	lastReset   int64 // when ORIG_HEAD was written
}

// worktrees lists the main worktree, unless it is bare, and the linked ones that still exist.
func (f *Finder) worktrees(common string) (list []worktree) {
	add := func(gitDir, dotGit string) {
		if filepath.Base(dotGit) != ".git" || f.Stat(dotGit) == classifier.Missing {
			return
		}
		w := worktree{gitDir: gitDir, top: filepath.Dir(dotGit), branch: f.branch(gitDir), headLog: f.reflog(filepath.Join(gitDir, "logs", "HEAD"))}
		if info, err := f.stat(filepath.Join(gitDir, "ORIG_HEAD")); err == nil {
			w.lastReset = info.ModTime().Unix()
		}
		list = append(list, w)
	}
	add(common, common)
	// Only the names are taken from here. Each file is then read with the Finder's rights.
	linked, _ := os.ReadDir(filepath.Join(f.options.Root, common, "worktrees"))
	for _, entry := range linked {
		gitDir := filepath.Join(common, "worktrees", entry.Name())
		if dotGit, err := f.readLine(filepath.Join(gitDir, "gitdir")); err == nil {
			add(gitDir, filepath.Clean(join(gitDir, dotGit)))
		}
	}
	return list
}

// possibleMakers lists the worktrees that may have made a stash entry.
func possibleMakers(worktrees []worktree, entry logLine) []worktree {
	rest, ok := strings.CutPrefix(strings.TrimPrefix(entry.message, "WIP "), "on ")
	if !ok {
		rest, ok = strings.CutPrefix(entry.message, "On ")
	}
	branch, _, named := strings.Cut(rest, ": ")
	if !ok || !named {
		return nil
	}
	if branch == "(no branch)" {
		branch = ""
	}
	makers := slices.DeleteFunc(slices.Clone(worktrees), func(w worktree) bool { return !w.wasOn(branch, entry.time) })
	// Several may have been detached. Stashing ends with a reset, which tells them apart.
	if reset := slices.DeleteFunc(slices.Clone(makers), func(w worktree) bool { return !w.resetAt(entry.time) }); len(reset) > 0 {
		return reset
	}
	return makers
}

// wasOn reports whether the worktree was on a branch at any time within that second.
func (w worktree) wasOn(branch string, second int64) bool {
	if len(w.headLog) > 0 && w.headLog[0].created && w.headLog[0].time > second {
		return false
	}
	for _, line := range w.headLog {
		move, ok := strings.CutPrefix(line.message, "checkout: moving from ")
		if !ok || line.time < second {
			continue
		}
		from, _, _ := strings.Cut(move, " ")
		if len(from) == len(line.id) && strings.Trim(from, "0123456789abcdef") == "" {
			from = ""
		}
		if from == branch || line.time > second {
			return from == branch
		}
	}
	return w.branch == branch
}

func (w worktree) resetAt(second int64) bool {
	const longestStash = 2 // seconds
	return w.lastReset >= second && w.lastReset <= second+longestStash
}
