package classifier

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func everyToolchain() Policy {
	return Policy{Resource: "build", Toolchains: Toolchains(), Protect: true}
}

func workOf(policy Policy, command string) Work {
	getenv := func(name string) string {
		return map[string]string{"KEY": "a-long-secret", "TOLLRUN_ADMISSION_HELD": "1"}[name]
	}
	return Classify(policy, disk{}, Request{Command: command, Dir: "/full", Getenv: getenv}).Work
}

func TestWhatWaits(t *testing.T) {
	rule, seen := "", map[string]bool{}
	for _, line := range readLines(t, "testdata/wait.txt") {
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[':
			rule = strings.Trim(line, "[]")
			seen[rule] = true
		default:
			w := workOf(everyToolchain(), line)
			got := w.Rule
			if w.Narrow {
				got += "narrow"
			}
			if got != rule || w.Heavy != (w.Rule != "") || w.Heavy != (w.Reason == "") {
				t.Errorf("%s: got %+v, want the rule %q", line, w, rule)
			}
		}
	}
	for _, k := range checks {
		if toolchain, _, _ := strings.Cut(k.rule, "/"); k.rewrite == never && !seen[k.rule] || !everyToolchain().enables(toolchain) {
			t.Errorf("the rule %s has no case, or no toolchain", k.rule)
		}
	}
}

func TestTheWaitDeniesAndQueuesAllThatTheRewriteDoes(t *testing.T) {
	for _, c := range loadCases(t) {
		c.req.Rewrite = false
		d := Classify(c.policy, disk{}, c.req)
		if d.Command != c.req.Command || (d.Action == Deny) != strings.HasPrefix(c.want, "DENY") {
			t.Errorf("%s: got %s for %s", c.place, d.Action, d.Command)
		}
		// The rewrite also goes into functions that nothing calls.
		if strings.Contains(c.want, "QUEUE") && !d.Work.Heavy && !d.Work.Narrow && d.Work.Reason != reasonNoProgram {
			t.Errorf("%s: %s passes: %s", c.place, c.req.Command, d.Work.Reason)
		}
	}
}

func TestWorkSaysWhyACommandPasses(t *testing.T) {
	policy := Policy{Resource: "build", Light: []string{"npm run test:quick"}}
	for command, want := range map[string]struct {
		reason          string
		exempt, endless bool
	}{
		"./big.sh":                     {reason: reasonUnknown},
		"cd src":                       {reason: reasonNoProgram},
		"tsc 'open":                    {reason: reasonUnread},
		"tsc --version":                {reason: reasonInstant},
		"npm test a.test.ts":           {reason: reasonNarrow},
		"cargo build":                  {reason: "its rule rust/build is off: see admission.guard.toolchains"},
		"npm run test:quick | tail":    {reason: reasonPattern, exempt: true},
		"npm run test:quick; ./big.sh": {reason: reasonPattern},
		"TOLLRUN_ADMISSION_SKIP=1 ./big.sh | tail": {reason: "TOLLRUN_ADMISSION_SKIP is set", exempt: true},
		"env TOLLRUN_ADMISSION_SKIP=1 npm test":    {reason: "TOLLRUN_ADMISSION_SKIP is set", exempt: true},
		"tollrun own -- tsc":                       {reason: reasonWrapped, exempt: true},
		"npm run dev":                              {reason: reasonEndless, endless: true},
		"uvicorn app:app":                          {reason: reasonEndless, endless: true},
	} {
		if w := workOf(policy, command); w.Heavy || w.Reason != want.reason || w.Exempt != want.exempt || w.Endless != want.endless {
			t.Errorf("%s: got %+v, want %+v", command, w, want)
		}
	}
	if w := workOf(Policy{}, "npm test"); w.Heavy || w.Reason != reasonNoResource || w.Form.Exact != "npm test" {
		t.Errorf("with no resource: got %+v", w)
	}
	if w := workOf(Policy{Resource: "build", Toolchains: []string{}}, "just test"); w.Heavy {
		t.Errorf("with no toolchain: got %+v", w)
	}
}

