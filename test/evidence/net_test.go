//go:build linux

package evidence

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

const (
	budget       = 4
	budgetConfig = "[git]\nmax_lazy_fetches = 4\n"
	scan         = "git log --all -S " + gitfixture.Needle
)

func fetches(t *testing.T, clone gitfixture.Clone) int {
	t.Helper()
	count, err := clone.Fetches()
	testutil.Must(t, err)
	return count
}

func completedIn(e *testutil.Env, clone gitfixture.Clone) protocol.Job {
	e.T.Helper()
	return e.AwaitJob("a completed job in "+clone.Dir, func(job protocol.Job) bool {
		return job.State == protocol.Completed && job.Git != nil && job.Git.Dir == clone.GitDir()
	})
}

func wantStopped(t *testing.T, job protocol.Job, clone gitfixture.Clone, limit int) {
	t.Helper()
	if made := fetches(t, clone); job.Kind != protocol.Adopted || job.Outcome != protocol.Budget || job.Git.Fetches < limit || made > limit+5 {
		t.Errorf("after %d fetches: %+v, %+v", made, job, job.Git)
	}
	if _, err := clone.Git("-c", "safe.directory=*", "fsck"); err != nil || len(job.Git.Locks) > 0 {
		t.Errorf("fsck: %v; locks: %v", err, job.Git.Locks)
	}
}

func TestHiddenScansAreStopped(t *testing.T) {
	t.Parallel()
	e := traced(t, budgetConfig)
	upstream := newUpstream(t, e, 1500)
	for name, command := range map[string]string{
		"script":      e.Write("search", "#!/bin/sh\n"+scan+"\n"),
		"alias":       "git -c 'alias.find=log --all -S' find NEEDLE",
		"shell-alias": "git -c 'alias.find=!git rev-list --objects --all' find",
		"from-afar":   "cd ..; git -C from-afar/src log -p",
		"by-git-dir":  "cd /; git --git-dir=$OLDPWD/.git log -p",
		"in-a-job":    "tollrun admission run --resource build -- " + filepath.Join(e.Dir, "search"),
	} {
		t.Run(name, func(t *testing.T) {
			clone := newClone(t, upstream, name, gitfixture.Blobless)
			h := startHarness(t, e, clone.Dir)
			if _, status := h.run(command + " >/dev/null"); status == 0 {
				t.Error("the scan ran to its end")
			}
			job := completedIn(e, clone)
			wantStopped(t, job, clone, budget)
			if job.Owner != "claude-code:canary" {
				t.Errorf("the owner is %q", job.Owner)
			}
			wantWords(t, e.Run("audit").Stdout, "adopted as job "+job.ID)
		})
	}
}

func TestAProjectCanOnlyTightenTheBudget(t *testing.T) {
	t.Parallel()
	e := traced(t, "[git]\nmax_lazy_fetches = 5\n")
	upstream := newUpstream(t, e, 100)
	for asked, limit := range map[int]int{2: 2, 1000: 5} {
		name := fmt.Sprint("asks-", asked)
		clone := newClone(t, upstream, name, gitfixture.Blobless)
		e.Write(name+"/.tollrun.toml", fmt.Sprintf("[git]\nmax_lazy_fetches = %d\n", asked))
		startHarness(t, e, clone.Dir).run(scan)
		job := completedIn(e, clone)
		wantStopped(t, job, clone, limit)
		if job.Git.MaxFetches != limit {
			t.Errorf("a project that asks for %d gets %d", asked, job.Git.MaxFetches)
		}
	}
}

func TestOrdinaryGitIsNeverStopped(t *testing.T) {
	t.Parallel()
	e := traced(t, "[git]\nmax_lazy_fetches = 2\n")
	upstream := newUpstream(t, e, 60)
	clone := newClone(t, upstream, "clone", gitfixture.Blobless)
	h := startHarness(t, e, clone.Dir)
	h.ok(`bash -c 'for n in 2 3 4 5 6; do git show main~$n >/dev/null; done'`)
	h.ok("git clone -q --filter=tree:0 " + upstream.URL() + " ../second && git -C ../second checkout -q v1")
	h.ok("git checkout -q v1 && git checkout -q main && git diff v2..v3 >/dev/null && git pull -q && git commit -q --allow-empty -m more")
	if _, status := h.run("test -x $(git --exec-path)/git-subtree"); status == 0 {
		h.ok("git subtree add -q --squash --prefix=vendor . v2")
	}
	report := h.audit()
	wantNote(t, report.Git, "git show", "git/many-fetches", "5 git commands", "never stopped")
	if len(e.Jobs()) > 0 {
		t.Errorf("untouched commands became jobs: %+v", e.Jobs())
	}

	// An owned shape gets limits, and no fetch budget.
	blamed := newClone(t, upstream, "blamed", gitfixture.Blobless)
	h.ok("git -C ../blamed blame " + gitfixture.NeedleFile)
	if job, made := completedIn(e, blamed), fetches(t, blamed); job.Kind != protocol.Adopted || job.Git.MaxFetches != 0 || job.Git.Fetches <= 2 || job.Deadline.IsZero() {
		t.Errorf("blame made %d fetches: %+v, %+v", made, job, job.Git)
	}
}

