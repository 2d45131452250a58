//go:build harness && linux

package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// Each target shows how it was run, and leaves a file with its name.
const makefile = `test test-allowed test-excluded test-forbidden test-unlisted:
	@touch ran-$@; sed 's/^/cgroup /' /proc/self/cgroup
	@touch $(HOME)/outside 2>/dev/null && echo 'home is writable' || echo 'home is read-only'
test-slow:
	@until test -e release; do sleep 0.1; done
`

// probe stands in for git, and leaves a marker the moment it is entered.
const probe = `#!/bin/sh
: >"marker-$1"
echo "probe ran: held=$TOLLRUN_ADMISSION_HELD."
`

// A project is a repository in which one harness works.
type project struct {
	*testutil.Env
	harness
	sandboxed bool
	isolation isolation
}

func newProject(t *testing.T, h harness, sandboxed bool) *project {
	p := &project{Env: testutil.New(t), harness: h, sandboxed: sandboxed}
	p.isolation = isolate(t, filepath.Join(p.UserHome, "programs"))
	// A copy of its own, which a test can take away.
	bin := filepath.Join(p.UserHome, "bin")
	p.must(p.Command("cp", "-r", filepath.Dir(p.Tollrun), bin))
	p.Tollrun, p.Vars[0] = filepath.Join(bin, "tollrun"), "PATH="+os.Getenv("PATH")

	// The rewrite is opt-in for all but two harnesses.
	config := "[admission.resources.build]\ncapacity = 1\n"
	if h.forbidden == "" {
		config += "[admission.guard]\nadapters = [\"" + h.adapter + "\"]\n"
	}
	p.Config(config)
	p.Write("Makefile", makefile)
	p.Write("probe/git", probe)
	p.must(p.Command("git", "init", "--quiet"))
	p.Write(".git/hooks/pre-commit", "#!/bin/sh\nmake test\n")
	h.configure(p)
	return p
}

func (p *project) must(cmd *exec.Cmd) string {
	p.T.Helper()
	result := p.Finish(cmd)
	if result.Code != 0 {
		p.T.Fatalf("%v: %+v", cmd.Args, result)
	}
	return result.Stdout
}

func (p *project) writeHome(name, text string) {
	p.T.Helper()
	path := filepath.Join(p.UserHome, name)
	testutil.Must(p.T, os.MkdirAll(filepath.Dir(path), 0o755))
	testutil.Must(p.T, os.WriteFile(path, []byte(text), 0o644))
}

// took removes a file that a command may have left, and reports whether it was there.
func (p *project) took(name string) bool { return os.Remove(filepath.Join(p.Dir, name)) == nil }

// hold takes the only slot, as another daemon's check would.
func (p *project) hold() (holder protocol.Job, release func()) {
	p.T.Helper()
	cmd := p.Command(p.Tollrun, "admission", "run", "--resource", "build", "--label", "peer", "--", "cat")
	stdin, err := cmd.StdinPipe()
	testutil.Must(p.T, err)
	testutil.Must(p.T, cmd.Start())
	return p.await("peer", protocol.Running), func() {
		stdin.Close()
		testutil.Must(p.T, cmd.Wait())
	}
}

func (p *project) await(label string, state protocol.State) protocol.Job {
	p.T.Helper()
	return p.AwaitJob(label+" to be "+string(state), func(j protocol.Job) bool { return j.Label == label && j.State == state })
}

func (p *project) expect(what, heard string, wanted ...string) {
	p.T.Helper()
	for _, want := range wanted {
		if !strings.Contains(heard, want) {
			p.T.Errorf("%s: %q is missing from:\n%s", what, want, heard)
		}
	}
}

func (p *project) expectNot(what, heard, unwanted string) {
	p.T.Helper()
	if strings.Contains(heard, unwanted) {
		p.T.Errorf("%s: %q is in:\n%s", what, unwanted, heard)
	}
}
