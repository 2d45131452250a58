//go:build unix

package peers

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// checkout makes the repository "one" with the tracked files a and b, and its worktree "two".
func checkout(t *testing.T) *testutil.Env {
	t.Helper()
	e := testutil.New(t)
	if r := e.Bash("set -e; git init -qb main one; cd one; touch a b; git add .; git commit -qm first; git worktree add -qb two ../two"); r.Code != 0 {
		t.Fatalf("%+v", r)
	}
	return e
}

func harnessIn(e *testutil.Env, dir string) *standin.Harness {
	return e.HarnessWith(standin.Options{Dir: filepath.Join(e.Dir, dir)})
}

var discards = []string{
	"git reset --hard HEAD", "git clean -fd", "git checkout -- .", "git restore .", "git stash", "git checkout -f main", "git switch --discard-changes main",
	"git reset --har", "git clean --forc",
}

func TestASharedCheckoutIsNotDiscardedWhileAPeerWorksThere(t *testing.T) {
	t.Parallel()
	e := checkout(t)
	testutil.Must(t, os.Symlink("one", filepath.Join(e.Dir, "link")))
	peer, h := harnessIn(e, "link"), harnessIn(e, "one")
	passes(t, h, "git reset --hard") // the peer has done nothing yet
	passes(t, peer, "echo theirs >a; touch new")
	for _, discard := range discards {
		isDenied(t, h, discard, "another agent (claude-code in", "PATH...", "TOLLRUN_ALLOW_PEER_WORK=1")
	}
	// The forms that the denials name take only the caller's files.
	passes(t, h, "echo mine >b; git restore --staged --worktree -- b; touch c; git clean -fd -- c; echo mine >b; git stash push -- b")
	passes(t, h, "git -C ../two reset --hard")
	if status := passes(t, h, "git status --short").Output; status != " M a\n?? new\n" {
		t.Errorf("want only the peer's changes, got:\n%s", status)
	}
	passes(t, h, "TOLLRUN_ALLOW_PEER_WORK=1 git clean -fd")
	mentions(t, commandsOf(audit(e).Overrides), "git clean -fd")
	hears(t, peer, "used an override to run `git clean`")
	peer.Exit()
	awaitEnd(t, peer.PID)
	passes(t, h, "git reset --hard HEAD && git diff --quiet")
}

func TestAWorktreeInWhichAPeerLivesIsNotRemoved(t *testing.T) {
	t.Parallel()
	e := checkout(t)
	passes(t, harnessIn(e, "one"), "git worktree add -qb deep trees/deep")
	peer, deep, h := harnessIn(e, "two"), harnessIn(e, "one/trees/deep"), harnessIn(e, "one")
	for _, removal := range []string{"git worktree remove --force ../two", "git worktree remove two", "rm -rf ../two", "git worktree move ../two ../three", "rm -r trees"} {
		isDenied(t, h, removal, "lives")
	}
	for _, pattern := range []string{"../*", "../t?[!x]/", "../two/*", e.Dir + "/*/trees/d*", "../{none,two}", "tree{r..t}", "*"} {
		isDenied(t, h, "rm -rf "+pattern, "lives")
	}
	passes(t, h, "git worktree add -qb hidden ../spare/.hidden")
	harnessIn(e, "spare/.hidden")
	isDenied(t, h, "rm -rf ../spare/.h*", "lives")
	passes(t, h, "rm -rf ../spare/* ../*.tmp '../*' ../two/*.o ../*/build ../two/*/ ../{none,other}; rm -f ../tw*; test -e ../two/a -a -e ../spare/.hidden/a")
	passes(t, deep, "git reset --hard") // a worktree inside another is one of its own
	passes(t, h, "mkdir -p ../two/build && rm -rf ../two/build")
	passes(t, h, "ln -s ../two link")
	passes(t, h, "rm -rf link")
	peer.Kill()
	awaitEnd(t, peer.PID)
	passes(t, h, "git worktree remove --force ../two")
}

