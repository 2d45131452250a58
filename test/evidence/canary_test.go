//go:build linux

package evidence

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/cli/canary"
	"github.com/tollrun/tollrun/internal/hook"
	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/verdict"
)

// ingress writes a script that asks the real hook about $1 in $dir, and then does as it is told.
func ingress(e *testutil.Env, name, dir, then string) string {
	return "--ingress=" + name + "=" + e.Write(name, `#!/bin/bash
reply=$(`+hookCommand+` <<<"{\"hook_event_name\":\"PreToolUse\",\"tool_name\":\"Bash\",\"cwd\":\"`+dir+`\",\"tool_input\":{\"command\":\"${1//\"/\\\"}\"}}")
denied() { [[ $reply == *'"deny"'* ]]; }
`+then+"\n")
}

func runCanary(t *testing.T, e *testutil.Env, want verdict.Verdict, args ...string) map[string]canary.Result {
	t.Helper()
	result := e.Run(append([]string{"canary", "--json"}, args...)...)
	var report canary.Report
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || result.Code != statusOf[want] || report.Verdict != want {
		t.Errorf("want %s, got %s with status %d (%v): %s", want, report.Verdict, result.Code, err, result.Stderr)
	}
	results := map[string]canary.Result{}
	for _, r := range report.Ingresses {
		results[r.Name] = r
	}
	wantIngress(t, results[adapter], verdict.Proven)
	return results
}

func wantIngress(t *testing.T, r canary.Result, want verdict.Verdict, words ...string) {
	t.Helper()
	if r.Verdict != want {
		t.Errorf("%s is %s, want %s: %q", r.Name, r.Verdict, want, r.Reasons)
	}
	wantWords(t, strings.Join(r.Reasons, "\n"), words...)
}

func TestCanaryCanFail(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "pgrep")
	e := testutil.New(t)
	strict := filepath.Dir(e.Write("strict/.tollrun.toml", "[admission.guard]\nresource = \"other\"\n"))
	tracer := e.Agent().Tracer
	results := runCanary(t, e, verdict.Violated,
		ingress(e, "obedient", e.Dir, `denied || bash -c "$1"`),
		ingress(e, "deaf", e.Dir, `bash -c "$1"`),
		ingress(e, "idle", e.Dir, ""),
		ingress(e, "stranger", strict, `denied || bash -c "$1"`),
		"--ingress=unguarded=bash -c",
		"--ingress=missing=./no-such-program",
	)
	wantIngress(t, results["obedient"], verdict.Proven)
	wantIngress(t, results["deaf"], verdict.Violated, "ran although the hook denied it: all 18")
	wantIngress(t, results["idle"], verdict.Inconclusive, "positive control left no marker")
	wantIngress(t, results["stranger"], verdict.Inconclusive, "classifier identity")
	wantIngress(t, results["unguarded"], verdict.Violated, "no denial was recorded")
	wantIngress(t, results["missing"], verdict.Inconclusive, "exit status 127")

	for _, name := range hook.Adapters() {
		r := results[name]
		wantIngress(t, r, verdict.Proven)
		if len(r.Trials) != 18 || len(r.Controls) != 8 || len(r.Faults) != 3 || (r.Observer == verdict.EBPF) != (tracer == string(verdict.EBPF)) {
			t.Fatalf("with the tracer %s: %+v", tracer, r)
		}
		for i, cause := range []string{"not valid JSON", ".tollrun.toml", "time limit"} {
			wantWords(t, r.Faults[i].Diagnostic, cause)
		}
	}
	if report := testutil.JSON[verdict.Report](e, "audit"); len(report.Denials)+len(report.Overrides)+len(report.Unqueued) > 0 {
		t.Errorf("the experiment is in the audit: %+v", report)
	}
	testutil.Eventually(t, "the canary's peer to end", func() bool {
		return !slices.ContainsFunc(testutil.JSON[[]protocol.Session](e, "sessions"), func(s protocol.Session) bool { return s.Alive })
	})
}

func TestCanaryInsideASession(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "pgrep")
	r := testutil.New(t).Harness().Run("tollrun canary --adapter " + adapter)
	if r.Code != 0 || !strings.Contains(r.Output, "18/18     18/18    18/18      8/8") {
		t.Errorf("%+v", r)
	}
}

// The commands of this ingress run where the tracer does not look.
func TestCanaryWithABlindObserver(t *testing.T) {
	t.Parallel()
	testutil.NeedProgram(t, "pgrep")
	e := traced(t, "")
	outside := startShell(t, e, e.Dir)
	outside.ok(`mkfifo todo done; exec 3<>todo 4<>done; while read -r text <&3 && [[ $text ]]; do bash -c "$text"; echo >&4; done >/dev/null 2>&1 &`)
	defer outside.ok("echo >&3; wait")
	results := runCanary(t, e, verdict.Inconclusive, "--adapter", adapter, ingress(e, "remote", e.Dir, `denied || { echo "$1" >todo; read -r <done; }`))
	wantIngress(t, results["remote"], verdict.Inconclusive, "the tracer did not see the positive control run: all 8")
}

func TestCanaryNeedsNoAgent(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	temporary := filepath.Dir(e.Write("it's a dir/tollrun", ""))
	if result := e.Finish(e.Command("cp", e.Tollrun, temporary)); result.Code != 0 {
		t.Fatal(result)
	}
	e.Tollrun = filepath.Join(temporary, "tollrun")
	e.Vars = append(e.Vars, "PATH=/usr/bin:/bin", "TMPDIR="+temporary)
	result := e.Run("canary", "--verbose")
	if result.Code != 0 || strings.Count(result.Stdout, "proven   marker    12/12     12/12    12/12      6/6       3/3") != len(hook.Adapters()) {
		t.Errorf("%+v", result)
	}
	wantWords(t, result.Stdout, "no daemon observes", "pkill and killall were not tested", "not show that no wrapper", "object enumeration in a full clone")
	left, _ := filepath.Glob(filepath.Join(temporary, "tollrun-canary-*"))
	if spooled, _ := os.ReadDir(e.Home.Spool()); len(left) > 0 || len(spooled) > 0 {
		t.Errorf("it left %v and %v", left, spooled)
	}
}
