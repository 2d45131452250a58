package harness

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/internal/harness/settings"
)

// claudeRestrictions reads every settings file that Claude Code might load.
func claudeRestrictions(at places) (found Restrictions) {
	files := slices.Concat(claudeManagedFiles(at), []string{filepath.Join(at.userDir("CLAUDE_CONFIG_DIR", ".claude"), "settings.json")},
		at.inProject(".claude/settings.json"), at.inProject(".claude/settings.local.json"))
	for _, file := range files {
		doc, err := settings.ReadJSON(file)
		if err != nil {
			return Restrictions{Commands: file}
		}
		rules := slices.Concat(doc.Strings("permissions", "deny"), doc.Strings("permissions", "ask"))
		// Behind a prefix, an excluded command would be back in the sandbox in which it does not work.
		if namesTool(rules, "Bash") || doc.Len("sandbox", "excludedCommands") > 0 {
			return Restrictions{Commands: file}
		}
		if namesTool(rules, "Read") || namesTool(rules, "Edit") {
			found.Paths = cmp.Or(found.Paths, file)
		}
	}
	return found
}

// namesTool reports whether one of the rules, such as "Bash(npm publish:*)" or "*", is about the tool.
func namesTool(rules []string, tool string) bool {
	return slices.ContainsFunc(rules, func(rule string) bool {
		name, _, _ := strings.Cut(rule, "(")
		matched, err := path.Match(strings.TrimSpace(name), tool)
		return matched || err != nil
	})
}

func claudeManagedFiles(at places) []string {
	system := at.root + claudeSystemDir
	return append(filesIn([]string{system}, "managed-settings.d/*.json"),
		filepath.Join(system, "managed-settings.json"),
		filepath.Join(at.userDir("CLAUDE_CONFIG_DIR", ".claude"), "remote-settings.json"))
}
