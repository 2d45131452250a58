//go:build linux

package harmless

import (
	"embed"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/standin"
)

//go:embed testdata
var projects embed.FS

// offline keeps the browser from asking for anything but the test's own pages.
const offline = `--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync ` +
	`--host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'`

// A machine has the tools, and a daemon with no config file.
type machine struct{ *testutil.Env }

func newMachine(t *testing.T, w workflow) machine {
	needPrograms(t, w)
	m := machine{testutil.New(t)}
	download := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.CopyN(w, rand.NewChaCha8([32]byte{}), 256<<20) // the workflow counts the bytes
	}))
	t.Cleanup(download.Close)
	m.Vars = append(m.Vars,
		"DOWNLOAD="+download.URL, "NO_COLOR=1", "SHELL=/bin/sh",
		"GIT_AUTHOR_DATE=2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z",
	)
	m.UseToolsOffline()
	if *nodeModules != "" {
		testutil.Must(t, os.Symlink(*nodeModules, filepath.Join(m.Dir, "node_modules")))
	}
	m.WrapPostgres()
	browserFlags := offline
	if os.Geteuid() == 0 {
		browserFlags += " --no-sandbox" // the sandbox does not start as root
	}
	m.OnPath("chromium", fmt.Sprintf(`exec '%s' %s "$@"`, testutil.FindProgram("chromium"), browserFlags))
	m.Agent()
	return m
}

// prepare unpacks a workflow's project and starts a harness in it.
func (m machine) prepare(w workflow, hookLine string) *run {
	dir, err := os.MkdirTemp(m.Dir, "project")
	testutil.Must(m.T, err)
	testutil.Must(m.T, os.Chmod(dir, 0o777))
	if w.project != "" {
		archive, err := projects.ReadFile("testdata/" + w.project + ".txtar")
		testutil.Must(m.T, err)
		for _, file := range txtar.Parse(archive).Files {
			m.Write(filepath.Join(filepath.Base(dir), file.Name), string(file.Data))
		}
	}
	r := &run{t: m.T, dir: dir, port: testutil.FreePort(m.T)}
	// Cargos that share a home say, at times, that they wait for its lock.
	r.harness = m.HarnessWith(standin.Options{Dir: dir, HookLine: hookLine, Vars: []string{"PORT=" + r.port, "CARGO_HOME=" + dir + ".cargo"}})
	return r
}
