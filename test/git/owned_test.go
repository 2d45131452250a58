//go:build linux

package git

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

func TestBlameIsOwnedThePickaxeDeniedAndTheLogUntouched(t *testing.T) {
	t.Parallel()
	s := newSession(t, 36, "")
	if out := s.succeed("git blame " + gitfixture.NeedleFile + " | head -n 1"); !strings.Contains(out, gitfixture.Needle) {
		t.Errorf("blame printed %q", out)
	}
	job, fetched := s.await(protocol.Completed), s.fetches()
	if job.Kind != protocol.Owned || job.Resource != "" || job.Deadline.IsZero() || job.MemoryLimit != 0 || job.Git == nil {
		t.Fatalf("got %+v", job)
	}
	if git := job.Git; git.Dir != s.clone.GitDir() || git.MaxGrowth == 0 || git.MaxFetches != 0 || git.FetchesCounted && git.Fetches != fetched {
		t.Errorf("after %d fetches the report is %+v", fetched, git)
	}

	if reason := s.hook("PreToolUse", "git log -1 -Sneedle").PermissionDecisionReason; !strings.Contains(reason, "git grep -n -F -e needle") {
		t.Errorf("the pickaxe got %q", reason)
	}
	if answer := s.hook("PreToolUse", "git log --oneline --all"); answer != (reply{}) {
		t.Errorf("the plain log got %+v", answer)
	}
	if result := s.call("GIT_NO_LAZY_FETCH=1 git log -1 -Sneedle"); result.Code != 128 || s.fetches() != fetched || len(s.Jobs()) != 2 {
		t.Errorf("the override gave %+v, %d more fetches and %d jobs", result, s.fetches()-fetched, len(s.Jobs()))
	}

	s.Write(".tollrun.toml", "git.protect = false\n")
	if answer := s.hook("PreToolUse", "git blame src/f00.txt; git log -p"); answer != (reply{}) {
		t.Errorf("an exempt clone got %+v", answer)
	}
}

func TestMaxGrowthEndsAnOwnedScan(t *testing.T) {
	t.Parallel()
	s := newSession(t, 1500, `git.max_growth = "4KiB"`)
	result := s.call("git log -p v1..HEAD >/dev/null")
	if result.Code != protocol.ExitDeadline || !strings.Contains(result.Stderr, "max_growth") {
		t.Errorf("got %+v", result)
	}
	if job := s.await(protocol.Completed); job.Outcome != protocol.Budget || job.Git.Growth <= 4096 || job.Git.NewPacks == 0 || len(job.Git.Locks) > 0 {
		t.Errorf("got %+v with %+v", job, job.Git)
	}
	s.git("fsck")
}

func TestCancellingEndsTheFetchAndReportsItsTemporaryPack(t *testing.T) {
	t.Parallel()
	s := newSession(t, 24, "")
	stall := s.Write(".git/stall", "#!/bin/sh\n\"$@\" | head -c 40\nexec sleep 900\n")
	s.git("config", "remote.origin.uploadpack", "git -c uploadpack.packObjectsHook="+stall+" upload-pack")
	id := strings.TrimSpace(s.succeed("tollrun own --detach -- git blame " + gitfixture.NeedleFile))
	var job protocol.Job
	testutil.Eventually(t, "the fetch to stall", func() bool {
		job = testutil.JSON[protocol.Job](s.Env, "job", "show", id)
		return s.exists(".git/objects/pack/tmp_pack_*") && runs(job, "index-pack") && runs(job, "sleep 900")
	})

	s.succeed("tollrun job cancel " + id)
	ended := s.await(protocol.Completed)
	if packs := ended.Git.TemporaryPacks; ended.Outcome != protocol.Cancelled || len(packs) != 1 || !s.exists(".git/"+packs[0]) {
		t.Errorf("got %+v with %+v", ended, ended.Git)
	}
	for _, process := range job.Processes {
		if alive(process.PID) {
			t.Errorf("%+v outlived its job", process)
		}
	}
	s.git("config", "--unset", "remote.origin.uploadpack")
	s.git("fsck")
	s.succeed("git blame " + gitfixture.NeedleFile)
}