func TestWorkNamesOnlyTheCommandConcerned(t *testing.T) {
	for command, want := range map[string]string{
		"cat >.env <<E\nA=secret\nE\nA=secret timeout 9 npm test | tail": "timeout 9 npm test",
		"bash -c 'cat >.env <<E\nA=secret\nE\nnpm test'":                 "npm test",
		"./prepare && tsc":                          "tsc",
		"ls; ./big.sh a":                            "./big.sh a",
		`npm test -- --key="$KEY"`:                  `npm test -- --key="$KEY"`,
		`sh -c "npm test -- --key=$KEY"`:            "npm test -- --key=$KEY",
		"git commit -m \"$(cat <<E\nsecret\nE\n)\"": "git commit -m …",
	} {
		if got := strings.Join(workOf(everyToolchain(), command).Argv, " "); got != want {
			t.Errorf("%q: got %q, want %q", command, got, want)
		}
	}
}

func TestWorkTellsWhatOutlivesTheShell(t *testing.T) {
	for command, want := range map[string]struct{ detaches, background bool }{
		"npm test":                            {},
		"npm test >log &":                     {background: true},
		"(cd web && npm test) & sleep 1":      {background: true},
		"npm test & tsc & wait":               {},
		"npm run dev & npm test":              {},
		"nohup npm run dev &":                 {true, true},
		"./server & disown":                   {true, true},
		"bash -c 'setsid ./server'":           {detaches: true},
		"./server --detach":                   {detaches: true},
		"timeout 9 git checkout --detach dev": {},
		"echo nohup":                          {},
	} {
		if w := workOf(everyToolchain(), command); w.Detaches != want.detaches || w.Background != want.background {
			t.Errorf("%s: got %+v", command, w)
		}
	}
}

func TestWorkNamesGitWorkInAPartialClone(t *testing.T) {
	if w := workOf(everyToolchain(), "rtk git -C /blobless blame a.txt | head"); w.GitRule != ruleFileHistory || w.GitDir != "/blobless/.git" || w.Heavy {
		t.Errorf("got %+v", w)
	}
	if w := workOf(everyToolchain(), "git blame a.txt"); w.GitRule != "" {
		t.Errorf("in a full clone: got %+v", w)
	}
}

func TestCommandsThatDoTheSameHaveOneForm(t *testing.T) {
	for want, commands := range map[Form][]string{
		{"npm test", "npm test"}: {
			"npm test", "npm test 2>&1 | tail -n 20", "timeout 120 npm test", "CI=1 npm run -s test", "npm t", "cd /full && bash -c 'npm test'",
			"git status; rtk npm test --silent; echo $?",
		},
		{"npm test foo", "npm test"}:                    {"npm test -- foo"},
		{"cd web; npm test", "cd web; npm test"}:        {"cd web && npm test", "npm --prefix web test", "(cd /full/web; npm test)"},
		{"pnpm build --filterui", "pnpm build"}:         {"pnpm --filter ui build", "pnpm --filter=ui run build"},
		{"tsc --noEmit", "tsc"}:                         {"npx tsc --noEmit", "./node_modules/.bin/tsc --noEmit", "pnpm exec tsc --noEmit"},
		{"pytest -k a tests", "pytest"}:                 {"uv run python -m pytest -q -k a /full/tests", ".venv/bin/pytest -k a tests"},
		{"make -j4 test", "make test"}:                  {"make -j4 test"},
		{"scripts/a.sh all 1", "scripts/a.sh all"}:      {"./scripts/a.sh all 1", "bash scripts/a.sh all 1", "/full/scripts/a.sh all 1"},
		{"big.py", "big.py"}:                            {"python3 big.py | tee log", "./big.py"},
		{"tsc && npm test", "tsc && npm test"}:          {"tsc && npm test", "for i in 1 2; do tsc; npm test; done"},
		{"grep -r x src && head", "grep && head"}:       {"grep -r x src | head"},
		{"git commit -m fix", "git commit"}:             {"git add . && git commit -m fix"},
		{"python3 - <" + digest("work()\n"), "python3"}: {"python3 - <<E\nwork()\nE"},
	} {
		for _, command := range commands {
			if got := workOf(everyToolchain(), command).Form; got != want {
				t.Errorf("%q: got %+v, want %+v", command, got, want)
			}
		}
	}
	if bare, variant := workOf(Policy{}, "npm test").Form, workOf(Policy{}, "npm test a").Form; bare.Digest() != variant.FamilyDigest() || bare.Digest() == variant.Digest() {
		t.Errorf("%+v is not the family of %+v", bare, variant)
	}
}

