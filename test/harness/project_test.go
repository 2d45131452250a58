//go:build harness && linux

package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/testutil"
)

// Each target shows how it was run, and leaves a file with its name.
const makefile = `test test-allowed test-excluded test-forbidden test-unlisted:
	@touch ran-$@; sleep 0.3; sed 's/^/cgroup /' /proc/self/cgroup
	@touch $(HOME)/outside 2>/dev/null && echo 'home is writable' || echo 'home is read-only'
test-slow:
	@until test -e release; do sleep 0.1; done
test-turn:
	@echo began >>turns; sleep 0.5; echo ended >>turns
`

const oneSlot = "[admission.resources.build]\ncapacity = 1\n"

// probe stands in for git, and leaves a marker the moment it is entered.
const probe = `#!/bin/sh
: >"marker-$1"
echo "probe ran: held=$TOLLRUN_ADMISSION_HELD."
`

// A project is a repository in which one harness works.
type project struct {
	*testutil.Env
	harness
	sandboxed   bool
	interactive bool // the harness gets a terminal
	isolation   isolation
}

func newProject(t *testing.T, h harness, sandboxed bool) *project {
	p := &project{Env: testutil.New(t), harness: h, sandboxed: sandboxed}
	p.isolation = isolate(t, filepath.Join(p.UserHome, "programs"))
	// A copy of its own, which a test can take away.
	bin := filepath.Join(p.UserHome, "bin")
	p.must(p.Command("cp", "-r", filepath.Dir(p.Tollrun), bin))
	p.Tollrun, p.Vars[0] = filepath.Join(bin, "tollrun"), "PATH="+os.Getenv("PATH")

	p.Config(oneSlot)
	p.Write("Makefile", makefile)
	p.Write("probe/git", probe)
	p.must(p.Command("git", "init", "--quiet"))
	p.Write(".git/hooks/pre-commit", "#!/bin/sh\nmake test\n")
	h.configure(p)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the jobs:\n%s", p.Run("jobs", "--all").Stdout)
		}
	})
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

func (p *project) readHome(name string) string {
	p.T.Helper()
	text, err := os.ReadFile(filepath.Join(p.UserHome, name))
	testutil.Must(p.T, err)
	return string(text)
}

// isolated runs a command to its end where the harnesses run.
func (p *project) isolated(argv ...string) {
	p.T.Helper()
	var out []byte
	if err := p.isolation.do(func() (err error) {
		out, err = p.Command(argv[0], argv[1:]...).CombinedOutput()
		return err
	}); err != nil {
		p.T.Fatalf("%v: %v\n%s", argv, err, out)
	}
}

// take removes a file that commands have written, and returns its text.
func (p *project) take(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.Dir, name)) // none if nothing ran
	p.took(name)
	return string(text)
}

func (p *project) admitted() []protocol.Job {
	return slices.DeleteFunc(p.Jobs(), func(j protocol.Job) bool { return j.Kind != protocol.Admitted })
}

// took removes a file that a command may have left, and reports whether it was there.
func (p *project) took(name string) bool { return os.Remove(filepath.Join(p.Dir, name)) == nil }

// hold takes the only slot, as another coding agent's check would.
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
