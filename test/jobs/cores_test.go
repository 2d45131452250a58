//go:build linux

package jobs

import (
	"runtime"
	"testing"
)

func TestCoresSizeAWrappedCommandsWorkers(t *testing.T) {
	if runtime.NumCPU() < 2 {
		t.Skip("needs two cores")
	}
	e := newEnv(t)
	e.Config("admission.resources.narrow.cores = 1\nevidence.tracer = \"none\"\n")
	e.Write("project/.tollrun.toml", "admission.resources.build.cores = 1\n")
	const show = ` -- sh -c 'echo "$GOMAXPROCS/$CARGO_BUILD_JOBS/$MAKEFLAGS"'`
	for script, want := range map[string]string{
		"tollrun admission run --resource build" + show:                                     "//\n",
		"tollrun admission run --resource build --cores 1" + show:                           "1/1/-j1\n",
		"tollrun admission run --resource build --cores 9999" + show:                        "//\n",
		"tollrun admission run --resource narrow" + show:                                    "1/1/-j1\n",
		"cd project; tollrun admission run --resource build" + show:                         "1/1/-j1\n",
		"GOMAXPROCS=7 MAKEFLAGS=-s tollrun admission run --resource build --cores 1" + show: "7/1/-s\n",
		"tollrun run --cores 1 -- env -u OMP_NUM_THREADS nproc":                             "1\n",
	} {
		if result := e.Bash(script); result.Stdout != want || result.Code != 0 {
			t.Errorf("%s: got %+v, want %q", script, result, want)
		}
	}
}
