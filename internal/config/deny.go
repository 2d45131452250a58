package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/tollrun/tollrun/classifier"
)

// denyTable is the one table that may be repeated. A file adds to the rules of
// the files before it, so that a project cannot lift its user's.
const denyTable = "guard.deny"

// beginRule starts a [[guard.deny]]. The settings write to the last rule.
func (l *layer) beginRule(line int) error {
	err := l.endRule()
	l.config.Deny, l.ruleLine = append(slices.Clip(l.config.Deny), classifier.DenyRule{}), line
	delete(l.lines, denyTable+".pattern")
	delete(l.lines, denyTable+".reason")
	return err
}

func (l *layer) endRule() error {
	line := l.ruleLine
	l.ruleLine = 0
	if line > 0 && l.config.Deny[len(l.config.Deny)-1].Pattern == "" {
		return l.errorAt(line, []string{denyTable}, errors.New(`the rule has no pattern, such as pattern = "terraform * apply"`))
	}
	return nil
}

// inlineRules reads deny = [{ pattern = "…" }, …].
func (l *layer) inlineRules(key []string, line int, list *unstable.Node) error {
	for rules := list.Children(); rules.Next(); {
		if rules.Node().Kind != unstable.InlineTable {
			return l.errorAt(line, key, errNoRule)
		}
		if err := l.beginRule(line); err != nil {
			return err
		}
		if err := l.assignAll(key, rules.Node()); err != nil {
			return err
		}
	}
	return l.endRule()
}

var errNoRule = fmt.Errorf("begin each rule with [[%s]], in double brackets, and give it a pattern", denyTable)

func inDenyTable(pattern string) bool {
	return pattern == denyTable || strings.HasPrefix(pattern, denyTable+".")
}

func checkDenyPattern(pattern string) error {
	return classifier.Policy{Deny: []classifier.DenyRule{{Pattern: pattern}}}.Validate()
}
