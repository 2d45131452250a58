//go:build unix

package wrapper

import (
	"slices"
	"strings"
	"testing"
)

func TestFewerCoresMakeNothingParallel(t *testing.T) {
	env := workers{count: 4}.addTo(nil)
	text := strings.Join(env, " ")
	if !slices.Contains(env, "GOMAXPROCS=4") || strings.Contains(text, "MAKE") || strings.Contains(text, "VITEST") {
		t.Error(env)
	}
}

func TestTheUsersOwnVariablesStay(t *testing.T) {
	users := []string{"GOMAXPROCS=", "MAKEFLAGS=-s", "VITEST_MAX_FORKS=1"}
	added := workers{count: 4, chosen: true}.addTo(slices.Clone(users))[len(users):]
	text := strings.Join(added, " ")
	if !slices.Contains(added, "CMAKE_BUILD_PARALLEL_LEVEL=4") || strings.Contains(text, "GOMAXPROCS") || strings.Contains(text, "MAKEFLAGS") || strings.Contains(text, "VITEST") {
		t.Error(added)
	}
}
