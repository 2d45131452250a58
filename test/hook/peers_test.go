//go:build unix

package hook

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

// suggestion returns the command that a denial says to run instead.
func suggestion(t *testing.T, r standin.Result) string {
	t.Helper()
	_, rest, found := strings.Cut(r.Model, "\n  ")
	if !r.Denied || !found {
		t.Fatalf("want a denial with a command, got %+v", r)
	}
	command, _, _ := strings.Cut(rest, "\n")
	return command
}

func TestAnAgentPopsItsOwnStashEntryAndNotAPeers(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	if r := e.Bash(`set -e; export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=a
		git init -qb main one; cd one; echo > file; git add .; git commit -qm first; git worktree add -qb two ../two
		echo mine > file; git stash -q; cd ../two; echo theirs > file; git stash -q`); r.Code != 0 {
		t.Fatalf("%+v", r)
	}
	h := e.HarnessWith(standin.Options{Dir: filepath.Join(e.Dir, "one")})
	if r := h.Run(suggestion(t, h.Run("git stash pop")) + " -q && cat file && git stash list"); !strings.HasPrefix(r.Output, "mine\nstash@{0}: WIP on two") {
		t.Errorf("the suggested command gave %+v", r)
	}
	if r := h.Run("TOLLRUN_ALLOW_PEER_STASH=1 git stash drop"); r.Code != 0 {
		t.Errorf("under the override: %+v", r)
	}
}

func TestAKillByNameSparesAPeersProcesses(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "pkill")
	e := testutil.New(t)
	mine, theirs := e.Harness(), e.Harness()
	// Only this test's processes match, and the shell that runs pkill does not.
	seconds := fmt.Sprintf("600.%d", os.Getpid())
	sleep, pkill := "exec sleep "+seconds, "pkill -xf 'sleep "+seconds+"'"
	own := mine.Start(sleep)
	own.PID()
	theirs.Run("(" + sleep + ") >/dev/null 2>&1 &")
	e.AwaitJob("the peer's leftover", func(j protocol.Job) bool { return j.Owner == theirs.Owner() && j.State == protocol.Yielded })

	kill := suggestion(t, mine.Run(pkill))
	if want := fmt.Sprint("kill ", own.PID()); kill != want {
		t.Fatalf("the denial suggests %q, want %q", kill, want)
	}
	mine.Run(kill)
	if own.Wait().Code != 143 {
		t.Errorf("our own process ended with %+v", own.Wait())
	}
	if r := theirs.Run(pkill); r.Denied || r.Code != 0 {
		t.Errorf("the peer cannot end its own process: %+v", r)
	}
	// explain runs nothing, so it can be asked about the harnesses themselves.
	if r := e.Run("explain", fmt.Sprintf("pkill -P %d", os.Getpid())); !strings.Contains(r.Stdout, "another agent's harness") {
		t.Errorf("a kill of the harnesses: %+v", r)
	}
}

func TestAUsersOwnRuleDenies(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Write(".tollrun.toml", "[[guard.deny]]\npattern = \"touch * forbidden\"\nreason = \"ask first\"\n")
	h := e.Harness()
	if r := h.Run("true && sh -c 'env A=1 touch a forbidden'"); !r.Denied || !strings.Contains(r.Model, "ask first") {
		t.Errorf("got %+v", r)
	}
	if r := h.Run("touch allowed"); r.Code != 0 {
		t.Errorf("got %+v", r)
	}
	if r := e.Run("audit"); !strings.Contains(r.Stdout, "touch a ***") {
		t.Errorf("audit does not list the denial: %+v", r)
	}
}
