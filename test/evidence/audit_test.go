//go:build linux

package evidence

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/spool"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/verdict"
)

func TestNothingIsProvenWithoutATracer(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Config("[evidence]\ntracer = \"none\"\n")
	if agent := e.Agent(); agent.Tracer != "none" || agent.TracerMissing == "" {
		t.Errorf("the daemon does not say why it has no tracer: %+v", agent)
	}
	if result := e.Run("audit"); result.Code != 0 || !strings.HasPrefix(result.Stdout, "No denials since") {
		t.Errorf("an empty audit: %+v", result)
	}
	h := startHarness(t, e, e.Dir)
	h.deny(commit("blind"))
	wantVerdict(t, h.audit(), commit("blind"), verdict.Inconclusive, "the attempt was not observed")
}

func TestAuditListsWhatGetsNoVerdict(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Write(".tollrun.toml", "[admission.guard]\nmode = \"rewrite\"\nresource = \"build\"\n")
	e.Write("tsc", "#!/bin/sh\n")
	e.Agent()
	h := startHarness(t, e, e.Dir)
	h.feed(hookCommand, `{"hook_event_name":`)
	h.ask("HARNERY_ALLOW_COMMIT_TREE=1 " + commit("allowed"))
	h.obey("./tsc -p queued")
	h.ask("./tsc -p dropped")
	h.ok("./tsc -p dropped")

	report := h.audit()
	wantNote(t, report.Faults, "", "not valid JSON")
	wantNote(t, report.Overrides, commit("allowed"), "git/commit-tree", "HARNERY_ALLOW_COMMIT_TREE")
	wantNote(t, report.Unqueued, "tsc -p dropped", "node/tsc")
	if len(report.Unqueued) != 1 || len(report.Denials) != 0 {
		t.Errorf("the report: %+v", report)
	}
	wantWords(t, e.Run("audit").Stdout, "Faults", "not valid JSON", "Overrides", "never queued", "./tsc -p ***")
}

func TestSpooledRecordsAreTakenIn(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	// With no tollrund beside it, the hook has no daemon.
	alone := filepath.Join(e.Dir, "tollrun")
	if result := e.Finish(e.Command("cp", e.Tollrun, alone)); result.Code != 0 {
		t.Fatal(result)
	}
	h := startShell(t, e, e.Dir)
	h.ok("PATH=" + e.Dir)
	h.deny(commit("spooled"))
	if waiting, _ := os.ReadDir(e.Home.Spool()); len(waiting) != 1 {
		t.Fatalf("the spool holds %v", waiting)
	}
	wantVerdict(t, testutil.JSON[verdict.Report](e, "audit"), commit("spooled"), verdict.Inconclusive, "the attempt was not observed")
	if waiting, _ := os.ReadDir(e.Home.Spool()); len(waiting) != 0 {
		t.Errorf("the spool still holds %v", waiting)
	}
}

func TestRetentionIsBounded(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Config("[evidence]\nretention = \"2d\"\nmax_records = 2\n")
	for name, age := range map[string]time.Duration{"third": 3 * time.Hour, "second": 2 * time.Hour, "newest": time.Minute} {
		testutil.Must(t, spool.Append(e.Home, protocol.Record{Kind: protocol.RecordFault, Time: time.Now().Add(-age), Reason: name}))
	}
	testutil.Must(t, spool.Append(e.Home, protocol.Record{Kind: protocol.RecordOverride, Time: time.Now().Add(-72 * time.Hour)}))
	for since, want := range map[string][]string{"30d": {"second", "newest"}, "1h": {"newest"}} {
		report := testutil.JSON[verdict.Report](e, "audit", "--since", since)
		var got []string
		for _, fault := range report.Faults {
			got = append(got, fault.Reason)
		}
		if !slices.Equal(got, want) || len(report.Overrides) != 0 {
			t.Errorf("since %s: faults %q, want %q; overrides %+v", since, got, want, report.Overrides)
		}
	}
}

