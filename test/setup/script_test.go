//go:build unix

package setup

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/tollrun/tollrun/internal/testutil"
)

// onlyTools is a directory for PATH with the programs that the tests use, and so with no real harness.
func onlyTools(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"sh", "cp", "git", "cat", "dd", "ls", "ps", "sed", "sleep"} {
		if path, err := exec.LookPath(name); err == nil {
			testutil.Must(t, os.Symlink(path, filepath.Join(dir, name)))
		}
	}
	return dir
}

// Each script starts in the repository $WORK/project, with $WORK/home as its home and $WORK/bin first on PATH.
func TestScripts(t *testing.T) {
	testutil.NeedProgram(t, "git")
	bin, tools := testutil.BinDir(t), onlyTools(t)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Cd = filepath.Join(env.WorkDir, "project")
			env.Setenv("PATH", filepath.Join(env.WorkDir, "bin")+":"+bin+":"+tools)
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("TOLLRUN_HOME", filepath.Join(env.WorkDir, "state"))
			env.Setenv("TOLLRUN_PORTABLE", "1") // doctor's trial of a memory limit belongs in the guest
			env.Setenv("TOLLRUN", filepath.Join(bin, "tollrun"))
			env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
			run := func(program string, args ...string) error {
				cmd := exec.Command(program, args...)
				cmd.Env = env.Vars
				return cmd.Run()
			}
			env.Defer(func() { _ = run(env.Getenv("TOLLRUN"), "daemon", "stop", "--force") }) // most scripts start none
			if err := os.MkdirAll(env.Getenv("HOME"), 0o755); err != nil {
				return err
			}
			return run("git", "init", "-q", env.Cd)
		},
	})
}
