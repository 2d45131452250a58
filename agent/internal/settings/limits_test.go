package settings

import (
	"strings"
	"testing"
	"time"

	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/protocol"
)

func TestMemoryStaysUnderItsCeilingAndNamesWhereToRaiseIt(t *testing.T) {
	const gib = 1 << 30
	settings := &Settings{Config: config.Default(), Pool: 8 * gib, File: "FILE"}
	settings.Admission.Resources = map[string]config.Resource{"capped": {Memory: config.Size{Percent: 50}}}
	for _, c := range []struct {
		resource, flag, project string
		want                    int64
		from                    string
		held                    bool
	}{
		{"build", "", "", 8 * gib, "admission.pool in FILE", false},
		{"build", "2GiB", "", 2 * gib, "--memory", false},
		{"build", "9GiB", "", 8 * gib, "admission.pool", true},
		{"build", "", "1GiB", gib, "project's", false},
		{"build", "2GiB", "1GiB", 2 * gib, "--memory", false},
		{"capped", "", "7GiB", 4 * gib, "admission.resources.capped.memory in FILE", false},
		{"capped", "7GiB", "", 4 * gib, "capped.memory", true},
		{"", "", "25%", 2 * gib, "git.memory", false},
	} {
		got, notices, err := settings.Limits(c.resource, protocol.Limits{Memory: c.flag}, protocol.Limits{Memory: c.project})
		if err != nil || got.Memory != c.want || !strings.Contains(got.MemoryFrom, c.from) || c.held != (len(notices) > 0) {
			t.Errorf("%+v: got %+v, %q, %v", c, got, notices, err)
		}
	}
}

func TestTheSmallestGrowthBudgetHolds(t *testing.T) {
	settings := &Settings{Config: config.Default()}
	for project, want := range map[string]int64{"": 1000, "100": 100, "90%": 1000} {
		got, _, err := settings.Limits("", protocol.Limits{}, protocol.Limits{MaxGrowth: project})
		if err != nil || MaxGrowth(got, 4000) != want {
			t.Errorf("%q: got %d, %v", project, MaxGrowth(got, 4000), err)
		}
	}
}

func TestOnlyTheDaemonsConfigOrAFlagRemovesADeadline(t *testing.T) {
	const none, minute = protocol.NoDeadline, time.Minute
	for _, c := range []struct {
		own, project, flag, want time.Duration
		held                     bool
	}{
		{flag: none, want: 0},
		{own: none, want: 0},
		{own: none, project: none, want: 0},
		{own: none, flag: 9000 * minute, want: 9000 * minute},
		{own: none, project: minute, want: minute},
		{project: minute, flag: none, want: 0},
		{project: none, want: config.DefaultGitDeadline},
		{own: minute, project: none, want: minute},
		{own: minute, flag: none, want: minute, held: true},
	} {
		settings := &Settings{Config: config.Default()}
		settings.Git.Deadline = config.Duration(c.own)
		got, notices, err := settings.Limits("", protocol.Limits{Deadline: c.flag}, protocol.Limits{Deadline: c.project})
		if err != nil || got.Deadline != c.want || c.held != (len(notices) > 0) {
			t.Errorf("%+v: got %v, %q, %v", c, got.Deadline, notices, err)
		}
	}
}
