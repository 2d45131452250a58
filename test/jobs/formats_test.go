//go:build linux

package jobs

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/verdict"
)

// kept is what the build that made a fixture reported of it.
func kept[Report any](t *testing.T, path string) (report Report) {
	t.Helper()
	text, err := os.ReadFile(path)
	testutil.Must(t, err)
	testutil.Must(t, json.Unmarshal(text, &report))
	return report
}

func TestAStoreOfEveryFormatOpensWhole(t *testing.T) {
	migrations, _ := filepath.Glob("../../agent/internal/store/migrations/*.sql")
	if len(migrations) == 0 {
		t.Fatal("found no migrations")
	}
	for i := range migrations {
		format := i + 1
		t.Run(fmt.Sprint(format), func(t *testing.T) {
			e, fixture := newEnv(t, "[evidence]", `retention = "36500d"`), fmt.Sprint("testdata/format-", format)
			store, err := os.ReadFile(filepath.Join(fixture, "tollrun.db"))
			if err != nil {
				t.Fatalf("%v; run hack/store-fixture", err)
			}
			testutil.Must(t, os.WriteFile(e.Home.Store(), store, 0o600))

			if diff := cmp.Diff(kept[[]protocol.Job](t, filepath.Join(fixture, "jobs.json")), e.Jobs()); diff != "" {
				t.Errorf("jobs (-kept +now):\n%s", diff)
			}
			expect(t, e.Run(admit("new", "--", "true")...), 0)
			if report := testutil.JSON[verdict.Report](e, "audit", "--since", "18000d"); format >= 2 {
				want := kept[verdict.Report](t, filepath.Join(fixture, "audit.json"))
				if diff := cmp.Diff(want, report, cmpopts.IgnoreFields(want, "Since", "Now"), cmpopts.IgnoreFields(want.Denials[0], "To")); diff != "" {
					t.Errorf("audit (-kept +now):\n%s", diff)
				}
			}
		})
	}
}
