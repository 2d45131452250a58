package classifier

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// A testCase is one line of a file in testdata/cases, with the lines that start
// with "> " after it. The line shows the result: QUEUE and OWN stand where a
// prefix goes, QUEUE1 is one in group 1, and DENY marks a denied text. A block
// of lines that start with ": " sets up the cases that follow it.
type testCase struct {
	place, want string
	policy      Policy
	req         Request
}

const testBin = "/opt/tollrun"

var (
	// Inside eval a prefix is quoted once more.
	unquoteLabels = strings.NewReplacer(`'\''`, `'`, `\'`, `'`)

	markers  = regexp.MustCompile(`^DENY |\b(QUEUE\d?|OWN) `)
	prefixes = regexp.MustCompile(`(?s)` + testBin + ` (admission run --resource build --project-root \S+|own) --label '(?:[^']|'\\'')*'(?: --group (\d))? -- `)
)

func defaults() testCase {
	return testCase{policy: Policy{Resource: "build", Protect: true}, req: Request{Dir: "/full", Bin: testBin, Rewrite: true}}
}

func (c *testCase) setUp(t testing.TB, setting string) {
	switch name, value, _ := strings.Cut(setting, " "); name {
	case "toolchains":
		c.policy.Toolchains = strings.Fields(value)
	case "heavy":
		c.policy.Heavy = append(c.policy.Heavy, value)
	case "light":
		c.policy.Light = append(c.policy.Light, value)
	case "deny":
		c.policy.Deny = append(c.policy.Deny, DenyRule{Pattern: value})
	case "no-resource":
		c.policy.Resource = ""
	case "unconfigured":
		c.policy = Policy{}
	case "deny-only":
		c.req.Rewrite = false
	case "dir":
		c.req.Dir = value
	case "env":
		variable, value, _ := strings.Cut(value, "=")
		c.req.Getenv = func(name string) string { return map[string]string{variable: value}[name] }
	default:
		t.Fatalf("unknown setting %q", setting)
	}
}

func readLines(t testing.TB, file string) []string {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(string(text), "\n")
}

func loadCases(t testing.TB) (cases []testCase) {
	files, _ := filepath.Glob("testdata/cases/*.txt")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		current, lines := defaults(), readLines(t, file)
		for i, line := range lines {
			switch {
			case line == "" || line[0] == '#':
			case strings.HasPrefix(line, ": "):
				if !strings.HasPrefix(lines[i-1], ": ") {
					current = defaults()
				}
				current.setUp(t, line[2:])
			case strings.HasPrefix(line, "> "):
				cases[len(cases)-1].want += "\n" + line[2:]
			default:
				current.place, current.want = file+":"+strconv.Itoa(i+1), line
				cases = append(cases, current)
			}
		}
	}
	for i := range cases {
		cases[i].req.Command = markers.ReplaceAllString(cases[i].want, "")
	}
	return cases
}

// marked spells a decision as the case files do.
func marked(d Decision) string {
	if d.Action == Deny {
		return "DENY " + d.Command
	}
	text := d.Command
	if strings.HasPrefix(text, "eval ") {
		text = unquoteLabels.Replace(text)
	}
	return prefixes.ReplaceAllStringFunc(text, func(prefix string) string {
		parts := prefixes.FindStringSubmatch(prefix)
		if parts[1] == "own" {
			return "OWN "
		}
		return "QUEUE" + parts[2] + " "
	})
}

// disk has four clones with the same files.
type disk struct{}

func (disk) Find(at Location) (Repository, error) {
	top, _, _ := strings.Cut(strings.TrimPrefix(path.Clean(at.Dir), "/"), "/")
	if at.GitDir != "" {
		top = path.Base(path.Dir(at.GitDir))
	}
	filter, ok := map[string]Filter{"full": Full, "blobless": Blobless, "treeless": Treeless, "exempt": Blobless}[top]
	if !ok {
		return Repository{}, nil
	}
	return Repository{GitDir: "/" + top + "/.git", WorkTree: "/" + top, Filter: filter, Remote: "origin", Exempt: top == "exempt"}, nil
}

func (disk) Stat(name string) PathKind {
	switch base := path.Base(path.Clean(name)); {
	case names("/ tmp full blobless treeless exempt src web tests").has(base):
		return Directory
	case names("a.txt f00.txt f01.txt").has(base):
		return File
	}
	return Missing
}

func classify(command string) Decision {
	c := defaults()
	c.req.Command = command
	return Classify(c.policy, disk{}, c.req)
}

func TestCases(t *testing.T) {
	for _, c := range loadCases(t) {
		d := Classify(c.policy, disk{}, c.req)
		if got := marked(d); got != c.want || d.Diagnostic != "" {
			t.Errorf("%s\n got %s\nwant %s\n%s", c.place, got, c.want, d.Diagnostic)
		}
	}
}

// A shapeRow is one line of testdata/shapes.txt.
type shapeRow struct{ blobless, treeless, command string }

func loadShapes(t testing.TB) (rows []shapeRow) {
	for _, line := range readLines(t, "testdata/shapes.txt") {
		if line != "" && line[0] != '#' {
			fields := strings.Fields(line)
			rows = append(rows, shapeRow{fields[0], fields[1], line[len("pass pass * "):]})
		}
	}
	return rows
}

func TestGitShapes(t *testing.T) {
	actions := map[string]Action{"pass": Pass, "own": Rewrite, "deny": Deny}
	// What real git does with these depends on its version, or on the number of refs.
	recent := []shapeRow{
		{"own", "deny", "git backfill"}, {"pass", "deny", "git repo structure"}, {"pass", "deny", "git whatchanged"},
		{"pass", "pass", "git rev-list --all | xargs git show -s"}, {"pass", "pass", "git log -p --no-patch"},
		{"pass", "deny", "git last-modified -r"}, {"pass", "own", "git last-modified -r -- src"}, {"pass", "own", "git last-modified"},
		{"pass", "deny", "git history reword HEAD~99"}, {"pass", "own", "git history reword v1"}, {"pass", "pass", "git history reword HEAD~2"},
		{"deny", "deny", "git show --all"}, {"pass", "pass", "git show --all -s"},
	}
	for _, row := range append(loadShapes(t), recent...) {
		for dir, want := range map[string]string{"/full": "pass", "/exempt": "pass", "/blobless": row.blobless, "/treeless": row.treeless} {
			if d := classify("cd " + dir + "; " + row.command); d.Action != actions[want] || d.Diagnostic != "" {
				t.Errorf("in %s: %s: got %s (%s), want %s %s", dir, row.command, d.Action, d.Rule, want, d.Diagnostic)
			}
		}
	}
}
