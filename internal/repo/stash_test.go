//go:build unix

package repo_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/repo"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

func TestEachStashEntryIsTracedToItsWorktree(t *testing.T) {
	// Each git runs ten seconds after the last, unless the script stops the clock.
	const prelude = `set -e; now=1700000000 step=10
		git() { now=$((now+step)); GIT_COMMITTER_DATE="$now +0000" command git -c user.name=a -c user.email=a@b "$@"; }
		stash() {
			cd $1; echo $1 >> file; shift; git stash -q "$@"
			touch -cd 2023-11-14T22:$((now % 3600 / 60)):$((now % 60 / 10))0Z "$(command git rev-parse --git-dir)/ORIG_HEAD"; cd ..
		}
		git init -qb main one; echo > one/file; git -C one add .; git -C one commit -qm first; git -C one worktree add -qb two ../two
	`
	for script, want := range map[string]string{
		"stash one; stash two -m 'a: b'":                                             "two own",
		"step=0; stash one; stash two":                                               "two own",
		"stash two; git -C two switch -qc later":                                     "two",
		"stash one; git -C one switch -qc later; git -C two switch -q main":          "own",
		"stash two; git -C two switch -qc later; git -C one switch -q two":           "two",
		"git -C one switch -qd; git -C two switch -qd; stash two; stash one":         "own two",
		"step=0; git -C one switch -qd; git -C two switch -qd; stash two; stash one": "unknown unknown",
		"stash two; git -C one worktree remove ../two":                               "unknown",
	} {
		root := t.TempDir()
		cmd := exec.Command("bash", "-c", prelude+script)
		cmd.Dir, cmd.Env = root, append(gitfixture.Env(), "PATH="+os.Getenv("PATH"))
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", script, err, output)
		}
		var got []string
		for _, entry := range repo.New(repo.Options{}).Stash(classifier.Location{Dir: filepath.Join(root, "one")}) {
			switch {
			case entry.Own:
				got = append(got, "own")
			case entry.Peer != "":
				got = append(got, filepath.Base(entry.Peer))
			default:
				got = append(got, "unknown")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", script, got, want)
		}
	}
}
