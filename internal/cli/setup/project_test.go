//go:build unix

package setup

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/config"
	"github.com/tollrun/tollrun/internal/harness"
	"github.com/tollrun/tollrun/internal/harness/settings"
	"github.com/tollrun/tollrun/internal/testutil"
)

func TestInitWritesNoConfigAndSaysWhatInOneKeepsChecksOut(t *testing.T) {
	for text, step := range map[string]string{
		"":                                      "",
		`admission.guard.toolchains = ["node"]`: "Only the checks of node are queued",
		`admission.guard.resource = ""`:         "nothing is queued",
		"[admission":                            "Correct the config",
	} {
		have := files{"go.mod": ""}
		if text != "" {
			have[config.ProjectFile] = text
		}
		site := newSite(t, have)
		plan := run(t, Init, site, harness.Project, "cursor")
		if len(plan.Changes) != 1 || !hasStep(plan, step) || text == "" && len(plan.Steps) != 1 {
			t.Errorf("%q: %+v, %q", text, plan.Changes, plan.Steps)
		}
	}
}

func TestProjectRoot(t *testing.T) {
	for _, c := range []struct{ mark, start, want string }{
		{".git/HEAD", "a/b", "."},
		{"a/.git", "a/b", "a"},
		{".git/stray", "a/b", "a/b"},
		{"../home/.git/HEAD", "../home/a", "../home/a"},
	} {
		site := newSite(t, files{c.mark: ""})
		if got := harness.ProjectRoot(filepath.Join(site.Root, c.start), site.Home); got != filepath.Join(site.Root, c.want) {
			t.Errorf("with %s, the root of %s is %s, want %s", c.mark, c.start, got, c.want)
		}
	}
}

func TestDeinitRemovesTheConfigThatAnEarlierInitWrote(t *testing.T) {
	const text = "[admission.guard]\nresource = \"build\"\n"
	site := newSite(t, files{config.ProjectFile: text})
	target, err := settings.Resolve(filepath.Join(site.Root, config.ProjectFile))
	testutil.Must(t, err)
	testutil.Must(t, writeReceipt(site, target, newReceipt(target, settings.Content{}, settings.Content{Exists: true, Text: text}, settings.Content{})))
	run(t, Deinit, site, harness.Project)
	if _, left := snapshot(t, site)[config.ProjectFile]; left {
		t.Error("it is still there")
	}
}

func TestHeavyHooks(t *testing.T) {
	const queue = "tollrun admission run --resource build -- "
	for _, c := range []struct {
		file, text string
		want       []string // line numbers and new lines, with @ for the prefix
	}{
		{".husky/pre-commit", "echo checking\nnpm test\n", []string{"2 @npm test"}},
		{".husky/pre-commit", "\ufeffnpm test\r\ngo vet ./...\r\n", []string{"1 @npm test", "2 @go vet ./..."}},
		{".husky/pre-push", "#!/usr/bin/env sh\nif true; then\n\tcd web && CI=1 npm test || exit 1\nfi\n", []string{"3 cd web && CI=1 @npm test || exit 1"}},
		{".husky/pre-commit", "go test \\\n  ./...\nnpm test", []string{"1 @go test \\", "3 @npm test"}},
		{".husky/pre-commit", "git commit-tree HEAD^{tree}\nnpm test\n", []string{"2 @npm test"}},
		{".husky/pre-commit", "# npm test\necho npm test\n" + queue + "npm test\n", nil},
		{".husky/pre-commit", "queue=; command -v tollrun >/dev/null && queue='" + queue + "'\n$queue npm test\n", nil},
		{".husky/pre-commit", "#!/usr/bin/env python3\nnpm test\n", nil},
		{".lefthook/pre-push/check.sh", "go test ./...\n", []string{"1 @go test ./..."}},
		{"lefthook.yml", "pre-commit:\n  commands:\n    test:\n      run: npm test # all\n", []string{"4 run: @npm test # all"}},
		{"lefthook.yml", "pre-commit:\n  jobs:\n    - run: 'go test -run ''A'' .' # quick\n    - run: \"npm test\"\n", []string{
			"3 - run: '@go test -run ''A'' .' # quick", `4 - run: "@npm test"`,
		}},
		{".lefthook.yaml", "pre-push:\n  jobs:\n    - run: |\n        echo a\n        npm test\n      name: npm test\n", []string{"5 @npm test"}},
		{"lefthook.toml", "[pre-commit.commands.test]\nrun = \"npm test\"\n", []string{`2 run = "@npm test"`}},
		{"lefthook.json", "{\"pre-commit\": {\"jobs\": [{\n  \"run\": \"npm test\",\n}]}}", []string{`2 "run": "@npm test",`}},
		{".pre-commit-config.yaml", "repos:\n- repo: local\n  hooks:\n  - id: t\n    entry: go test ./...\n", []string{"5 entry: @go test ./..."}},
	} {
		site := newSite(t, files{c.file: c.text})
		site.Bin = "/usr/bin/tollrun"
		var got []string
		heavy, _ := ScanGitHooks(site, classifier.Policy{Toolchains: []string{"node", "go"}})
		for _, hook := range heavy {
			got = append(got, fmt.Sprint(hook.Line, " ", strings.ReplaceAll(hook.Queued, queue, "@")))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s with %q: %s", c.file, c.text, diff)
		}
	}
}

func TestAHookThatCannotBeSeenIntoIsNotTakenForLight(t *testing.T) {
	for text, why := range map[string]string{
		"echo checking\ngit diff --check || exit 1\nnpm test\n": "",
		"#!/usr/bin/env python3\n":                              "not a shell script",
		"./scripts/verify\n":                                    "it runs `./scripts/verify`",
		"npx lint-staged\n":                                     "lint-staged",
		"if true; then\n":                                       "does not parse",
	} {
		_, unknown := ScanGitHooks(newSite(t, files{".husky/pre-commit": text}), classifier.Policy{})
		if (len(unknown) == 0) != (why == "") || !strings.Contains(fmt.Sprint(unknown), why) {
			t.Errorf("%q: got %v, want %q", text, unknown, why)
		}
	}
}
