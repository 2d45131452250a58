package classifier

import (
	"fmt"
	"hash/fnv"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The digest covers the cases too, so that it moves when only the reading of a table does.
func TestTheRulesDigestIsCurrent(t *testing.T) {
	hash := fnv.New32a()
	fmt.Fprint(hash, checks, heavyTaskParts, lightTaskParts, servers, packageScripts, packageManagers, launchers, gitLaunchers, shapes, discards)
	files, _ := filepath.Glob("testdata/cases/*.txt")
	for _, file := range append(files, "testdata/shapes.txt", "testdata/wait.txt") {
		fmt.Fprint(hash, readLines(t, file))
	}
	if want := fmt.Sprintf("%08x", hash.Sum32()); rulesDigest != want {
		t.Errorf("the rules have changed: set rulesDigest to %q", want)
	}
}

func TestIdentityFollowsTheEffectivePolicy(t *testing.T) {
	base := Policy{Resource: "build", Heavy: []string{"a", "b"}}
	same := Policy{Resource: "build", Toolchains: []string{"node"}, Heavy: []string{"b", "a", "a"}}
	if base.Identity() != same.Identity() {
		t.Errorf("%s differs from %s", base.Identity(), same.Identity())
	}
	for _, change := range []func(*Policy){
		func(p *Policy) { p.Resource = "ci" }, func(p *Policy) { p.Toolchains = []string{} },
		func(p *Policy) { p.Heavy, p.Light = nil, p.Heavy }, func(p *Policy) { p.Protect = true },
		func(p *Policy) { p.Deny = []DenyRule{{Pattern: "a"}} },
	} {
		other := base
		change(&other)
		if other.Identity() == base.Identity() {
			t.Errorf("%+v has the identity of %+v", other, base)
		}
	}
}

func TestValidateNamesTheCause(t *testing.T) {
	for pattern, want := range map[string]string{
		" ": "program's name", "* test": "program's name", "a && b": "shell syntax", "CI=1 just": "assignment", "cd web": "builtin",
	} {
		if err := (Policy{Light: []string{pattern}}).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", pattern, err, want)
		}
	}
	if err := (Policy{Toolchains: []string{"golang"}}).Validate(); err == nil || !strings.Contains(err.Error(), `"golang"`) {
		t.Errorf("got %v", err)
	}
	if err := (Policy{Toolchains: Toolchains(), Heavy: []string{"just ci*"}}).Validate(); err != nil {
		t.Error(err)
	}
}

func TestEveryRuleHasACase(t *testing.T) {
	seen := map[string]bool{}
	for _, c := range loadCases(t) {
		seen[Classify(c.policy, disk{}, c.req).Rule] = true
	}
	for _, k := range slices.Concat(checks, packageScripts) {
		if toolchain, _, _ := strings.Cut(k.rule, "/"); k.rewrite != never && (!seen[k.rule] || !slices.Contains(Toolchains(), toolchain)) {
			t.Errorf("the rule %s has no case, or no toolchain", k.rule)
		}
	}
}
