package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/tollrun/tollrun/classifier"
)

// A layer applies one file. It walks the syntax tree, so that every error has its line.
type layer struct {
	config   Config
	path     string
	project  bool
	parser   unstable.Parser
	lines    map[string]int // where each key was set
	ruleLine int            // where the [[guard.deny]] that is open began; 0 outside one
}

// overlay returns base with the file's text laid over it. Beside an error, it adds only the deny rules that it has read.
func overlay(base Config, path string, text []byte, project bool) (Config, error) {
	l := layer{config: base, path: path, project: project, lines: map[string]int{}}
	l.config.Admission.Resources = map[string]Resource{}
	maps.Copy(l.config.Admission.Resources, base.Admission.Resources)
	l.config.Files = append(slices.Clip(base.Files), path)

	var table []string
	var first error
	for l.parser.Reset(text); l.parser.NextExpression(); {
		var err error
		if node := l.parser.Expression(); node.Kind == unstable.KeyValue {
			err = l.assign(table, node)
		} else {
			table, err = l.open(node)
		}
		first = cmp.Or(first, err)
	}
	if first == nil && l.parser.Error() != nil {
		first = syntaxError(path, text)
	}
	first = cmp.Or(first, l.endRule())
	if first == nil {
		return l.config, nil
	}
	base.Deny = slices.DeleteFunc(slices.Clone(l.config.Deny), func(rule classifier.DenyRule) bool { return checkDenyPattern(rule.Pattern) != nil })
	return base, first
}

// salvageRules returns the deny rules that can be made out in a text with an error. The parser
// stops at a slip, so each table is read by itself: a slip above a rule must not lift it.
func salvageRules(text []byte) (rules []classifier.DenyRule) {
	var table []byte
	read := func() {
		found, _ := overlay(Config{}, "", table, true) // the error has been reported
		rules, table = append(rules, found.Deny...), nil
	}
	for line := range bytes.Lines(text) {
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("[")) {
			read()
		}
		table = append(table, line...)
	}
	read()
	return rules
}

// syntaxError parses again through the decoder, which works out the position.
func syntaxError(path string, text []byte) error {
	err := toml.Unmarshal(text, &struct{}{})
	if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := decode.Position()
		reason := strings.TrimPrefix(decode.Error(), "toml: ")
		if lines := strings.Split(string(text), "\n"); line <= len(lines) {
			switch key, value, assigns := strings.Cut(lines[line-1], "="); {
			case assigns && strings.TrimSpace(value) == "":
				reason = strings.TrimSpace(key) + ": the value is missing"
			case lacksQuotes(value):
				reason = strings.TrimSpace(key) + `: text, sizes and durations go in plain quotes, as in "1h"`
			}
		}
		return fmt.Errorf("%s:%d: %s", path, line, reason)
	}
	return fmt.Errorf("%s: %w", path, err)
}

// lacksQuotes reports whether a value that does not parse has a bare word, or a word processor's quotes.
func lacksQuotes(value string) bool {
	value, _, _ = strings.Cut(value, "#")
	value = strings.ToLower(strings.Trim(value, " \t\r[]"))
	return strings.Trim(value, "0123456789_") != "" && value != "true" && value != "false" && !strings.ContainsAny(value, `"'{`)
}

// open reads a table's header. An unknown table is reported with its first key.
func (l *layer) open(node *unstable.Node) ([]string, error) {
	key, line := l.key(nil, node)
	switch pattern, _ := canonical(key); {
	case node.Kind != unstable.ArrayTable:
		return key, l.endRule()
	case pattern == denyTable:
		return key, l.beginRule(line)
	case strings.Contains(pattern, "den"):
		return nil, l.errorAt(line, key, fmt.Errorf("unknown table; did you mean [[%s]]?", denyTable))
	}
	return nil, l.errorAt(line, key, errors.New("a table takes single brackets"))
}

func (l *layer) assign(table []string, node *unstable.Node) error {
	key, line := l.key(table, node)
	value := node.Value()
	switch pattern, _ := canonical(key); {
	case pattern == denyTable && value.Kind == unstable.Array:
		return l.inlineRules(key, line, value)
	case inDenyTable(pattern) && l.ruleLine == 0:
		return l.errorAt(line, key, errNoRule)
	case value.Kind == unstable.InlineTable:
		return l.assignAll(key, value)
	}
	return l.errorAt(line, key, l.set(key, line, value))
}

// assignAll assigns each key of an inline table.
func (l *layer) assignAll(key []string, value *unstable.Node) error {
	for children := value.Children(); children.Next(); {
		if err := l.assign(key, children.Node()); err != nil {
			return err
		}
	}
	return nil
}

func (l *layer) set(key []string, line int, value *unstable.Node) error {
	pattern, name := canonical(key)
	if first, ok := l.lines[pattern+name]; ok {
		return fmt.Errorf("already set on line %d", first)
	}
	l.lines[pattern+name] = line

	resource := l.config.Admission.Resources[name]
	known := settingsOf(&l.config, &resource)
	i := slices.IndexFunc(known, func(s setting) bool { return s.key == pattern })
	if i < 0 {
		return unknownKey(pattern, name, known)
	}
	if l.project && known[i].daemonOnly {
		ignored := l.errorAt(line, key, errors.New("ignored: only the daemon's own config sets it"))
		l.config.Ignored = append(l.config.Ignored, ignored.Error())
		return nil
	}
	if err := known[i].read(value); err != nil || !strings.Contains(pattern, "*") {
		return err
	}
	l.config.Admission.Resources[name] = resource
	return CheckResource(name)
}

// canonical spells key as the settings do, and takes out a resource's name.
func canonical(key []string) (pattern, resource string) {
	parts := make([]string, len(key))
	for i, part := range key {
		parts[i] = strings.ToLower(strings.ReplaceAll(part, "-", "_"))
	}
	if len(parts) > 3 && parts[0] == "admission" && parts[1] == "resources" {
		parts[2], resource = "*", key[2]
	}
	return strings.Join(parts, "."), resource
}

func unknownKey(pattern, resource string, known []setting) error {
	keys := make([]string, len(known))
	for i, s := range known {
		keys[i] = s.key
	}
	if resource == "" {
		resource = "NAME"
	}
	const longestWorthComparing = 100
	suggestion := nearestKey(pattern[:min(len(pattern), longestWorthComparing)], keys)
	return fmt.Errorf("unknown key; did you mean %s?", strings.Replace(suggestion, "*", resource, 1))
}

func (l *layer) key(table []string, node *unstable.Node) (key []string, line int) {
	key = slices.Clone(table)
	var last *unstable.Node
	for parts := node.Key(); parts.Next(); {
		last = parts.Node()
		key = append(key, string(last.Data))
	}
	return key, l.parser.Shape(last.Raw).Start.Line
}

func (l *layer) errorAt(line int, key []string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s:%d: %s: %w", l.path, line, strings.Join(key, "."), err)
}