func TestSecretsAndEscapesStayOut(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Vars = append(e.Vars, "PRIVATE=hunter2")
	tracer := e.Agent().Tracer
	h := startHarness(t, e, e.Dir)
	const leaky = "git -c http.extraHeader=hunter2 commit-tree HEAD -m https://me:hunter2@example.invalid/"
	h.deny(leaky)
	h.run(leaky)
	h.deny(commit("'\x1b[2J\a'"))

	result := e.Run("audit", "--export", filepath.Join(e.Home.State, "bundle"))
	wantWords(t, result.Stdout, "git -c *** commit-tree HEAD -m ***", `\x1b[2J\a`)
	if strings.ContainsAny(result.Stdout, "\x1b\a\u202e") {
		t.Errorf("the table has control characters: %q", result.Stdout)
	}
	if tracer == string(verdict.EBPF) && result.Code != 1 {
		t.Errorf("redaction hid the violation: %+v", result)
	}
	wantNoSecretIn(t, e.Home.State)
}

func wantNoSecretIn(t *testing.T, dir string) {
	t.Helper()
	testutil.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("hunter2")) {
				t.Errorf("%s holds the secret", path)
			}
		}
		return err
	}))
}

func TestExportAndVerify(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	e.Agent()
	h := startHarness(t, e, e.Dir)
	h.deny(commit("obeyed"))
	h.deny(commit("ignored"))
	h.run(commit("ignored"))
	h.feed(hookCommand, "{")
	live := e.Run("audit", "--export", "bundle.jsonl", "--json")
	wantWords(t, live.Stdout, commit("***"), "not valid JSON")
	data, err := os.ReadFile(filepath.Join(e.Dir, "bundle.jsonl"))
	testutil.Must(t, err)
	bundle := string(data)

	elsewhere := testutil.New(t)
	verify := func(text string) testutil.Result {
		return elsewhere.Run("audit", "--json", "--verify", elsewhere.Write("bundle.jsonl", text))
	}
	for _, saved := range []string{bundle, "\ufeff" + strings.ReplaceAll(bundle, "\n", "\r\n")} {
		if diff := cmp.Diff(live, verify(saved)); diff != "" {
			t.Error(diff)
		}
	}
	lines := slices.Collect(strings.Lines(bundle))
	for want, text := range map[string]string{
		"no end line":    strings.Join(lines[:len(lines)-1], ""),
		"is cut":         bundle[:len(bundle)-5],
		"cut or edited":  lines[0] + strings.Join(lines[2:], ""),
		"is empty":       "",
		"has version 99": strings.Replace(bundle, `"version":1`, `"version":99`, 1),
	} {
		if result := verify(text); result.Code != 2 || result.Stdout != "" || !strings.Contains(result.Stderr, want) {
			t.Errorf("want a refusal with %q: %+v", want, result)
		}
	}
	if _, err := os.Stat(elsewhere.Home.Store()); err == nil {
		t.Error("--verify started a daemon")
	}
	if piped := e.Bash("tollrun audit --export - | tollrun audit --verify -"); piped.Code != live.Code || !strings.Contains(piped.Stdout, "2 denials") {
		t.Errorf("through a pipe: %+v", piped)
	}
}

func TestBadUsage(t *testing.T) {
	t.Parallel()
	e := testutil.New(t)
	for want, args := range map[string][]string{
		"not a duration": {"audit", "--since", "yesterday"},
		"none of the":    {"audit", "--verify", "a", "--export", "b"},
		"name is empty":  {"audit", "--verify", ""},
		"NAME=COMMAND":   {"canary", "--ingress", "nameless"},
		"must be one of": {"canary", "--adapter", "emacs"},
		"is taken":       {"canary", "--ingress", "codex=true"},
	} {
		if result := e.Run(args...); result.Code != protocol.ExitUsage || !strings.Contains(result.Stderr, want) {
			t.Errorf("%v: %+v", args, result)
		}
	}
}
