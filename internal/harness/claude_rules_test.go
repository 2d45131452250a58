package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/repo"
)

const bin = "/opt/bin/tollrun"

// newPlaces writes files beneath a root that has home, system and project directories.
func newPlaces(t *testing.T, files map[string]string) places {
	t.Helper()
	root := t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "ROOT", root)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	project := filepath.Join(root, "project")
	env := map[string]string{"HOME": filepath.Join(root, "home")}
	return places{getenv: func(name string) string { return env[name] }, system: filepath.Join(root, "system"), project: project, dir: project}
}

func withRules(effect string, rules ...string) string {
	text, _ := json.Marshal(map[string]map[string][]string{"permissions": {effect: rules}})
	return string(text)
}

func rewrite(command string, keep func(classifier.Segment) bool) classifier.Decision {
	policy := classifier.Policy{Resource: "build", Toolchains: []string{"node", "go"}}
	return classifier.Classify(policy, repo.New(repo.Options{}), classifier.Request{Command: command, Dir: "/", Bin: bin, Rewrite: true, Keep: keep})
}

// bound reports whether a rule holds back one of the command's heavy segments.
func bound(t *testing.T, command string, binding func(string, classifier.Segment) (Rule, bool)) bool {
	t.Helper()
	decision := rewrite(command, func(segment classifier.Segment) bool {
		_, found := binding(command, segment)
		return found
	})
	if len(decision.Kept)+len(decision.Segments) == 0 {
		t.Fatalf("%q has no heavy segment", command)
	}
	return len(decision.Kept) > 0
}

func TestClaudeBinding(t *testing.T) {
	for _, test := range []struct {
		rule, command string
		want          bool
	}{
		{"Bash(npm test)", "npm test", true},
		{"Bash(npm test)", "npm test --silent", false},
		{"Bash(npm test:*)", "npm test", true},
		{"Bash(npm test *)", "npm test", true},
		{"Bash(npm test *)", "npm   'test' --silent", true},
		{"Bash(npm run build:*)", "npm run build:prod", true},
		{"Bash(npm run build *)", "npm run build:prod", false},
		{"Bash(npm run build*)", "npm run build:prod", true},
		{"Bash(np:*)", "npm test", false},
		{"Bash(npm * --force)", "npm run build --force", true},
		{"Bash(npm * --force)", "npm run build --force-not", false},
		{"Bash(*--coverage*)", "npm test -- --coverage", true},
		{"Bash(npm test:*)", "CI=1 timeout 60 npm test", true},
		{"Bash(CI=1 npm:*)", "CI=1 npm test", true},
		{"Bash(sudo:*)", "sudo npm test", true},
		{"Bash(tsc:*)", "./node_modules/.bin/tsc -b", true},
		{"Bash(npm publish:*)", "npm test && npm publish", false},
		{"Bash(npm publish)", "bash -c 'npm test && npm publish; echo done'", true},
		{"Bash(npm test | tee *)", "npm test | tee log", true},
		{"Bash", "npm test", true},
		{"Bash(*)", "npm test", true},
		{"*", "npm test", true},
		{"WebFetch", "npm test", false},
		{"Read(./build/**)", "npm run build", false},
	} {
		for _, effect := range []string{"deny", "ask"} {
			rules, err := readClaudeRules(newPlaces(t, map[string]string{"home/.claude/settings.json": withRules(effect, test.rule)}))
			if err != nil {
				t.Fatal(err)
			}
			if got := bound(t, test.command, rules.Binding); got != test.want {
				t.Errorf("%s %s on %q: bound = %v, want %v", effect, test.rule, test.command, got, test.want)
			}
		}
	}
}

func TestClaudeFileRuleBindsOwnedGit(t *testing.T) {
	rules, err := readClaudeRules(newPlaces(t, map[string]string{"home/.claude/settings.json": withRules("deny", "Read(./secrets/**)", "Read(**/*.pem)")}))
	if err != nil {
		t.Fatal(err)
	}
	for file, want := range map[string]bool{"secrets/db.txt": true, "tls/key.pem": true, "src/main.go": false} {
		segment := classifier.Segment{Text: "git blame " + file, Argv: []string{"git", "blame", file}, Owned: true}
		if _, got := rules.Binding(segment.Text, segment); got != want {
			t.Errorf("%s: bound = %v, want %v", segment.Text, got, want)
		}
	}
}

func TestClaudeReadsEveryLayer(t *testing.T) {
	for _, file := range []string{
		"system/managed-settings.json", "system/managed-settings.d/10-team.json", "home/.claude/settings.json",
		"project/.claude/settings.json", "project/.claude/settings.local.json", "main/.claude/settings.local.json",
	} {
		rules, err := readClaudeRules(newPlaces(t, map[string]string{
			file:           "\ufeff" + withRules("deny", "Bash(npm test)") + "\r\n",
			"project/.git": "gitdir: ROOT/main/.git/worktrees/project\n",
		}))
		if err != nil || !bound(t, "npm test", rules.Binding) {
			t.Errorf("a rule in %s was missed (error: %v)", file, err)
		}
	}
}

func TestClaudeUnreadableSettings(t *testing.T) {
	for _, text := range []string{`{"permissions":`, `{"permissions":{"deny":"Bash"}}`} {
		_, err := readClaudeRules(newPlaces(t, map[string]string{"project/.claude/settings.json": text}))
		if err == nil || !strings.Contains(err.Error(), "settings.json") {
			t.Errorf("%s: error = %v, want one that names the file", text, err)
		}
	}
}

func TestClaudeLeavesWhatItsSandboxExcludes(t *testing.T) {
	for sandbox, want := range map[string]bool{
		`{"enabled": true, "excludedCommands": ["go"]}`:         true,
		`{"enabled": true, "excludedCommands": ["go test *"]}`:  true,
		`{"enabled": true, "excludedCommands": ["go test:*"]}`:  true,
		`{"enabled": true, "excludedCommands": ["go vet *"]}`:   false,
		`{"enabled": false, "excludedCommands": ["go test *"]}`: false,
	} {
		rules, err := readClaudeRules(newPlaces(t, map[string]string{"home/.claude/settings.json": `{"sandbox": ` + sandbox + `}`}))
		if err != nil || bound(t, "go test ./...", rules.Binding) != want {
			t.Errorf("%s: want bound = %v (error: %v)", sandbox, want, err)
		}
	}
}
