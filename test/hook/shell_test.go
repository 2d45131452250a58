//go:build unix

package hook

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

func TestARewrittenCommandBehavesInBashAsTheOriginalDoes(t *testing.T) {
	r := newRig(t)
	r.Write("sub dir/package.json", `{"scripts":{"typecheck":"node check.js"}}`)
	for _, tool := range []string{"npm", "pnpm", "go", "cargo"} {
		r.fake(tool, `printf '<%s>' "$PWD" "$MODE" "$@"; echo; cat; echo warning >&2; exit 3`)
	}
	for command, jobs := range map[string]int{
		`cd 'sub dir' && MODE=ci npm test`:                                      1,
		`go test ./... 2>&1 | tail -n 15; exit "${PIPESTATUS[0]}"`:              1,
		`bash -c 'cargo test >t.log 2>&1' & wait $!; echo $?; cat t.log`:        1,
		`(cd sub*; pnpm --filter ui typecheck) || echo "failed: $?"`:            1,
		`echo input | npm test 2>/dev/null | npm run build`:                     2,
		`for n in 1 2; do out=$(npm run build -- "it's $n"); done; echo "$out"`: 2,
	} {
		before := len(r.Jobs())
		rewritten := r.judge("claude-code", command).Command
		if got, want := r.Bash(rewritten), r.Bash(command); got != want || want.Stdout == "" {
			t.Errorf("%s\n got %+v\nwant %+v", rewritten, got, want)
		}
		stripped, _ := classifier.Strip(rewritten, r.Tollrun)
		r.expectSame("without the prefixes", stripped, command)
		if got := len(r.Jobs()) - before; got != jobs {
			t.Errorf("%s made %d jobs, want %d", command, got, jobs)
		}
	}
}

func TestARealGoTestGoesThroughHookBashQueueAndCgroup(t *testing.T) {
	testutil.Long(t)
	r := newRig(t)
	testutil.NeedProgram(t, "go")
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	testutil.Must(t, err)
	// With this build's cache and flags, the standard library is compiled already.
	r = r.with("GOCACHE="+strings.TrimSpace(string(cache)), "GOFLAGS=-trimpath -vet=off -count=1", "CGO_ENABLED=0", "GOTOOLCHAIN=local", "TEST_TELEMETRY_DIR=/dev/null")
	r.Write("app/go.mod", "module app\n")
	r.Write("app/app_test.go", `package app

import ("os"; "testing")

func TestWhere(t *testing.T) { where, _ := os.ReadFile("/proc/self/cgroup"); t.Fatal(string(where)) }
`)
	release := r.start("tollrun admission run --resource build --label peer -- cat")
	r.await("peer", protocol.Running)
	check := r.Command("bash", "-c", r.judge("codex", "cd app && go test ./...").Command)
	var output strings.Builder
	check.Stdout = &output
	testutil.Must(t, check.Start())
	r.await("agent: go test ./...", protocol.Queued)
	release()

	_ = check.Wait()
	job := r.await("agent: go test ./...", protocol.Completed)
	r.expect("go test", output.String(), "--- FAIL: TestWhere")
	if check.ProcessState.ExitCode() != 1 || *job.ExitCode != 1 {
		t.Errorf("bash ended with %v, and the job is %+v", check.ProcessState, job)
	}
	if job.Containment != "process-group" {
		r.expect("its cgroup", output.String(), job.ID)
	}
}

