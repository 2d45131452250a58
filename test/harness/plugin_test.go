//go:build harness && linux

package harness

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tollrun/tollrun/internal/cli/doctor"
	"github.com/tollrun/tollrun/internal/testutil"
)

// withSource returns a project that has tollrun on PATH, and a copy of the plugin's part of this repository.
func withSource(t *testing.T, h harness) (p *project, source string) {
	t.Parallel()
	p = newProject(t, h, false)
	p.Vars[0] = "PATH=" + filepath.Dir(p.Tollrun) + ":" + os.Getenv("PATH")
	source = filepath.Join(p.UserHome, "source")
	for _, dir := range []string{".claude-plugin", ".agents", "plugin"} {
		testutil.Must(t, os.CopyFS(filepath.Join(source, dir), os.DirFS(filepath.Join("..", "..", dir))))
	}
	return p, source
}

func (p *project) denials() int {
	return len(testutil.JSON[struct{ Denials []struct{} }](p.Env, "audit").Denials)
}

func TestPlugin(t *testing.T) {
	needAll(t)
	for _, test := range []struct {
		harness          harness
		program, install string
	}{{claudeCode, claudeProgram, "install"}, {codex, codexProgram, "add"}} {
		t.Run(test.harness.adapter, func(t *testing.T) {
			p, source := withSource(t, test.harness)
			p.isolated(p.program(test.program), "plugin", "marketplace", "add", source)
			p.isolated(p.program(test.program), "plugin", test.install, "tollrun@tollrun")
			c := p.converse()
			c.denialReachesTheModel()
			c.end()

			// Beside init's hooks, each call counts once.
			p.must(p.Command(p.Tollrun, "init", "--user", "--adapter", p.adapter))
			c = p.converse()
			c.denialReachesTheModel()
			c.shell("make test")
			c.end()
			if jobs := p.admitted(); !p.took("ran-test") || len(jobs) != 1 || p.denials() != 2 {
				t.Errorf("%d denials of two commands, and for one check: %+v", p.denials(), jobs)
			}
			if checks := p.doctor(); !slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Status == doctor.OK && mentions(c, "the plugin") }) {
				t.Errorf("doctor does not know the plugin: %+v", checks)
			}
			p.expect("deinit", p.must(p.Command(p.Tollrun, "deinit", "--user")), "plugin is still enabled")
		})
	}
}

func TestManagedSettings(t *testing.T) {
	needAll(t)
	for _, test := range []struct {
		harness       harness
		file, managed string
	}{
		{claudeCode, "claude-code.json", "/etc/claude-code/managed-settings.d/tollrun.json"},
		{codex, "codex-requirements.toml", "/etc/codex/requirements.toml"},
	} {
		t.Run(test.harness.adapter, func(t *testing.T) {
			p, source := withSource(t, test.harness)
			// Only the harness's own mount namespace sees this /etc.
			testutil.Must(t, p.isolation.do(func() error {
				return errors.Join(os.Mkdir("/tmp/upper", 0o755), os.Mkdir("/tmp/work", 0o755),
					unix.Mount("overlay", "/etc", "overlay", 0, "lowerdir=/etc,upperdir=/tmp/upper,workdir=/tmp/work"))
			}))
			p.isolated("install", "-D", "-m", "644", filepath.Join(source, "plugin", "hooks", test.file), test.managed)
			// Managed hooks need nobody's trust.
			p.launch = func(p *project, url string) (argv, env []string) {
				argv, env = test.harness.launch(p, url)
				return slices.DeleteFunc(argv, func(word string) bool { return word == "--dangerously-bypass-hook-trust" }), env
			}
			c := p.converse()
			c.denialReachesTheModel()
			c.end()
			if checks := p.doctor(); len(checks) == 0 || checks[0].Status != doctor.OK || !mentions(checks[0], test.managed) {
				t.Errorf("doctor says: %+v", checks)
			}
		})
	}
}
