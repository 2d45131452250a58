package harness

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// restrictionsOf writes one file beneath a root that has a home, and a project that is a linked worktree of main.
func restrictionsOf(t *testing.T, h Harness, name, text string) (found Restrictions, path string) {
	t.Helper()
	root := t.TempDir()
	for name, text := range map[string]string{name: text, "project/.git": "gitdir: " + root + "/main/.git/worktrees/project\n"} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	env := map[string]string{"HOME": filepath.Join(root, "home")}
	at := places{getenv: func(name string) string { return env[name] }, root: root, project: root + "/project", dir: root + "/project/web"}
	return h.restrictions(at), filepath.Join(root, name)
}

func TestWhichFilesRestrictCommands(t *testing.T) {
	const denies = "\ufeff" + `{"permissions": {"deny": ["Bash(npm publish:*)"]}}` + "\r\n"
	const own = "home/.claude/settings.json"
	system := strings.TrimPrefix(claudeSystemDir, "/")
	for _, test := range []struct {
		harness    Harness
		file, text string
		restricts  bool
	}{
		{claude(), own, denies, true},
		{claude(), system + "/managed-settings.json", denies, true},
		{claude(), system + "/managed-settings.d/10-team.json", denies, true},
		{claude(), "project/.claude/settings.json", denies, true},
		{claude(), "project/web/.claude/settings.local.json", denies, true},
		{claude(), "main/.claude/settings.local.json", denies, true},
		{claude(), "elsewhere/.claude/settings.json", denies, false},
		{claude(), own, `{"permissions": {"ask": ["Bash"]}}`, true},
		{claude(), own, `{"permissions": {"ask": ["*"]}}`, true},
		{claude(), own, `{"sandbox": {"excludedCommands": ["go"]}}`, true},
		{claude(), own, `{"permissions":`, true},
		{claude(), own, `{"permissions": {"allow": ["Bash(ls)"], "deny": ["WebFetch", "Read(.env)"]}}`, false},
		{codex(), "home/.codex/rules/default.rules", "for tool in tools: pass", true},
		{codex(), "project/.codex/rules/team.rules", "prefix_rule(['ls'])", true},
		{codex(), "home/.codex/rules/default.rules", "\n", false},
		{codex(), "etc/codex/requirements.toml", "[[rules.prefix_rules]]", true},
		{codex(), "etc/codex/requirements.toml", "[[hooks.Stop]]", false},
		{gemini(), "home/.gemini/policies/mine.toml", "[[rule]]", true},
		{gemini(), "project/.gemini/settings.json", `{"tools": {"exclude": ["run_shell_command(rm)"]}}`, true},
		{gemini(), "project/.gemini/settings.json", `{"hooks": {"BeforeTool": [{"matcher": "run_shell_command"}]}}`, false},
		{gemini(), "home/.gemini/extensions/safe/policies/rules.toml", "[[rule]]", true},
		{gemini(), "home/.gemini/extensions/safe/gemini-extension.json", `{"excludeTools": ["run_shell_command(rm -rf)"]}`, true},
		{gemini(), "etc/gemini-cli/system-defaults.json", `{"adminPolicyPaths": ["/srv/rules"]}`, true},
		{gemini(), "Library/Application Support/GeminiCli/policies/team.toml", "[[rule]]", true},
		{openCode(), "etc/opencode/opencode.json", `{"permission": "ask"}`, true},
		{openCode(), "home/.opencode/opencode.json", `{"permission": "ask"}`, true},
		{openCode(), "home/.config/opencode/config.json", `{"permission": "ask"}`, true},
		{openCode(), "project/.opencode/agents/review.md", "---\npermission:\n  bash: ask\n---\n", true},
		{openCode(), "project/.opencode/agents/review.md", "Review the change.", false},
		{openCode(), "project/config.json", `{"default": "deny"}`, false},
		{cursor(), "home/.config/cursor/cli-config.json", `{"permissions": {"deny": ["Shell(rm)"]}}`, true},
		{openCode(), "project/opencode.jsonc", `{"permission": {"bash": {"rm *": "deny"}}}`, true},
		{openCode(), "home/.config/opencode/opencode.json", `{"permission": "allow"}`, false},
		{cursor(), "project/.cursor/cli.json", `{"permissions": {"deny": ["Shell(rm)"]}}`, true},
	} {
		found, path := restrictionsOf(t, test.harness, test.file, test.text)
		if want := map[bool]string{true: path}[test.restricts]; found.Commands != want {
			t.Errorf("%s with %q: got %+v", test.file, test.text, found)
		}
	}
}

func TestClaudeCodesRulesOnFilesRestrictPaths(t *testing.T) {
	found, path := restrictionsOf(t, claude(), "home/.claude/settings.json", `{"permissions": {"deny": ["Read(./secrets/**)"]}}`)
	if found != (Restrictions{Paths: path}) {
		t.Errorf("got %+v", found)
	}
}