func TestGitGetsToRemoveItsLockAndAStrayOneIsOnlyReported(t *testing.T) {
	t.Parallel()
	s := newSession(t, gitfixture.MinCommits, "")
	s.Write(gitfixture.NeedleFile, "changed\n")
	s.Write(".git/hooks/pre-commit", "#!/bin/sh\n[ -e .git/index.lock ] && touch .git/was-locked\nexec sleep 900\n")
	// A deadline that comes before git has its lock shows nothing, so a slow git gets a longer one.
	for deadline := 300 * time.Millisecond; !s.exists(".git/was-locked"); deadline *= 3 {
		if deadline > testutil.Patience/2 {
			t.Fatal("git never held its lock")
		}
		result := s.call("tollrun own --deadline " + deadline.String() + " -- git commit -am x")
		if result.Code != protocol.ExitDeadline || s.exists(".git/index.lock") {
			t.Fatalf("got %+v, or a lock", result)
		}
	}
	s.Write(".git/hooks/pre-commit", "#!/bin/sh\nkill -KILL $PPID\n")
	s.call("tollrun own -- git commit -am x")
	job := s.AwaitJob("the killed commit", func(j protocol.Job) bool { return j.Outcome == protocol.Signaled })
	if !slices.Contains(job.Git.Locks, "index.lock") || !s.exists(".git/index.lock") {
		t.Errorf("got %+v, or the lock is gone", job.Git)
	}
	if shown := s.Run("job", "show", job.ID).Stdout; !strings.Contains(shown, "index.lock") {
		t.Errorf("job show says nothing of the lock:\n%s", shown)
	}
}

func TestDetachedMaintenanceKeepsItsJobYielded(t *testing.T) {
	t.Parallel()
	s := newSession(t, gitfixture.MinCommits, "")
	s.NeedCgroup()
	held, release := s.holdMaintenance()
	s.succeed(held + "git gc --auto")
	expectHeldMaintenance(s, protocol.Owned, release)
}

func expectHeldMaintenance(s *session, kind protocol.Kind, release func()) {
	s.T.Helper()
	var job protocol.Job
	testutil.Eventually(s.T, "gc's last step in a yielded job", func() bool {
		job = s.await(protocol.Yielded)
		return runs(job, "rerere")
	})
	if job.Kind != kind || job.Deadline.IsZero() || job.Git.MaxFetches != 0 || !runs(job, "--auto") {
		s.T.Errorf("got %+v", job)
	}
	release()
	if job := s.await(protocol.Completed); len(job.Git.Locks) > 0 || len(s.Jobs()) != 1 {
		s.T.Errorf("got %+v with %+v, as one of %d jobs", job, job.Git, len(s.Jobs()))
	}
}

func TestTheHookTakesNoGitLock(t *testing.T) {
	t.Parallel()
	s := newSession(t, gitfixture.MinCommits, "")
	commits := s.Command("bash", "-ec", `until [ -e .git/enough ]; do echo >>docs/f02.txt; git add docs; git commit -qm more; done`)
	var stderr strings.Builder
	commits.Stderr = &stderr
	testutil.Must(t, commits.Start())
	enough := func() { s.Write(".git/enough", "") }
	defer enough()
	// Hooks and commits must overlap, however slowly either starts.
	beside := 0
	testutil.Eventually(t, "fifty commits beside the hook", func() bool {
		before := s.git("rev-parse", "HEAD")
		for i := range 30 {
			s.hook("PreToolUse", []string{"git status", "git log -p", "git blame src/f00.txt"}[i%3])
		}
		beside += len(strings.Fields(s.git("rev-list", before+"..HEAD")))
		return beside >= 50 || !testutil.Running(commits.Process.Pid)
	})
	enough()
	if err := commits.Wait(); err != nil || s.git("log", "-1", "--format=%s") != "more" {
		t.Errorf("the commits beside the hook: %v: %s", err, &stderr)
	}
}
