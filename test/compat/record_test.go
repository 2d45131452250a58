//go:build linux

package compat

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tollrun/tollrun/internal/testutil"
)

var record = flag.Bool("record", false, "write testdata/released with the programs in TOLLRUN_TEST_BIN")

func fixture(name string) string { return filepath.Join("testdata", "released", name) }

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	testutil.Must(t, err)
	return string(text)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	testutil.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Must(t, os.WriteFile(path, []byte(text), 0o644))
}

func succeed(e *testutil.Env, script string) string {
	e.T.Helper()
	result := e.Bash(script)
	if result.Code != 0 {
		e.T.Fatalf("%.60q exited %d\n%s%s", script, result.Code, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func newEnv(t *testing.T, tracer string) *testutil.Env {
	e := testutil.New(t)
	e.Config("admission.resources.build.capacity = 1\nevidence.retention = \"36500d\"\nevidence.tracer = \"" + tracer + "\"\n")
	return e
}

func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("make record-released runs this")
	}
	e := newEnv(t, "none")
	tap := filepath.Join(e.UserHome, "wire")
	succeed(e, "export TAP="+tap+"\n"+read(t, "testdata/client.sh"))
	write(t, fixture("wire.txt"), read(t, tap))

	e.Config("evidence.retention = \"36500d\"\n")
	succeed(e, read(t, "testdata/evidence.sh"))
	write(t, fixture("jobs.json"), succeed(e, "tollrun jobs --all --json"))
	write(t, fixture("audit.json"), e.Run("audit", "--json").Stdout)
	write(t, fixture("bundle.jsonl"), e.Run("audit", "--export", "-").Stdout)
	succeed(e, "tollrun agent stop")
	write(t, fixture("tollrun.db"), read(t, e.Home.Store()))
	for _, verdict := range []string{`"proven"`, `"violated"`} {
		if !strings.Contains(read(t, fixture("audit.json")), `"verdict": `+verdict) {
			t.Errorf("no denial is %s", verdict)
		}
	}

	for scope, flags := range scopes {
		m := newMachine(t)
		succeed(m.Env, "tollrun init "+everyAdapter+flags)
		write(t, fixture("init-"+scope+".txtar"), string(txtar.Format(m.archive())))
	}
}
