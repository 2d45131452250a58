//go:build linux

package stored

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/verdict"
)

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	testutil.Must(t, err)
	return string(text)
}

func decode[Report any](t *testing.T, text string) (report Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return report
}

// eachStore runs check on a copy of each fixture that has the file.
func eachStore(t *testing.T, file string, check func(t *testing.T, e *testutil.Env, fixture string)) {
	paths, _ := filepath.Glob(filepath.Join("testdata", "*", file))
	if len(paths) == 0 {
		t.Fatalf("no fixture has %s", file)
	}
	for _, path := range paths {
		fixture := filepath.Dir(path)
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			t.Parallel()
			e := testutil.New(t)
			e.Config("evidence.retention = \"36500d\"\nevidence.tracer = \"none\"\n")
			testutil.Must(t, os.WriteFile(e.Home.Store(), []byte(read(t, fixture, "tollrun.db")), 0o600))
			check(t, e, fixture)
		})
	}
}

func TestEveryFormatHasAFixture(t *testing.T) {
	migrations, _ := filepath.Glob("../../agent/internal/store/migrations/*.sql")
	if _, err := os.Stat(fmt.Sprint("testdata/format-", len(migrations))); err != nil {
		t.Fatalf("%v; run hack/store-fixture", err)
	}
}

func TestEveryFieldOfAStoredJobIsStillReported(t *testing.T) {
	eachStore(t, "jobs.json", func(t *testing.T, e *testutil.Env, fixture string) {
		type fields = map[string]any
		then, now := decode[[]fields](t, read(t, fixture, "jobs.json")), testutil.JSON[[]fields](e, "jobs", "--all")
		if len(now) != len(then) || len(then) == 0 {
			t.Fatalf("%d jobs became %d", len(then), len(now))
		}
		for i, job := range then {
			for name, value := range job {
				if diff := cmp.Diff(value, now[i][name]); diff != "" {
					t.Errorf("%s of job %s (-stored +now):\n%s", name, job["label"], diff)
				}
			}
		}
		if result := e.Run("admission", "run", "--resource", "build", "--", "true"); result.Code != 0 || len(e.Jobs()) != len(then)+1 {
			t.Errorf("the store takes no new job: %s", result.Stderr)
		}
	})
}

func TestStoredEvidenceKeepsItsVerdicts(t *testing.T) {
	eachStore(t, "audit.json", func(t *testing.T, e *testutil.Env, fixture string) {
		sameVerdicts(t, e, fixture, "tollrun audit --json --since 18000d")
		sameVerdicts(t, e, fixture, "tollrun audit --since 18000d --export - | tollrun audit --json --verify -")
	})
}

func TestAnExportedBundleKeepsItsVerdicts(t *testing.T) {
	eachStore(t, "bundle.jsonl", func(t *testing.T, e *testutil.Env, fixture string) {
		e.Write("bundle", read(t, fixture, "bundle.jsonl"))
		sameVerdicts(t, e, fixture, "tollrun audit --json --verify bundle")
	})
}

func sameVerdicts(t *testing.T, e *testutil.Env, fixture, script string) {
	t.Helper()
	want, got := decode[verdict.Report](t, read(t, fixture, "audit.json")), decode[verdict.Report](t, e.Bash(script).Stdout)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(want, "Since", "Now"), cmpopts.IgnoreFields(want.Denials[0], "To")); diff != "" {
		t.Errorf("%s (-stored +now):\n%s", script, diff)
	}
}
