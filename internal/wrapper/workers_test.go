//go:build unix

package wrapper

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

// The real tools say how many workers they take, in a project that asks for few.
func TestCoresRaiseNoSettingOfAProject(t *testing.T) {
	for _, c := range []struct {
		argv  []string
		files map[string]string
		want  map[int]string // by cores
	}{
		{[]string{"cargo", "run", "--quiet", "--offline"}, map[string]string{
			"Cargo.toml":         "[package]\nname = \"few\"\nedition = \"2021\"\nversion = \"0.1.0\"\n",
			".cargo/config.toml": "build.jobs = 2\n[env]\nRUST_TEST_THREADS = \"2\"\nRAYON_NUM_THREADS = \"2\"\nOMP_NUM_THREADS = \"2\"\n",
			"build.rs":           `fn main() { println!("cargo:rustc-env=JOBS={}", std::env::var("NUM_JOBS").unwrap()) }`,
			"src/main.rs": `fn main() {
				print!("{}", env!("JOBS"));
				for name in ["RUST_TEST_THREADS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS"] { print!(" {}", std::env::var(name).unwrap()) }
			}`,
		}, map[int]string{4: "2 2 2 2", 1: "1 1 1 1"}},
		{[]string{"make"}, map[string]string{"Makefile": "all:\n\t@echo 'jobs:$(filter -j%,$(MAKEFLAGS))'\n"}, map[int]string{4: "jobs:", 1: "jobs:-j1"}},
	} {
		t.Run(c.argv[0], func(t *testing.T) {
			testutil.NeedProgram(t, c.argv[0])
			for cores, want := range c.want {
				cmd := exec.Command(c.argv[0], c.argv[1:]...)
				cmd.Dir = t.TempDir()
				cmd.Env = limitWorkers([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, cores)
				for name, text := range c.files {
					path := filepath.Join(cmd.Dir, name)
					testutil.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
					testutil.Must(t, os.WriteFile(path, []byte(text), 0o644))
				}
				if got, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(got)) != want {
					t.Errorf("with %d cores: got %q, %v, want %q", cores, got, err, want)
				}
			}
		})
	}
}

func TestSeveralCoresOnlyReplaceTheDetectedCount(t *testing.T) {
	want := []string{"GOMAXPROCS=4", "PYTHON_CPU_COUNT=4", "PYTEST_XDIST_AUTO_NUM_WORKERS=4"}
	if got := limitWorkers(nil, 4); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheUsersOwnVariablesStay(t *testing.T) {
	users := []string{"GOMAXPROCS=", "MAKEFLAGS=-s", "VITEST_MAX_FORKS=2"}
	added := limitWorkers(users, 1)[len(users):]
	text := strings.Join(added, " ")
	if !slices.Contains(added, "CMAKE_BUILD_PARALLEL_LEVEL=1") || strings.Contains(text, "GOMAXPROCS") || strings.Contains(text, "MAKEFLAGS") || strings.Contains(text, "VITEST") {
		t.Error(added)
	}
}
