package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

type claudeSettings struct {
	Permissions struct {
		Ask  []string `json:"ask"`
		Deny []string `json:"deny"`
	} `json:"permissions"`
	Sandbox struct {
		Enabled  bool     `json:"enabled"`
		Excluded []string `json:"excludedCommands"`
	} `json:"sandbox"`
}

// readClaudeRules reads the deny and ask rules of every settings file that
// Claude Code might load. A rule too many only leaves a command unqueued.
func readClaudeRules(at places) (*claudeRules, error) {
	files, err := claudeManagedFiles(at)
	if err != nil {
		return nil, err
	}
	files = append(files, claudeUserFile(at))
	for _, dir := range ancestors(at.project, at.dir, mainCheckout(at.project)) {
		files = append(files, filepath.Join(dir, ".claude", "settings.json"), filepath.Join(dir, ".claude", "settings.local.json"))
	}
	rules := &claudeRules{}
	var excluded []pattern
	sandboxed := false
	for _, file := range files {
		var settings claudeSettings
		if err := readClaudeSettings(file, &settings); err != nil {
			return nil, err
		}
		for _, list := range []struct {
			effect string
			rules  []string
		}{{"deny", settings.Permissions.Deny}, {"ask", settings.Permissions.Ask}} {
			rules.restrict = append(rules.restrict, patterns("Bash", list.effect, file, list.rules)...)
			rules.files = append(rules.files, patterns("Read", list.effect, file, list.rules)...)
			rules.files = append(rules.files, patterns("Edit", list.effect, file, list.rules)...)
		}
		sandboxed = sandboxed || settings.Sandbox.Enabled
		for _, text := range settings.Sandbox.Excluded {
			stem, _ := pattern{content: text}.stem()
			excluded = append(excluded, pattern{Rule{"excludedCommands", text, file}, stem + " *"})
		}
	}
	// Behind a prefix, these would be back in the sandbox in which they do not work.
	if sandboxed {
		rules.restrict = append(rules.restrict, excluded...)
	}
	return rules, nil
}

func claudeUserFile(at places) string {
	return filepath.Join(at.userDir("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")
}

func claudeManagedFiles(at places) ([]string, error) {
	dropIns, err := filesIn(filepath.Join(at.system, "managed-settings.d"), ".json")
	return append(dropIns,
		filepath.Join(at.system, "managed-settings.json"),
		filepath.Join(at.userDir("CLAUDE_CONFIG_DIR", ".claude"), "remote-settings.json")), err
}

// mainCheckout is where Claude Code saves a repository's local rules, also from
// a linked worktree. Outside a repository that is dir itself.
func mainCheckout(dir string) string {
	for _, root := range ancestors(dir) {
		info, err := os.Stat(filepath.Join(root, ".git"))
		if err != nil {
			continue
		}
		if info.Mode().IsRegular() {
			link, _ := readFile(filepath.Join(root, ".git"))
			if main, _, ok := strings.Cut(strings.TrimPrefix(string(link), "gitdir: "), "/.git/worktrees/"); ok {
				if !filepath.IsAbs(main) {
					return filepath.Join(root, main)
				}
				return main
			}
		}
		return root
	}
	return dir
}

func readClaudeSettings(file string, into *claudeSettings) error {
	text, err := readFile(file)
	if len(text) == 0 {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

// patterns picks the rules for one tool. A bare tool name matches everything.
func patterns(tool, effect, file string, rules []string) []pattern {
	var picked []pattern
	for _, text := range rules {
		name, content, _ := strings.Cut(strings.TrimSpace(text), "(")
		if !matchGlob(name, tool) {
			continue
		}
		content = strings.NewReplacer(`\(`, "(", `\)`, ")", `\\`, `\`).Replace(strings.TrimSuffix(content, ")"))
		if content == "" {
			content = "*"
		}
		picked = append(picked, pattern{Rule{effect, text, file}, content})
	}
	return picked
}