func TestInAPartialCloneBlameIsOwnedAScanDeniedAndALogUntouched(t *testing.T) {
	r := newRig(t)
	clone := r.partialClone("clone", gitfixture.MinCommits)
	r.Dir = clone.Dir
	const log = "git log --oneline --all"
	r.expectSame("log", r.judge("claude-code", log).Command, log)
	scan := r.judge("claude-code", "git log -1 -Sneedle")
	r.expect("scan", scan.Reason, "partial clone", "\n  ")
	if scan.Runs {
		t.Error("the scan runs")
	}
	if fetches, err := clone.Fetches(); fetches != 0 || err != nil {
		t.Errorf("judging made %d fetches (%v)", fetches, err)
	}

	blame := r.ask("claude-code", r.event("PreToolUse", doc{"command": "git blame " + gitfixture.NeedleFile}))
	r.expectSame("an owned job's timeout", string(blame.Specific.UpdatedInput["timeout"]), "")
	r.expect("blame", r.Bash(blame.command()).Stdout, gitfixture.Needle)
	if job := r.await("agent: git blame "+gitfixture.NeedleFile, protocol.Completed); job.Kind != protocol.Owned {
		t.Errorf("%+v", job)
	}
}

func TestInAnIsolatedWorktreeGitStaysByteForByte(t *testing.T) {
	r := newRig(t)
	clone := r.partialClone("clone", gitfixture.MinCommits)
	r.Dir = filepath.Join(clone.Dir, ".claude", "worktrees", "task")
	_, err := clone.Git("worktree", "add", "--quiet", r.Dir)
	testutil.Must(t, err)
	const git = "git diff --stat && git blame src/f00.txt && "
	if got := r.judge("claude-code", git+"npm test").Command; !strings.HasPrefix(got, git+r.Tollrun+" admission run") {
		t.Error(got)
	}
}

func TestTheHookRunsNoGitAndGetsInNoCommitsWay(t *testing.T) {
	r := newRig(t)
	r.Dir = r.partialClone("clone", gitfixture.MinCommits).Dir
	commits := r.Command("bash", "-ec", `for n in {1..20}; do echo $n >file; git add file; git commit -qm $n; done`)
	watched := r.with()
	watched.fake("git", ": >ran-git")
	var work sync.WaitGroup
	defer work.Wait()
	work.Go(func() {
		if out, err := commits.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})
	for n := range 200 {
		watched.judge("claude-code", fmt.Sprint([]string{"git status #", "git log -S", "git blame f", "npm test #"}[n%4], n))
	}
	if _, err := os.Stat(filepath.Join(r.Dir, "ran-git")); err == nil {
		t.Error("the hook ran git")
	}
}

func TestARewriteThatNeverRunsHoldsNothingAndIsReported(t *testing.T) {
	r := newRig(t)
	r.fake("cargo", "true")
	lost := r.ask("codex", r.event("PreToolUse", doc{"command": "cargo build"}))
	if jobs := r.Jobs(); lost.command() == "" || len(jobs) != 0 {
		t.Fatalf("%+v made the jobs %+v", lost, jobs)
	}
	r.Bash(r.judge("codex", "cargo test").Command)
	r.send("codex", r.event("PostToolUse", doc{"command": "cargo build"}))
	report := testutil.JSON[struct{ Unqueued []struct{ Command string } }](r.Env, "audit")
	if len(report.Unqueued) != 1 || report.Unqueued[0].Command != "cargo build" {
		t.Errorf("%+v", report)
	}
}

// Go's runtime cannot start under some limits on address space, so the wrapper must stay out of those texts.
func TestARewriteCrashesNoCommandUnderALimitOnAddressSpace(t *testing.T) {
	r := newRig(t)
	r.fake("npm", "echo ran")
	r.Agent()
	rewrites := 0
	for kib := 600_000; kib <= 2_000_000; kib += 50_000 {
		command := fmt.Sprintf("ulimit -v %d; npm test", kib)
		rewritten := r.judge("claude-code", command).Command
		if got := r.Bash(rewritten); got.Stdout != "ran\n" || got.Code != 0 {
			t.Errorf("%s: status %d: %.100s", rewritten, got.Code, got.Stderr)
		}
		if rewritten != command {
			rewrites++
		}
	}
	if rewrites == 0 {
		t.Error("no limit was roomy enough for a rewrite")
	}
}
