package classifier

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestThePrefixHasOneForm(t *testing.T) {
	c := defaults()
	c.req = Request{
		Command: "cd /blobless; CI=1 npm test | tsc -p 'a b'; git blame a.txt", Dir: "/full/web", Bin: "/it's/tollrun",
		ProjectRoot: "/my app", Rewrite: true, Flags: []string{"--owner", "c1"}, QueueFlags: []string{"--wait", "9m"},
	}
	const queue = `'/it'\''s/tollrun' admission run --resource build --project-root '/my app' --label `
	want := `cd /blobless; CI=1 ` + queue + `'agent: npm test' --owner c1 --wait 9m --group 1 -- npm test | ` +
		queue + `'agent: tsc -p '\''a b'\''' --owner c1 --wait 9m --group 1 -- tsc -p 'a b'; ` +
		`'/it'\''s/tollrun' own --label 'agent: git blame a.txt' --owner c1 -- git blame a.txt`
	d := Classify(c.policy, disk{}, c.req)
	if d.Command != want || d.Rule != "node/test" || !strings.Contains(d.Message, "queued `npm test`") {
		t.Errorf("got %+v\nwant %s", d, want)
	}
	if original, ok := Strip(d.Command, c.req.Bin); !ok || original != c.req.Command {
		t.Errorf("stripped to %q", original)
	}
}

func TestALabelIsOneLineOfSeventyCharacters(t *testing.T) {
	for command, want := range map[string]string{
		"tsc \\\n\t--noEmit":                 "tsc --noEmit",
		"bash -c 'tsc\n\x1b[2J'":             "bash -c 'tsc [2J'",
		"tsc -p " + strings.Repeat("é", 100): "tsc -p " + strings.Repeat("é", 63),
	} {
		segments, _ := Commands(classify(command).Command)
		if got := segments[0].Argv[8]; got != labelPrefix+want {
			t.Errorf("%q: got the label %q, want %q", command, got, want)
		}
	}
}

func TestKeepLeavesASegmentAsWritten(t *testing.T) {
	c := defaults()
	c.req.Command = `tsc | A="1 2" timeout 9 sh -c "npm test; ls $X"`
	c.req.Keep = func(s Segment) bool { return s.Argv[0] == "timeout" }
	d := Classify(c.policy, disk{}, c.req)
	if marked(d) != "QUEUE "+c.req.Command {
		t.Errorf("got %s", d.Command)
	}
}

func TestADenialIdentifiesTheProcess(t *testing.T) {
	for command, want := range map[string]Denied{
		"cd src && /bin/git commit-tree 'a b'":                {[]string{"git", "commit-tree", "a b"}, "/full/src", "/full/.git", true},
		"git-commit-tree $t":                                  {[]string{"git", "commit-tree", "$t"}, "/full", "/full/.git", false},
		"cd $d; git commit-tree x":                            {[]string{"git", "commit-tree", "x"}, "", "", true},
		"git -C /treeless log --raw":                          {[]string{"git", "-C", "/treeless", "log", "--raw"}, "/full", "/treeless/.git", true},
		"cd /blobless; git rev-list --all | xargs git grep x": {[]string{"git", "grep", "x"}, "/blobless", "/blobless/.git", false},
	} {
		if diff := cmp.Diff(&want, classify(command).Denied); diff != "" {
			t.Errorf("%s: %s", command, diff)
		}
	}
}

func TestADenialSaysWhatToDoInstead(t *testing.T) {
	for command, wants := range map[string][]string{
		"git commit-tree x": {"nothing in this call ran", "wait for the peer's commit", "\n  /opt/tollrun admission status"},
		"cd /blobless && git log -1 -S'a b'": {
			"/blobless is a partial clone", "\n  git -C /blobless grep -n -F -e 'a b'\n", "| git -C /blobless log --stdin --no-walk -S 'a b'\n",
			"\n  git -C /blobless fetch --refetch --no-filter origin\n", "\n  GIT_NO_LAZY_FETCH=1 git -C /blobless log -1 '-Sa b'",
		},
		"cd /blobless; git rev-list --all | xargs git grep x": {"directly in front of that git", "Do not export"},
	} {
		for _, want := range wants {
			if got := classify(command).Message; !strings.Contains(got, want) {
				t.Errorf("%s: no %q in\n%s", command, want, got)
			}
		}
	}
}

func TestOverridesAreReported(t *testing.T) {
	d := classify("HARNERY_ALLOW_COMMIT_TREE=1 git commit-tree x; TOLLRUN_ADMISSION_SKIP=1 tsc; GIT_NO_LAZY_FETCH=1 git -C /blobless log -p")
	want := []Override{
		{RuleCommitTree, "HARNERY_ALLOW_COMMIT_TREE", []string{"git", "commit-tree", "x"}},
		{RuleHistorySearch, "GIT_NO_LAZY_FETCH", []string{"git", "-C", "/blobless", "log", "-p"}},
		{"node/tsc", "TOLLRUN_ADMISSION_SKIP", []string{"tsc"}},
	}
	if diff := cmp.Diff(want, d.Overrides); diff != "" {
		t.Error(diff)
	}
}

