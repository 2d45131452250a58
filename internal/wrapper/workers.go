//go:build unix

package wrapper

import (
	"slices"
	"strconv"
	"strings"
)

// These replace only the number of cores that a tool detects. A project's own number of workers still wins.
var coreCountVariables = []string{"GOMAXPROCS", "PYTHON_CPU_COUNT", "PYTEST_XDIST_AUTO_NUM_WORKERS"}

// These outrank a project's own setting: cargo's build.jobs and [env], a .env file, Vitest's maxWorkers,
// a build that is serial by default. So they are only ever set to 1, below which no setting lies.
var workerCountVariables = []string{
	"CARGO_BUILD_JOBS", "RUST_TEST_THREADS", "RAYON_NUM_THREADS", "OMP_NUM_THREADS", "CMAKE_BUILD_PARALLEL_LEVEL",
	"VITEST_MAX_WORKERS", "VITEST_MAX_THREADS", "VITEST_MAX_FORKS",
}

// limitWorkers tells the tools that size themselves by a variable how many cores the job has, where 0 is all.
// The daemon also sets the CPU affinity, which not every tool reads and not every system has.
// Every variable that users has stays as it is.
func limitWorkers(users []string, cores int) []string {
	if cores == 0 {
		return users
	}
	has := func(prefix string) bool {
		return slices.ContainsFunc(users, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
	}
	env := slices.Clone(users)
	names := coreCountVariables
	if cores == 1 {
		names = slices.Concat(names, workerCountVariables)
		if !has("MAKEFLAGS=") && !has("GNUMAKEFLAGS=") {
			env = append(env, "MAKEFLAGS=-j1")
		}
	}
	for _, name := range names {
		// Vitest's three mean the same, in different versions.
		if !has(name+"=") && (!strings.HasPrefix(name, "VITEST_") || !has("VITEST_MAX_")) {
			env = append(env, name+"="+strconv.Itoa(cores))
		}
	}
	return env
}