func TestTheIndexLockOfALiveGitIsNotRemoved(t *testing.T) {
	t.Parallel()
	e := checkout(t)
	e.Write("one/.git/hooks/pre-commit", "#!/bin/sh\ntouch ../hooked; until [ -e ../go ]; do sleep 0.05; done\n")
	peer, h := harnessIn(e, "one"), harnessIn(e, "one")
	commit := peer.Start("echo theirs >a; git commit -qam theirs")
	testutil.Eventually(t, "the commit's hook", func() bool { _, err := os.Stat(filepath.Join(e.Dir, "hooked")); return err == nil })
	isDenied(t, h, "rm -f .git/index.lock", "`git commit`", "another agent's git")
	e.Write("go", "")
	if r := commit.Wait(); r.Code != 0 {
		t.Errorf("the commit: %+v", r)
	}
	e.Write("one/.git/index.lock", "")
	passes(t, h, "rm .git/index.lock")
}

func TestAPeersStashEntryStaysProtectedFromAVisitor(t *testing.T) {
	t.Parallel()
	e := checkout(t)
	peer, h := harnessIn(e, "two"), harnessIn(e, "one")
	passes(t, h, "echo mine >a; git stash")
	passes(t, peer, "echo theirs >a; git stash")
	passes(t, h, "cd ../two && git fetch -q .")
	isDenied(t, h, "git stash pop", "git stash pop 'stash@{1}'")
	passes(t, h, "TOLLRUN_ALLOW_PEER_STASH=1 git stash pop")
	hears(t, peer, "`git stash`")
}

func TestAPersonsGitProtectsOnlyAnIndexLockThatItHolds(t *testing.T) {
	t.Parallel()
	const block = "touch ../busy; until [ -e ../go ]; do sleep 0.05; done"
	for command, holds := range map[string]bool{
		"GIT_EDITOR='" + block + "; echo text >' git commit -qa":                                    true,
		"echo 'a filter=slow' >.gitattributes; git -c filter.slow.clean='" + block + "; cat' add a": true,
		"git -c alias.browse='!" + block + "' browse":                                               false,
	} {
		if strings.HasSuffix(command, "add a") && runtime.GOOS != "linux" {
			continue // open files cannot be seen there
		}
		e := checkout(t)
		h, person := harnessIn(e, "one"), e.Command("sh", "-c", "cd one; echo theirs >a; "+command)
		testutil.Must(t, person.Start())
		testutil.Eventually(t, command, func() bool { _, err := os.Stat(filepath.Join(e.Dir, "busy")); return err == nil })
		if holds {
			isDenied(t, h, "rm .git/index.lock", "not stale")
		} else {
			passes(t, h, "touch .git/index.lock")
			passes(t, h, "rm .git/index.lock")
		}
		e.Write("go", "")
		testutil.Must(t, person.Wait())
	}
}

func TestASessionThatIsAloneIsNeverDenied(t *testing.T) {
	t.Parallel()
	e := checkout(t)
	h := harnessIn(e, "one")
	for _, discard := range discards {
		passes(t, h, "echo mine >a; "+discard)
	}
	// Its changes move to a new worktree and back, by way of the stash.
	passes(t, h, "echo mine >a; git stash -q && git worktree add -qb three ../three")
	passes(t, h, "cd ../three && git stash pop -q && git stash -q")
	passes(t, h, "git stash pop -q && grep -q mine a")
	passes(t, h, "git stash -q && git worktree add -qb four ../four && cd ../four && git stash pop -q && grep -q mine a")
	passes(t, h, "git worktree remove --force ../four && rm -rf ../three")

	e.Write("one/.git/hooks/pre-commit", "#!/bin/sh\ntouch ../hooked; sleep 600\n")
	h.Background("echo mine >a; git commit -qam mine")
	testutil.Eventually(t, "the commit's hook", func() bool { _, err := os.Stat(filepath.Join(e.Dir, "hooked")); return err == nil })
	passes(t, h, "rm .git/index.lock")
}
