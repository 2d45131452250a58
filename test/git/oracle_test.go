//go:build unix

package git

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/repo"
	"github.com/tollrun/tollrun/internal/testutil"
	"github.com/tollrun/tollrun/internal/testutil/gitfixture"
)

var allShapes = flag.Bool("all-shapes", false, "run every row of shapes.txt in real git, not only those with a star")

const (
	oracleCommits = 60
	// manyFetches is more than any one revision of the fixture needs.
	manyFetches = 16
)

var filters = []gitfixture.Filter{gitfixture.Blobless, gitfixture.Treeless}

// templates clones the upstream once for each filter. Copying is cheaper than cloning.
func templates(t *testing.T, commits int) map[gitfixture.Filter]gitfixture.Clone {
	dir := t.TempDir()
	upstream, err := gitfixture.NewUpstream(filepath.Join(dir, "upstream"), commits)
	testutil.Must(t, err)
	clones := map[gitfixture.Filter]gitfixture.Clone{}
	for i, filter := range filters {
		clones[filter], err = upstream.Clone(filepath.Join(dir, fmt.Sprint(i)), filter)
		testutil.Must(t, err)
	}
	return clones
}

// A trial is a fresh copy of a clone whose remote stops answering after manyFetches.
type trial struct {
	gitfixture.Clone
	t *testing.T
}

func newTrial(t *testing.T, template gitfixture.Clone) trial {
	clone := gitfixture.Clone{Dir: filepath.Join(t.TempDir(), "my clone")}
	testutil.Must(t, os.CopyFS(clone.Dir, os.DirFS(template.Dir)))
	testutil.Must(t, clone.CountFetches(manyFetches))
	return trial{clone, t}
}

func (c trial) classify(command string) classifier.Decision {
	req := classifier.Request{Command: command, Dir: c.Dir, Bin: "/bin/tollrun", Rewrite: true}
	return classifier.Classify(classifier.Policy{Protect: true}, repo.New(repo.Options{}), req)
}

func (c trial) run(command string) (output string, fetches int, err error) {
	before, _ := c.Fetches()
	cmd := exec.Command("bash", "-c", command)
	cmd.Dir, cmd.Env = c.Dir, append(gitfixture.Env(), "PATH="+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	after, _ := c.Fetches()
	return string(out), after - before, err
}

// missing counts the objects that are still on the server.
func (c trial) missing() int {
	list, err := c.Git("rev-list", "--objects", "--all", "--missing=print")
	testutil.Must(c.t, err)
	return strings.Count(list, "\n?")
}

func TestDeniedShapesFetchTheHistoryAndPassedOnesDoNot(t *testing.T) {
	t.Parallel()
	table, err := os.ReadFile("../../classifier/testdata/shapes.txt")
	testutil.Must(t, err)
	clones := templates(t, oracleCommits)
	actions := map[string]classifier.Action{"pass": classifier.Pass, "own": classifier.Rewrite, "deny": classifier.Deny}
	for row := range strings.Lines(string(table)) {
		fields := strings.Fields(row)
		if len(fields) == 0 || row[0] == '#' || fields[2] != "*" && !*allShapes {
			continue
		}
		command := strings.TrimSpace(row[len("pass pass * "):])
		for i, filter := range filters {
			// Where both deny, the treeless clone only fetches more.
			if i > 0 && fields[0] == "deny" && !*allShapes {
				continue
			}
			t.Run(string(filter)+" "+command, func(t *testing.T) {
				t.Parallel()
				c, want := newTrial(t, clones[filter]), actions[fields[i]]
				if d := c.classify(command); d.Action != want {
					t.Fatalf("got %s, want %s", d.Action, want)
				}
				output, fetches, err := c.run(command)
				// Newer gits fetch all that a grep needs at once.
				scanned := fetches > manyFetches || fetches > 0 && want == classifier.Deny && c.missing() == 0
				switch {
				case want == classifier.Deny && !scanned, want == classifier.Pass && scanned:
					t.Errorf("the action is %s, and git made %d fetches: %.300s", want, fetches, output)
				case err != nil && !scanned:
					t.Errorf("the row is not a command that works: %v: %.300s", err, output)
				}
			})
		}
	}
}

func TestADenialsSuggestionsAreAllowedAndWork(t *testing.T) {
	t.Parallel()
	clones := templates(t, gitfixture.MinCommits)
	for command, answer := range map[string]string{
		"git log -1 --format=%s -S" + gitfixture.Needle: "change 12",
		"cd src && git log -p -- .":                     gitfixture.Needle,
		"git -C src log --format=%s -G 'NE+DLE|absent'": "change 12",
		"git rev-list --objects --all":                  gitfixture.NeedleFile,
	} {
		for _, filter := range filters {
			t.Run(string(filter)+" "+command, func(t *testing.T) {
				t.Parallel()
				c := newTrial(t, clones[filter])
				testutil.Must(t, c.CountFetches(0))
				var output string
				var fetches, suggestions int
				for line := range strings.Lines(c.classify(command).Message) {
					if !strings.HasPrefix(line, "  ") {
						continue
					}
					var err error
					if output, fetches, err = c.run(line); err != nil || c.classify(line).Action == classifier.Deny {
						t.Fatalf("%s is denied or fails: %v: %s", line, err, output)
					}
					suggestions++
				}
				if suggestions < 4 || fetches != 0 || !strings.Contains(output, answer) {
					t.Errorf("the last of %d suggestions made %d fetches and printed %.300s", suggestions, fetches, output)
				}
			})
		}
	}
}