func TestScansThatAreNotAdopted(t *testing.T) {
	t.Parallel()
	e := traced(t, budgetConfig)
	upstream := newUpstream(t, e, 20)
	h := startHarness(t, e, e.Dir)

	exempt := newClone(t, upstream, "exempt", gitfixture.Blobless)
	e.Write("exempt/.tollrun.toml", "[git]\nprotect = false\n")
	h.ok("git -C exempt log -p >/dev/null")
	if report := h.audit(); fetches(t, exempt) <= budget || len(report.Git)+len(e.Jobs()) > 0 {
		t.Errorf("an exempt clone: %+v, %+v", report.Git, e.Jobs())
	}

	owned := newClone(t, upstream, "owned", gitfixture.Blobless)
	h.ok("tollrun own -- git -C owned log -p >/dev/null")
	if job := completedIn(e, owned); job.Kind != protocol.Owned || job.Git.Fetches <= budget || len(e.Jobs()) != 1 {
		t.Errorf("own: %+v, %+v", e.Jobs(), job.Git)
	}

	// A job from a person's terminal is watched, but is under no harness.
	typed := newClone(t, upstream, "typed", gitfixture.Blobless)
	if result := e.Run("admission", "run", "--resource", "build", "--", "git", "-C", "typed", "log", "-p"); result.Code != 0 {
		t.Errorf("from a terminal: %+v", result)
	}
	wantNote(t, h.audit().Git, "git -C typed log -p", fmt.Sprintf("%d lazy fetches; only reported", fetches(t, typed)))
}

func TestDetachedMaintenanceIsAdopted(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	upstream := newUpstream(t, e, gitfixture.MinCommits)
	// Git runs this in the midst of a repack, which stays until the test lets it go.
	shims := filepath.Dir(e.Write("shims/git", "#!/bin/bash\n[[ $1 == pack-objects && -p $GATE ]] && read -r <\"$GATE\"\nexec \"$REAL/git\" \"$@\"\n"))
	for name, filter := range map[string]gitfixture.Filter{"full": gitfixture.Full, "partial": gitfixture.Blobless} {
		clone := newClone(t, upstream, name, filter)
		h := startHarness(t, e, clone.Dir)
		h.ok("echo more >more; git hash-object -w more | git pack-objects -q .git/objects/pack/pack")
		h.ok("mkfifo ../" + name + ".gate; GATE=$PWD.gate REAL=$(git --exec-path) GIT_EXEC_PATH=" + shims + " git -c gc.auto=1 -c gc.autoPackLimit=1 gc --auto --quiet")
		gate, err := os.OpenFile(clone.Dir+".gate", os.O_WRONLY, 0)
		testutil.Must(t, err)
		report := h.audit()
		jobs := slices.DeleteFunc(e.Jobs(), func(job protocol.Job) bool { return job.Git.Dir != clone.GitDir() })
		testutil.Must(t, errors.Join(os.Remove(gate.Name()), gate.Close()))
		testutil.Eventually(t, "maintenance to end", func() bool {
			_, err := os.Stat(filepath.Join(clone.GitDir(), "gc.pid"))
			return err != nil
		})
		if filter == gitfixture.Full {
			if len(jobs) > 0 {
				t.Errorf("maintenance in a full clone became a job: %+v", jobs)
			}
			continue
		}
		wantNote(t, report.Git, "gc --auto", "git/maintenance", "adopted as job")
		if len(jobs) != 1 || jobs[0].State != protocol.Yielded || !strings.Contains(jobs[0].Label, "gc --auto") {
			t.Fatalf("while it ran: %+v", jobs)
		}
		completedIn(e, clone)
	}
}
