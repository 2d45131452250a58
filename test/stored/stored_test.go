//go:build linux

package stored

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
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

var mask = regexp.MustCompile(`\*\*\*#?\d*( …)?`)

// butForMasks takes two texts for the same if one is the other with words masked.
var butForMasks = cmp.Comparer(func(a, b string) bool {
	fits := func(masked, text string) bool {
		parts := mask.Split(masked, -1)
		for i := range parts {
			parts[i] = regexp.QuoteMeta(parts[i])
		}
		return regexp.MustCompile("^" + strings.Join(parts, ".+") + "$").MatchString(text)
	}
	return fits(a, b) || fits(b, a)
})

func TestAMigratedStoreHoldsNoSecret(t *testing.T) {
	const secret = "fixture5ecret"
	if !strings.Contains(read(t, "testdata/201b590/tollrun.db"), secret) {
		t.Fatal("the fixture has no secret to lose")
	}
	eachStore(t, "jobs.json", func(t *testing.T, e *testutil.Env, _ string) {
		shown := e.Bash("tollrun jobs --all --json; tollrun report --since 18000d --json; tollrun audit --since 18000d --export -").Stdout
		if strings.Contains(shown, secret) || !strings.Contains(shown, "sleep") {
			t.Errorf("shown:\n%s", shown)
		}
		files, _ := filepath.Glob(e.Home.Store() + "*") // with the log, while the daemon runs
		for _, file := range files {
			if strings.Contains(read(t, file), secret) {
				t.Errorf("%s holds the secret", file)
			}
		}
	})
}

func TestEveryFormatHasAFixture(t *testing.T) {
	e := testutil.New(t)
	e.Agent()
	e.Run("daemon", "stop")
	const userVersion = 60 // its place in SQLite's header
	format := binary.BigEndian.Uint32([]byte(read(t, e.Home.Store()))[userVersion:])
	if _, err := os.Stat(fmt.Sprint("testdata/format-", format)); err != nil {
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
				if diff := cmp.Diff(value, now[i][name], butForMasks); diff != "" {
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
	if diff := cmp.Diff(want, got, butForMasks, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(want, "Since", "Now"), cmpopts.IgnoreFields(want.Denials[0], "To")); diff != "" {
		t.Errorf("%s (-stored +now):\n%s", script, diff)
	}
}
