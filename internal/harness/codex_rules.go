package harness

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/tollrun/tollrun/classifier"
)

// codexRules holds Codex's prefix rules.
type codexRules struct {
	rules []prefixRule
}

type prefixRule struct {
	pattern  [][]string // the alternatives for each word
	decision string
	file     string
}

// readCodexRules reads the rules of every configuration layer that Codex might load.
func readCodexRules(at places) (*codexRules, error) {
	rules, err := codexRequirements(filepath.Join(at.system, "requirements.toml"))
	if err != nil {
		return nil, err
	}
	layers := []string{at.system, at.userDir("CODEX_HOME", ".codex")}
	for _, dir := range ancestors(at.project, at.dir) {
		if layer := filepath.Join(dir, ".codex"); !slices.Contains(layers, layer) {
			layers = append(layers, layer)
		}
	}
	for _, layer := range layers {
		files, err := filesIn(filepath.Join(layer, "rules"), ".rules")
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			text, err := readFile(file)
			if err != nil {
				return nil, err
			}
			parsed, err := parseRules(file, string(text))
			if err != nil {
				return nil, err
			}
			rules = append(rules, parsed...)
		}
	}
	return &codexRules{rules}, nil
}

func codexRequirements(file string) ([]prefixRule, error) {
	text, err := readFile(file)
	if len(text) == 0 {
		return nil, err
	}
	var requirements struct {
		Rules struct {
			Prefix []struct {
				Decision string `toml:"decision"`
				Pattern  []struct {
					Token string   `toml:"token"`
					AnyOf []string `toml:"any_of"`
				} `toml:"pattern"`
			} `toml:"prefix_rules"`
		} `toml:"rules"`
	}
	if err := toml.Unmarshal(text, &requirements); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	var rules []prefixRule
	for _, entry := range requirements.Rules.Prefix {
		rule := prefixRule{decision: entry.Decision, file: file}
		for _, word := range entry.Pattern {
			if word.Token != "" {
				word.AnyOf = append(word.AnyOf, word.Token)
			}
			rule.pattern = append(rule.pattern, word.AnyOf)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// Binding returns a rule that a prefix would stop from applying to a segment.
//
// That includes allow rules. They run a command outside the sandbox unasked,
// and no hook can give that back to the wrapped form.
func (c *codexRules) Binding(command string, segment classifier.Segment) (Rule, bool) {
	if rule, bound := c.restriction(segment); bound {
		return rule, true
	}
	for _, rule := range c.rules {
		if rule.decision == "allow" && rule.matches(segment.Argv) {
			// Codex matches nothing inside a script that it cannot split into plain commands.
			_, plain := classifier.Commands(command)
			return rule.describe(), plain
		}
	}
	return Rule{}, false
}

// Hidden returns a rule for another command in the text that the rewrite would
// switch off. Codex gives up splitting a script at a backslash outside quotes,
// which is how a prefix spells an apostrophe, and then matches no rule at all.
func (c *codexRules) Hidden(command, rewritten string) (Rule, bool) {
	if strings.Count(rewritten, `\`) == strings.Count(command, `\`) {
		return Rule{}, false
	}
	segments, _ := classifier.Commands(command)
	for _, segment := range segments {
		if rule, bound := c.restriction(segment); bound {
			return rule, true
		}
	}
	return Rule{}, false
}

func (c *codexRules) restriction(segment classifier.Segment) (Rule, bool) {
	candidates := phrases(segment)
	for _, rule := range c.rules {
		if rule.decision != "allow" && slices.ContainsFunc(candidates, rule.matchesFromAnyWord) {
			return rule.describe(), true
		}
	}
	return Rule{}, false
}

func (r prefixRule) matches(words []string) bool {
	if len(words) < len(r.pattern) {
		return false
	}
	for i, alternatives := range r.pattern {
		if !slices.Contains(alternatives, words[i]) && (i > 0 || !slices.Contains(alternatives, filepath.Base(words[0]))) {
			return false
		}
	}
	return true
}

func (r prefixRule) matchesFromAnyWord(words []string) bool {
	for i := range words {
		if r.matches(words[i:]) {
			return true
		}
	}
	return false
}

func (r prefixRule) describe() Rule {
	words := make([]string, len(r.pattern))
	for i, alternatives := range r.pattern {
		words[i] = strings.Join(alternatives, "|")
	}
	return Rule{r.decision, "[" + strings.Join(words, " ") + "]", r.file}
}