func TestAProcessHasTheFormOfItsText(t *testing.T) {
	for text, argv := range map[string][]string{
		"cd web; npm run build": {"npm run build", "", ""},
		"cd web; npm test":      {"node", "/usr/lib/node_modules/npm/bin/npm-cli.js", "test"},
		"cd web; npx tsc -b":    {"node", "/other/web/node_modules/typescript/lib/tsc.js", "-b"},
		"cd web; ./a.sh":        {"/bin/sh", "/other/web/a.sh"},
		"cd web; pytest | tail": {"sh", "-c", "python3 -m pytest"},
	} {
		if diff := cmp.Diff(workOf(Policy{}, text).Form, FormOf(argv, "/other/web", "/other")); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestProcessesAreJudgedByTheirArgv(t *testing.T) {
	policy := everyToolchain()
	policy.Heavy, policy.Light = []string{"scripts/all.sh"}, []string{"make lint"}
	for argv, want := range map[string]struct {
		rule     string
		launcher bool
	}{
		"node,/x/node_modules/.bin/tsc":             {"node/tsc", false},
		"node,/x/node_modules/.bin/tsc,--watch":     {"", false},
		"/usr/bin/python3,-m,pytest":                {"python/pytest", false},
		"python3,/x/bin/pre-commit,run":             {"tasks/git-hooks", true},
		"python3,serve.py":                          {"", false},
		"go,test,./...":                             {"go/test", false},
		"npm test,,":                                {"node/test", true},
		"npm run dev":                               {"", true},
		"node,/x/npm/bin/npm-cli.js,run,build":      {"node/build", true},
		"node,server.js":                            {"", false},
		"bun,run,build":                             {"node/build", true},
		"bun,run,app.ts":                            {"", false},
		"make,test":                                 {"make/make", true},
		"make,lint":                                 {"", true},
		"bash,-c,sleep 9; npm test":                 {"", true},
		"/bin/sh,./scripts/all.sh":                  {ruleProject, true},
		"-bash":                                     {"", true},
		"timeout,9,./a":                             {"", true},
		"/usr/lib/git-core/git,commit-tree,x":       {"", true},
		"watchexec,tsc":                             {"", false},
		"/Applications/My Tools/npm test/bin/other": {"", false},
		"": {"", false},
	} {
		words := strings.Split(argv, ",")
		if rule, heavy := HeavyProgram(policy, words); rule != want.rule || heavy != (rule != "") || IsLauncher(words) != want.launcher {
			t.Errorf("%s: got the rule %q and launcher %t, want %+v", argv, rule, IsLauncher(words), want)
		}
	}
}

func TestWhatBashRunsOfABrokenTextIsStillJudged(t *testing.T) {
	for command, want := range map[string]Action{
		"echo \"a `b(` c\"; git commit-tree x":                Deny,
		"echo \"`ls` `it's` `if` `ls`\"; git commit-tree x":   Deny,
		"echo \"`b(` `git commit-tree x`\"":                   Deny,
		"bash -c 'echo \"`b(`\"; git commit-tree x'":          Deny,
		"cat <<E\nsee `f(`\nE\ngit commit-tree x":             Deny,
		"git commit-tree x # done\nif":                        Deny,
		"git commit-tree x; if":                               Pass,
		"echo \"`git commit-tree x (`\"":                      Pass,
		"echo \"a `b(` c\"; tsc":                              Pass,
		strings.Repeat("echo \"`b(`\"\n", 2_000) + "tsc -p .": Pass,
	} {
		if d := classify(command); d.Action != want || want == Pass && d.Diagnostic == "" {
			t.Errorf("%.60q: got %s with %q, want %s", command, d.Action, d.Diagnostic, want)
		}
	}
}

func TestASkipIsRecordedOnce(t *testing.T) {
	d := Classify(everyToolchain(), disk{}, Request{Command: "TOLLRUN_ADMISSION_SKIP=1 make test", Dir: "/full"})
	if len(d.Overrides) != 1 || !slices.Equal(d.Overrides[0].Argv, []string{"make", "test"}) {
		t.Errorf("got %+v", d.Overrides)
	}
}

// The daemon judges any argv that a process cares to have.
func TestEveryHeavyArgvHasAForm(t *testing.T) {
	words := append(strings.Fields(strings.Join(readLines(t, "testdata/wait.txt"), " ")), "", "-", "--", "-c", "-m", "sh", "node", "pkill")
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		argv := make([]string, random.IntN(5))
		for i := range argv {
			argv[i] = words[random.IntN(len(words))]
		}
		IsLauncher(argv) // it must not panic
		if _, heavy := HeavyProgram(everyToolchain(), argv); FormOf(argv, "/a/b", "/a").Exact == "" && heavy {
			t.Fatalf("%q is heavy, and has no form", argv)
		}
	}
}
