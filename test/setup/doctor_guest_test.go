//go:build guest && linux

package setup

import (
	"testing"

	"github.com/tollrun/tollrun/internal/cli/doctor"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestKernelDoctorFindsAllWell(t *testing.T) {
	e := testutil.New(t)
	e.Vars = append(e.Vars, "PATH="+testutil.BinDir(t)+":"+onlyTools(t))
	if result := e.Run("init", "--adapter", "claude-code"); result.Code != 0 {
		t.Fatalf("%+v", result)
	}
	found := map[string]doctor.Check{}
	for _, check := range testutil.JSON[doctor.Report](e, "doctor").Checks {
		found[check.Name] = check
	}
	for _, name := range []string{"config", "agent", "cgroup", "memory", "pool", "tracer", "sessions", "claude-code", "claude-code sandbox"} {
		if found[name].Status != doctor.OK {
			t.Errorf("%s: %+v", name, found[name])
		}
	}
	if result := e.Run("audit"); result.Code != 0 {
		t.Errorf("doctor left something for audit: %+v", result)
	}
}
