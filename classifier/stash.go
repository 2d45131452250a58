package classifier

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Worktrees is what a [Repositories] also implements to have the rules about a repository's other worktrees applied.
type Worktrees interface {
	// Stash lists the entries of the repository at a location, newest first.
	Stash(Location) []StashEntry
	// Worktrees lists the tops of its worktrees.
	Worktrees(Location) []string
}

// StashEntry is one entry of a stash, which all worktrees of a repository share.
type StashEntry struct {
	ID, Message string
	// Own is true if it was made in the worktree that asked. Peer is the top of
	// the other worktree that made it. Neither is set if the disk does not tell.
	Own  bool
	Peer string
}

// stashChanges are what a text has done to one stash so far: `git stash; make; git stash pop` pops its own entry.
type stashChanges struct {
	pushed  int
	dropped []string
}

// stash follows a git stash command, and denies one that takes or drops a peer's entry.
func (w *walker) stash(g *gitCall) {
	stashes, ok := w.repos.(Worktrees)
	if !ok || g.verb != "stash" || g.at == (Location{}) {
		return
	}
	verb, operands := "push", slices.DeleteFunc(slices.Clone(g.args), func(a word) bool { return strings.HasPrefix(a.value, "-") })
	if len(g.args) > 0 && !strings.HasPrefix(g.args[0].value, "-") {
		verb, operands = operands[0].value, operands[1:]
	}
	if !names("push save store pop apply drop branch clear").has(verb) || g.has("-h --help") {
		return
	}
	gitDir := w.repository(g.at).GitDir
	if w.stashes == nil {
		w.stashes = map[string]*stashChanges{}
	}
	if w.stashes[gitDir] == nil {
		w.stashes[gitDir] = &stashChanges{}
	}
	changes := w.stashes[gitDir]
	if names("push save store").has(verb) {
		changes.pushed++
		return
	}
	entries := slices.DeleteFunc(w.stashEntries(stashes, g.at), func(e StashEntry) bool { return slices.Contains(changes.dropped, e.ID) })
	entries = slices.Concat(make([]StashEntry, changes.pushed), entries)
	if verb == "clear" {
		w.protectStash(g, verb, entries, slices.IndexFunc(entries, func(e StashEntry) bool { return e.Peer != "" }))
		return
	}
	if verb == "branch" && len(operands) > 0 {
		operands = operands[1:]
	}
	at := stashIndex(entries, operands)
	w.protectStash(g, verb, entries, at)
	switch {
	case verb == "apply" || at < 0:
	case at < changes.pushed:
		changes.pushed--
	default:
		changes.dropped = append(changes.dropped, entries[at].ID)
	}
}

// stashEntries takes an entry for the caller's own if only its session works where that was made.
func (w *walker) stashEntries(stashes Worktrees, at Location) []StashEntry {
	entries := stashes.Stash(at)
	for i, entry := range entries {
		if entry.Peer != "" && w.req.Peers != nil && w.req.Peers.IsOwn(entry.Peer) {
			entries[i].Own, entries[i].Peer = true, ""
		}
	}
	return entries
}

// stashIndex finds the entry that stash@{1}, 1 or a commit names. It returns -1 if the text does not tell.
func stashIndex(entries []StashEntry, operands []word) int {
	const shortestID = 7
	name := "0"
	if len(operands) > 0 {
		name = strings.TrimPrefix(operands[0].value, "refs/")
	}
	if len(name) >= shortestID && !strings.HasPrefix(name, "stash") {
		return slices.IndexFunc(entries, func(e StashEntry) bool { return strings.HasPrefix(e.ID, name) })
	}
	if name == "stash" {
		name = "0"
	}
	at, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, "stash@{"), "}"))
	if err != nil || at < 0 || at >= len(entries) {
		return -1
	}
	return at
}

// protectStash denies the command if the entry at an index is a peer's.
func (w *walker) protectStash(g *gitCall, verb string, entries []StashEntry, at int) {
	if at < 0 || entries[at].Peer == "" {
		return
	}
	if w.overridden(RulePeerStash, "ALLOW_PEER_STASH", g.argv()) {
		w.work.peerWork = append(w.work.peerWork, entries[at].Peer)
		return
	}
	repo, git := w.repository(g.at), "git"
	if g.at != (Location{Dir: w.req.Dir}) {
		git += " -C " + quote(repo.WorkTree)
	}
	var advice strings.Builder
	fmt.Fprintf(&advice, "All worktrees of a repository share one stash, and stash@{%d} (%s) was made in %s, where another agent may need it.\n",
		at, oneLine(entries[at].Message), entries[at].Peer)
	switch verb {
	case "clear":
		verb = "drop"
	case "branch":
		verb = "pop"
	}
	// Entries that this very text would have pushed do not exist, since none of it ran.
	existing := w.stashEntries(w.repos.(Worktrees), g.at) // stash has checked the type
	if own := slices.IndexFunc(existing, func(e StashEntry) bool { return e.Own }); own >= 0 {
		fmt.Fprintf(&advice, "Your own newest entry is stash@{%d} (%s). To use that one:\n  %s stash %s 'stash@{%[1]d}'\n",
			own, oneLine(existing[own].Message), git, verb)
	} else {
		fmt.Fprintf(&advice, "No entry is known to be yours. To see them all:\n  %s stash list\n", git)
	}
	advice.WriteString("If the user asked for the other worktree's entry, put TOLLRUN_ALLOW_PEER_STASH=1 in front of the command.")
	w.deny(&denial{rule: RulePeerStash, call: g, repo: repo, advice: advice.String()})
}
