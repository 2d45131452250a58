//go:build linux

package git

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

func alive(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestAHiddenScanIsStoppedAtItsBudget(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{"script": "./scan", "alias": "git dig", "fed": "./feed"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stopsHiddenScan(t, 6, command)
		})
	}
}

func stopsHiddenScan(t *testing.T, budget int, command string) {
	s := newSession(t, 200, fmt.Sprintf("git.max_lazy_fetches = %d", budget))
	s.NeedTracer()
	s.Write("scan", "#!/bin/sh\ngit log --all -S absent\n")
	s.Write("feed", "#!/bin/sh\ngit show $(git rev-list --all) >/dev/null\n")
	s.git("config", "alias.dig", "!f() { git log -p | grep absent; }; f")
	if result := s.call(command); result.Code == 0 {
		t.Errorf("the scan ran to its end with %d fetches: %+v", s.fetches(), result)
	}
	job := s.await(protocol.Completed)
	if job.Kind != protocol.Adopted || job.Outcome != protocol.Budget || !strings.Contains(job.Owner, "s1") || len(job.Git.Locks) > 0 {
		t.Errorf("got %+v with %+v", job, job.Git)
	}
	// The last fetch may be ended before it reaches the remote.
	if n := s.fetches(); n < budget-1 || n > budget+5 {
		t.Errorf("%d fetches on a budget of %d", n, budget)
	}
	s.git("fsck")
	if told := s.hook("PostToolUse", command).AdditionalContext; !strings.Contains(told, job.ID) {
		t.Errorf("the model is not told of job %s: %q", job.ID, told)
	}
}

func TestOrdinaryGitIsNeverStopped(t *testing.T) {
	t.Parallel()
	s := newSession(t, 48, "git.max_lazy_fetches = 2")
	s.NeedTracer()
	s.Write("annotate", "#!/bin/sh\ngit blame "+gitfixture.NeedleFile+"\n")
	if out := s.succeed("./annotate"); !strings.Contains(out, gitfixture.Needle) || s.fetches() <= 2 {
		t.Errorf("after %d fetches blame printed %q", s.fetches(), out)
	}
	s.succeed("git restore --source v2 -- docs && git checkout -q -f v1 && git checkout -q main")
	s.succeed("git clone -q --filter=tree:0 " + s.upstream.URL() + " ../second && git -C ../second checkout -q v1")
	s.succeed("git subtree add -q --squash -P vendor " + s.upstream.URL() + " v1 && git subtree split -q -P vendor")
	if status := s.git("status", "--short", "--untracked-files=no"); status != "" || !s.exists("vendor/"+gitfixture.NeedleFile) {
		t.Errorf("the worktree is not whole: %s", status)
	}
	for _, job := range s.Jobs() {
		if job.Outcome == protocol.Budget || !strings.Contains(job.Label, "blame") {
			t.Errorf("got %+v", job)
		}
	}
}

func TestAScanOutsideAHarnessIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSession(t, gitfixture.MinCommits, "git.max_lazy_fetches = 2")
	s.NeedTracer()
	if result := s.Bash("git log -S absent"); result.Code != 0 || s.fetches() < 8 || len(s.Jobs()) > 0 {
		t.Errorf("got %+v after %d fetches, and %+v", result, s.fetches(), s.Jobs())
	}
}

func TestMaintenanceThatAFetchStartsIsAdopted(t *testing.T) {
	t.Parallel()
	adoptsMaintenance(t)
}

func adoptsMaintenance(t *testing.T) {
	s := newSession(t, gitfixture.MinCommits, "")
	s.NeedTracer()
	s.NeedCgroup()
	held, release := s.holdMaintenance()
	s.succeed(held + "git fetch")
	expectHeldMaintenance(s, protocol.Adopted, release)
}
