//go:build unix

package repo_test

import (
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/repo"
	"github.com/tollrun/tollrun/internal/testutil"
)

// Tables as git 2.56 wrote them, without their footers.
const (
	headOnMain = "UkVGVAEAEAAAAAAAAAAAAQAAAAAAAAABcgAAOAAjSEVBRAAPcmVmcy9oZWFkcy9tYWluAAAcAAFS"
	autoMerge  = "UkVGVAEAEAAAAAAAAAAAAgAAAAAAAAACcgAAQgBRQVVUT19NRVJHRQBLgl3GQstuuaBg5Uv41pKI++5JBAAAHAAB"
	aTag       = "UkVGVAEAEAAAAAAAAAAABAAAAAAAAAAEcgAAQwBZcmVmcy90YWdzL3QAS4JdxkLLbrmgYOVL+NaSiPvuSQQAABwAAVJF"
	// compacted has AUTO_MERGE, HEAD on topic/a, and the tag.
	compacted = "UkVGVAEAEAAAAAAAAAAAAQAAAAAAAAAEcgAAhABRQVVUT19NRVJHRQFLgl3GQstuuaBg5Uv41pKI++5JBAAjSEVBRAIScmVmcy9oZWFkcy90b3BpYy9h" +
		"AFlyZWZzL3RhZ3MvdANLgl3GQstuuaBg5Uv41pKI++5JBAAAHAAAPQAAVwAD"
)

const promisor = "[remote \"origin\"]\npromisor = true\n"

func isPartial(t *testing.T, dir string) bool {
	found, err := repo.New(repo.Options{}).Find(classifier.Location{Dir: dir})
	testutil.Must(t, err)
	return found.Filter != classifier.Full
}

func TestTheBranchIsReadFromAReftable(t *testing.T) {
	for tables, want := range map[string]string{
		headOnMain + " " + autoMerge + " " + aTag: "main",
		headOnMain + " " + compacted:              "topic/a",
		compacted[:60]:                            "",
	} {
		dir := t.TempDir()
		bareBones(t, dir, "[includeIf \"onbranch:topic/\"]\npath = promisor\n")
		write(t, filepath.Join(dir, ".git", "promisor"), promisor)
		write(t, filepath.Join(dir, ".git", "HEAD"), "ref: refs/heads/.invalid\n")
		list := ""
		for i, encoded := range strings.Fields(tables) {
			table, err := base64.StdEncoding.DecodeString(encoded)
			testutil.Must(t, err)
			name := string(rune('a'+i)) + ".ref"
			write(t, filepath.Join(dir, ".git", "reftable", name), string(table))
			list += name + "\n"
		}
		write(t, filepath.Join(dir, ".git", "reftable", "tables.list"), list)
		if got := repo.New(repo.Options{}).Checkout(dir).Branch; got != want || isPartial(t, dir) != (want == "topic/a") {
			t.Errorf("got the branch %q and partial %t, want %q", got, isPartial(t, dir), want)
		}
	}
}

func TestAWorktreeConditionMatchesTheTopOfTheCheckout(t *testing.T) {
	for condition, want := range map[string]bool{
		"worktree:work/app": true, "worktree:work/": true, "worktree/i:APP": true, "worktree:APP": false, "worktree:work/app/": false,
	} {
		dir := filepath.Join(t.TempDir(), "work", "app")
		bareBones(t, dir, "[includeIf \""+condition+"\"]\npath = promisor\n")
		write(t, filepath.Join(dir, ".git", "promisor"), promisor)
		if isPartial(t, dir) != want {
			t.Errorf("%s: want %t", condition, want)
		}
	}
}
