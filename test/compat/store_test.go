//go:build linux

package compat

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

func withReleasedStore(t *testing.T) *testutil.Env {
	e := newEnv(t, "none")
	write(t, e.Home.Store(), read(t, fixture("tollrun.db")))
	return e
}

func decode[Report any](t *testing.T, text string) (report Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &report); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return report
}

func TestEveryFieldOfAReleasedJobIsStillReported(t *testing.T) {
	t.Parallel()
	type fields = map[string]json.RawMessage
	then := decode[[]fields](t, read(t, fixture("jobs.json")))
	now := testutil.JSON[[]fields](withReleasedStore(t), "jobs", "--all")
	if len(now) != len(then) || len(then) == 0 {
		t.Fatalf("%d jobs became %d", len(then), len(now))
	}
	space := regexp.MustCompile(`\n\s*|(":) `)
	for i, job := range then {
		for name, value := range job {
			if got, want := space.ReplaceAllString(string(now[i][name]), "$1"), space.ReplaceAllString(string(value), "$1"); got != want {
				t.Errorf("%s of job %s was %s, and is %s", name, job["label"], want, got)
			}
		}
	}
}

func TestAReleasedSizeIsStillKnown(t *testing.T) {
	t.Parallel()
	testutil.NeedRoot(t) // sizes are each user's own, and root made the fixture
	submission := regexp.MustCompile(`\{.*"op":"submit".*"label":"passes".*\n`).FindString(read(t, fixture("wire.txt")))
	expected := func(e *testutil.Env) int64 {
		r := newReplay(e)
		r.send("again", submission)
		return testutil.JSON[protocol.Job](e, "job", "show", r.receive("again").id()).MemoryExpected
	}
	if known, guessed := expected(withReleasedStore(t)), expected(newEnv(t, "none")); known == 0 || known >= guessed {
		t.Errorf("echo is expected to need %d bytes with the released store, and %d without", known, guessed)
	}
}

type audit struct {
	Denials []struct{ ID, Rule, Command, Owner, Verdict string }
}

func TestReleasedEvidenceKeepsItsVerdicts(t *testing.T) {
	t.Parallel()
	want := decode[audit](t, read(t, fixture("audit.json")))
	e := withReleasedStore(t)
	e.Write("bundle", read(t, fixture("bundle.jsonl")))
	for source, script := range map[string]string{
		"the bundle":              "tollrun audit --json --verify bundle",
		"the store":               "tollrun audit --json --since 18000d",
		"a new export of a store": "tollrun audit --since 18000d --export - | tollrun audit --json --verify -",
	} {
		result := e.Bash(script)
		if diff := cmp.Diff(want, decode[audit](t, result.Stdout)); diff != "" || result.Code == 0 {
			t.Errorf("from %s, exit status %d with a violation (-released +now):\n%s", source, result.Code, diff)
		}
	}
}
