//go:build linux

package person

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

func TestEveryListingNamesOwnersByWorktreeAndBranch(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "git")
	e := testutil.New(t)
	e.Config("[admission.resources.build]\ncapacity = 1\n[admission.guard]\nresource = \"build\"\nheavy = [\"sleep *\"]\n")
	expect(t, e.Bash("git init -q -b main api && cd api && git commit -q --allow-empty -m first && git worktree add -q -b fix ../login"), 0)
	const first, second, id = "claude-code in api (main)", "claude-code in login (fix)", "0f9e8d7c"
	begin := func(worktree, command string) *standin.Call {
		return e.HarnessWith(standin.Options{Dir: filepath.Join(e.Dir, worktree), Session: worktree + id}).Start(command)
	}
	names := func(command string, owners ...string) {
		t.Helper()
		result := e.Run(strings.Fields(command)...)
		expect(t, result, 0, owners...)
		if strings.Contains(result.Stdout, id[2:]) {
			t.Errorf("%s shows a conversation's id:\n%s", command, result.Stdout)
		}
		t.Logf("%s:\n%s", command, result.Stdout)
	}

	begin("api", "sleep 300")
	holder := awaitStart(e, "sleep 300")
	waiter := begin("login", "sleep 0.3")
	e.AwaitJob("a waiter", func(job protocol.Job) bool { return job.State == protocol.Queued })
	for _, command := range []string{"status", "top", "jobs", "sessions", "admission status"} {
		names(command, first, second)
	}
	time.Sleep(200 * time.Millisecond) // the report names no wait that is too short to notice
	expect(t, e.Run("job", "show", holder.ID), 0, first)
	expect(t, e.Run("job", "cancel", "--owner", first), 0, holder.ID)
	waiter.Wait()
	e.AwaitJob("the waiter to end", func(job protocol.Job) bool { return job.ID != holder.ID && job.State == protocol.Completed })
	names("jobs --since 1h", first, second)
	names("report", second)
}
