package classifier

import (
	"strings"
	"testing"
)

type partialEverywhere struct{}

func (partialEverywhere) Find(Location) (Repository, error) {
	return Repository{GitDir: "/r/.git", WorkTree: "/r", Filter: Blobless}, nil
}
func (partialEverywhere) Stat(string) PathKind { return Missing }

func TestGitCommands(t *testing.T) {
	const text = `git commit-tree a; bash -c 'timeout 5 git log -p | head'; GIT_NO_LAZY_FETCH=1 git log -S x
		while read -r r; do git log -G y; done`
	commands, whole := GitCommands(Policy{Protect: true}, partialEverywhere{}, Request{Command: text, Dir: "/r"})
	want := []struct {
		argv, override  string
		denied, repeats bool
	}{
		{"git commit-tree a", "", true, false},
		{"git log -p", "", false, false},
		{"git log -S x", "GIT_NO_LAZY_FETCH", false, false},
		{"git log -G y", "", true, true},
	}
	if !whole || len(commands) != len(want) {
		t.Fatalf("whole: %t, %+v", whole, commands)
	}
	for i, got := range commands {
		if w := want[i]; strings.Join(got.Argv, " ") != w.argv || got.Override != w.override || (got.Class == GitDenied) != w.denied || got.Repeats != w.repeats {
			t.Errorf("got %+v, want %+v", got, w)
		}
	}
	if _, whole := GitCommands(Policy{}, partialEverywhere{}, Request{Command: "git log ("}); whole {
		t.Error("a text that does not parse was read whole")
	}
}
