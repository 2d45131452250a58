package classifier

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Stashes is what a [Repositories] also implements to have [RulePeerStash] applied.
type Stashes interface {
	// Stash lists the entries of the repository at a location, newest first.
	Stash(Location) []StashEntry
}

// StashEntry is one entry of a stash, which all worktrees of a repository share.
type StashEntry struct {
	ID, Message string
	// Own is true if it was made in the worktree that asked. Peer is the top of
	// the other worktree that made it. Neither is set if the disk does not tell.
	Own  bool
	Peer string
}

// stash follows a git stash command, and denies one that takes or drops a peer's entry.
func (w *walker) stash(g *gitCall) {
	stashes, ok := w.repos.(Stashes)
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
	// The text changes the stash as it goes: `git stash; make; git stash pop` pops its own entry.
	worktree := w.repository(g.at).WorkTree
	entries, known := w.stashes[worktree]
	if !known {
		entries = stashes.Stash(g.at)
	}
	if w.stashes == nil {
		w.stashes = map[string][]StashEntry{}
	}
	switch verb {
	case "push", "save", "store":
		entries = slices.Concat([]StashEntry{{Own: true}}, entries)
	case "clear":
		w.protectStash(g, verb, entries, slices.IndexFunc(entries, func(e StashEntry) bool { return e.Peer != "" }))
		entries = nil
	default:
		if verb == "branch" && len(operands) > 0 {
			operands = operands[1:]
		}
		at := stashIndex(entries, operands)
		w.protectStash(g, verb, entries, at)
		if verb != "apply" && at >= 0 {
			entries = slices.Concat(entries[:at], entries[at+1:])
		}
	}
	w.stashes[worktree] = entries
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
	if at < 0 || entries[at].Peer == "" || w.overridden(RulePeerStash, "ALLOW_PEER_STASH", g.argv()) {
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
	existing := w.repos.(Stashes).Stash(g.at) // stash has checked the type
	if own := slices.IndexFunc(existing, func(e StashEntry) bool { return e.Own }); own >= 0 {
		fmt.Fprintf(&advice, "The newest entry of this worktree is stash@{%d} (%s). To use that one:\n  %s stash %s 'stash@{%[1]d}'\n",
			own, oneLine(existing[own].Message), git, verb)
	} else {
		fmt.Fprintf(&advice, "No entry is known to be this worktree's. To see them all:\n  %s stash list\n", git)
	}
	advice.WriteString("If the user asked for the other worktree's entry, put TOLLRUN_ALLOW_PEER_STASH=1 in front of the command.")
	w.deny(&denial{rule: RulePeerStash, call: g, repo: repo, advice: advice.String()})
}
