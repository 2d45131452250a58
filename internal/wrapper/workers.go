//go:build unix

package wrapper

import (
	"slices"
	"strconv"
	"strings"
)

// workers is how many cores a job has, for the tools that size themselves by a variable.
// The daemon also sets the CPU affinity, which not every tool reads and not every system has.
type workers struct {
	count int // 0 is all
	// chosen says that the user asked for the count. Otherwise the daemon has lowered it.
	chosen bool
}

// These replace a default of one worker for each core.
var loweringVariables = [...]string{
	"GOMAXPROCS",
	"CARGO_BUILD_JOBS", "RUST_TEST_THREADS", "RAYON_NUM_THREADS",
	"PYTEST_XDIST_AUTO_NUM_WORKERS", "PYTHON_CPU_COUNT",
	"OMP_NUM_THREADS",
}

// These can also make parallel what would have run serially, by default or by a project's own config.
var raisingVariables = [...]string{"CMAKE_BUILD_PARALLEL_LEVEL", "VITEST_MAX_WORKERS", "VITEST_MAX_THREADS", "VITEST_MAX_FORKS"}

// addTo leaves every variable that env has as it is.
func (w workers) addTo(env []string) []string {
	if w.count == 0 {
		return env
	}
	users := env
	has := func(prefix string) bool {
		return slices.ContainsFunc(users, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
	}
	count, names := strconv.Itoa(w.count), loweringVariables[:]
	if w.chosen || w.count == 1 {
		names = slices.Concat(names, raisingVariables[:])
		// The first make then runs a jobserver for all that it starts. One of ours would have to
		// be passed as descriptors, which many task runners close, or as a FIFO, which make before 4.4 refuses.
		if !has("MAKEFLAGS=") && !has("GNUMAKEFLAGS=") {
			env = append(env, "MAKEFLAGS=-j"+count)
		}
	}
	for _, name := range names {
		// Vitest's three mean the same, in different versions.
		if !has(name+"=") && (!strings.HasPrefix(name, "VITEST_") || !has("VITEST_MAX_")) {
			env = append(env, name+"="+count)
		}
	}
	return env
}
