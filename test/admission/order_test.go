//go:build linux

package admission

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

// wantOrder lets the runs end, and checks the order in which they wrote their names.
func wantOrder(e *testutil.Env, want string, runs ...*run) {
	e.T.Helper()
	for _, r := range runs {
		r.finish(0)
	}
	got, err := os.ReadFile(filepath.Join(e.UserHome, "order"))
	testutil.Must(e.T, err)
	if got := strings.Join(strings.Fields(string(got)), " "); got != want {
		e.T.Errorf("they ran as %q, want %q", got, want)
	}
}

func signing(name string) string { return "echo " + name + ` >>"$HOME/order"` }

func TestFloodDoesNotShutOutAnotherOwner(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "1GiB", 1)
	runs := []*run{submit(e, "cat")}
	for _, name := range []string{"a1", "a2", "a3", "a4", "b1", "b2"} {
		runs = append(runs, submit(e, signing(name), "--owner", name[:1]))
	}
	wantOrder(e, "a1 b1 a2 b2 a3 a4", runs...)
}

func TestCommitHookGoesFirst(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "1GiB", 1)
	if result := e.Bash("git init -q --template= . && echo 1 >file && git add file && git commit -qm one && echo 2 >file"); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	e.Write(".git/hooks/pre-commit", "#!/bin/sh\ntollrun admission run --resource build --label hook -- sh -c '"+signing("hook")+"'\n")

	holder, earlier := submit(e, "cat"), submit(e, signing("earlier"))
	commit := start(e, e.Command("git", "commit", "-qam", "two"), "hook")
	// The lock is there for this one too, but it blocks no one by waiting.
	later := submit(e, signing("later"))
	wantOrder(e, "hook earlier later", holder, commit, earlier, later)
}

func TestWorktreesShareOneQueue(t *testing.T) {
	t.Parallel()
	e := newEnv(t, "2GiB", 2)
	worktrees := []string{t.TempDir(), t.TempDir(), t.TempDir()}
	var runs []*run
	for i := range 6 {
		e.Dir = worktrees[i%3]
		e.Vars = append(e.Vars, "TMPDIR="+e.Dir)
		runs = append(runs, submit(e, holding(300), "--owner", fmt.Sprint("agent", i)))
	}
	for i, r := range runs {
		for _, next := range runs[i:min(i+2, len(runs))] {
			next.awaitRunning()
		}
		if holders := build(e).Holders; len(holders) > 2 {
			t.Fatalf("%d hold 2 slots", len(holders))
		}
		r.finish(0)
	}
}
