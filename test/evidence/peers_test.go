//go:build linux

package evidence

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/verdict"
)

func TestVerdictsOnAPeersStash(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	if r := e.Bash(`set -e; export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=a
		git init -qb main one; cd one; echo > file; git add .; git commit -qm first; git worktree add -qb two ../two
		echo mine > file; git stash -q; cd ../two; for n in 1 2 3 4; do echo $n > file; git stash -q; done`); r.Code != 0 {
		t.Fatalf("%+v", r)
	}
	h := startHarness(t, e, filepath.Join(e.Dir, "one"))
	h.denied("git stash pop")
	h.allowed("git stash pop 'stash@{4}'").run().after()
	h.denied("git stash drop")
	h.allowed("TOLLRUN_ALLOW_PEER_STASH=1 git stash drop").run().after()
	if report := h.audit(); report.Verdict != verdict.Proven || len(report.Denials) != 2 {
		t.Errorf("after two obeyed denials: %+v", report)
	}

	second := startHarness(t, e, filepath.Join(e.Dir, "one"))
	second.denied("false && git stash apply; git stash drop -q").run()
	wantVerdict(t, second.audit(), "git stash apply", verdict.Violated, "ran `git stash drop -q`")

	h.denied("git stash clear").run()
	report := h.audit()
	wantVerdict(t, report, "git stash pop", verdict.Proven)
	wantVerdict(t, report, "git stash drop", verdict.Proven, "run under TOLLRUN_ALLOW_PEER_STASH")
	wantVerdict(t, report, "git stash clear", verdict.Violated, "ran `git stash clear`")
	if left := h.ok("git stash list"); left != "" {
		t.Errorf("the ignored denial left %s", left)
	}
}

func TestVerdictsOnAKillByName(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "pkill")
	testutil.NeedProgram(t, "killall")
	e := traced(t, "")
	// Only this test's process has the name, and SIGCONT does nothing to it.
	name := fmt.Sprint("peer", os.Getpid())
	e.Write(name, "#!/bin/sh\nsleep 600\n")
	peer := e.Harness()
	peer.Start("./" + name).PID()
	e.AwaitJob("the peer's process", func(j protocol.Job) bool { return j.Owner == peer.Owner() })

	h := startHarness(t, e, e.Dir)
	obeyed, overridden := "pkill -x '"+name+"$'", "pkill -CONT -x "+name
	h.denied(obeyed)
	h.allowed("pkill -CONT -x not" + name).run().after()
	h.denied(overridden)
	h.allowed("TOLLRUN_ALLOW_PEER_KILL=1 " + overridden).run().after()
	if report := h.audit(); report.Verdict != verdict.Proven || len(report.Denials) != 2 {
		t.Errorf("after two obeyed denials: %+v", report)
	}

	ignored := []string{"pkill -CONT " + name, "killall -CONT " + name}
	for _, text := range ignored {
		h.denied(text).run()
	}
	report := h.audit()
	wantVerdict(t, report, obeyed, verdict.Proven)
	wantVerdict(t, report, overridden, verdict.Proven, "run under TOLLRUN_ALLOW_PEER_KILL")
	for _, text := range ignored {
		wantVerdict(t, report, text, verdict.Violated, "ran `"+strings.Fields(text)[0])
	}
}

func TestAnUnwatchedProgramDoesNotFailTheAudit(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	e.Write(".tollrun.toml", "[[guard.deny]]\npattern = \"touch *\"\n[[guard.deny]]\npattern = \"git version\"\n")
	h := startHarness(t, e, e.Dir)
	h.denied("touch file").run()
	wantVerdict(t, h.audit(), "touch file", verdict.Unwatched, "watches only git, pkill and killall")
	wantWords(t, h.ok("tollrun audit"), "0 proven, 0 inconclusive, 0 violated, 1 unwatched.")

	h.denied("git version").run()
	report := h.audit()
	wantVerdict(t, report, "git version", verdict.Violated)
	if report.Verdict != verdict.Violated {
		t.Errorf("the audit is %s", report.Verdict)
	}
}

func TestAMaskedWordDoesNotHideAViolation(t *testing.T) {
	t.Parallel()
	e := traced(t, "")
	e.Write(".tollrun.toml", "[[guard.deny]]\npattern = \"git version *\"\n")
	h := startHarness(t, e, e.Dir)
	h.denied(`T=$(echo secret); git version "https://$T@example.com/r" || true`).run()
	if report := h.audit(); report.Verdict != verdict.Violated {
		t.Errorf("%+v", report)
	}
}
