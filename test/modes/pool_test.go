//go:build guest && linux

package modes

import (
	"slices"
	"testing"

	"github.com/tollrun/tollrun/internal/testutil"
)

func TestKernelPoolAndCPUWeight(t *testing.T) {
	e := testutil.New(t)
	e.Config(config("96MiB") + "[evidence]\ntracer = \"none\"\n")
	agent := e.Agent()
	if want := map[string]string{"cgroup2": "kernel", "hybrid": "agent"}[agent.Containment]; agent.PoolEnforcer != want {
		t.Fatalf("agent = %+v", agent)
	}
	s := startShell(t, openDir(t), slices.Concat([]string{"env", "-i"}, e.Vars, []string{"sh"})...)
	poolKillsOne(t, s, s)
	jobYieldsTheCPU(t, s)
	wantNoCgroupLeft(t)
}