func TestWhatCannotBeJudgedPassesWithADiagnostic(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("( ", depth) + "tsc" + strings.Repeat(" )", depth) }
	var doubling, calling strings.Builder
	for i := range 60 {
		doubling.WriteString("a=x$a$a; ")
		fmt.Fprintf(&calling, "f%d() { f%d; f%[2]d; }; ", i%40, i%40+1)
	}
	for command, want := range map[string]string{
		"npm test 'unclosed":                         "does not parse",
		"bash -c 'if true; then npm test'":           "hands to a shell does not parse",
		"tsc #" + strings.Repeat("x", 1<<20):         "longer than 1 MiB",
		nested(MaxNesting + 1):                       "nested more than 100 deep",
		nested(200_000):                              "nesting is deeper",
		strings.Repeat("nice ", 200) + "tsc":         "nested more than 100 deep",
		doubling.String() + "tsc":                    "expand to more text",
		calling.String() + "f0; tsc":                 "expand to more text",
		"tsc; " + strings.Repeat("eval ", 5000) + "": "expand to more text",
	} {
		if d := classify(command); d.Action != Pass || d.Command != command || !strings.Contains(d.Diagnostic, want) {
			t.Errorf("%.40q: got %s with %q, want a pass with %q", command, d.Action, d.Diagnostic, want)
		}
	}
	for _, command := range []string{nested(MaxNesting - 2), strings.Repeat("true && ", 2000) + "tsc", "f() { f; tsc; }; f"} {
		if d := classify(command); d.Action != Rewrite {
			t.Errorf("%.40q is within the limits, but got %s: %s", command, d.Action, d.Diagnostic)
		}
	}
}

type unreadable struct{ disk }

func (unreadable) Find(Location) (Repository, error) {
	return Repository{}, errors.New("config: line 3")
}

func TestAnUnreadableRepositoryFailsOpen(t *testing.T) {
	c := defaults()
	c.req.Command = "git log -S x && tsc"
	if d := Classify(c.policy, unreadable{}, c.req); marked(d) != "git log -S x && QUEUE tsc" || d.Diagnostic != "config: line 3" {
		t.Errorf("got %+v", d)
	}
}

func TestZshTextIsReadWhereZshIsTheShell(t *testing.T) {
	c := defaults()
	c.req.Command = "echo ${(U)name}; for p (a b) echo $p; tsc"
	c.setUp(t, "env SHELL=/bin/zsh")
	if d := Classify(c.policy, disk{}, c.req); !strings.HasSuffix(marked(d), "; QUEUE tsc") {
		t.Errorf("got %+v", d)
	}
}

func TestClassifyGitJudgesAProcess(t *testing.T) {
	const lazyFetch = "/usr/lib/git-core/git -c fetch.negotiationAlgorithm=noop fetch origin --no-tags --no-write-fetch-head " +
		"--recurse-submodules=no --filter=blob:none --stdin"
	const gitDir = "/blobless/.git"
	for argv, want := range map[string]GitVerdict{
		"git log -S x":                                {Class: GitDenied, Rule: RuleHistorySearch, GitDir: gitDir, Partial: true},
		"g log -p":                                    {Class: GitDenied, Rule: RuleHistorySearch, GitDir: gitDir, Partial: true},
		"timeout 9 git log -p":                        {Class: GitDenied, Rule: RuleHistorySearch, GitDir: gitDir, Partial: true},
		"git -C ../full log -p":                       {Class: GitUntouched, GitDir: "/full/.git"},
		"git -C /exempt log -p":                       {Class: GitUntouched, GitDir: "/exempt/.git"},
		"git -C /tmp log -p":                          {Class: GitUntouched},
		"git blame a.txt":                             {Class: GitOwned, Rule: ruleFileHistory, GitDir: gitDir, Partial: true},
		"git checkout v1":                             {Class: GitUntouched, GitDir: gitDir, Partial: true},
		"git fetch origin":                            {Class: GitUntouched, GitDir: gitDir, Partial: true},
		"git commit-tree x":                           {Class: GitDenied, Rule: RuleCommitTree, GitDir: gitDir, Partial: true},
		lazyFetch:                                     {Class: GitUntouched, GitDir: gitDir, Partial: true, LazyFetch: true},
		"git gc --auto --quiet":                       {Class: GitOwned, Rule: ruleMaintenance, GitDir: gitDir, Partial: true, Maintenance: true},
		"git maintenance run --auto --detach":         {Class: GitOwned, Rule: ruleMaintenance, GitDir: gitDir, Partial: true, Maintenance: true},
		"git grep x" + strings.Repeat(" 0123abc", 51): {Class: GitDenied, Rule: RuleHistorySearch, GitDir: gitDir, Partial: true},
		// The scan that these start is judged when it runs. Stopping them would leave the worktree half done.
		"git rebase -x git-fast-export main": {Class: GitUntouched, GitDir: gitDir, Partial: true},
		"git bisect run git log -p":          {Class: GitUntouched, GitDir: gitDir, Partial: true},
		"":                                   {Class: GitUntouched},
	} {
		if got := ClassifyGit(Policy{Protect: true}, disk{}, strings.Fields(argv), "/blobless"); got != want {
			t.Errorf("%s: got %+v, want %+v", argv, got, want)
		}
	}
}

func TestStripRemovesOnlyItsOwnPrefixes(t *testing.T) {
	const prefix = testBin + " own --label 'agent: x' -- "
	for _, text := range []string{
		"echo " + prefix + "tsc", "echo \"" + prefix + "tsc\"", "/tmp" + prefix + "tsc", prefix,
		testBin + " own --label 'agent: x' --memory 9G -- tsc", testBin + ` own --label "agent: $(ls)" -- tsc`,
	} {
		if got, ok := Strip(text, testBin); ok || got != text {
			t.Errorf("%s: stripped to %s", text, got)
		}
	}
}

func TestCommandsTellsPlainText(t *testing.T) {
	for text, want := range map[string]bool{
		"a 'b c' && d | e; f 2>&1 >/dev/null": true,
		"a > file":                            false, "a $b": false, "a *": false, "a $(b)": false, "A=1 a": false, "a &": false,
		"(a)": false, "a <<E\nE": false, "a '": false, "a ~": false,
	} {
		if _, plain := Commands(text); plain != want {
			t.Errorf("%q: plain is %t", text, plain)
		}
	}
}
