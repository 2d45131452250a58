package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// TOML is a document in which a path finds a key however it is spelled:
// under a table header, dotted, or in an inline table.
type TOML struct {
	mark, text string
	entries    []entry
}

// entry is one table header or one key with its value.
type entry struct {
	path    []string
	span    // of the header, or from the key to the end of the value
	kind    unstable.Kind
	scope   int      // how much of path the enclosing header or inline table gave
	parent  int      // index of that header or inline table; -1 at the top
	list    list     // of an array or inline table
	strings []string // the value of a scalar, or an array's strings
}

// ParseTOML reads text.
func ParseTOML(text string) (*TOML, error) {
	doc := &TOML{}
	doc.mark, text = cutMark(text)
	if !utf8.ValidString(text) {
		return nil, errNotUTF8
	}
	if err := doc.load(text); err != nil {
		return nil, err
	}
	return doc, nil
}

func (d *TOML) load(text string) error {
	// Only the decoder checks the rules beyond syntax, such as a key defined twice.
	if err := toml.Unmarshal([]byte(text), &map[string]any{}); err != nil {
		reason := strings.TrimPrefix(err.Error(), "toml: ")
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := located.Position()
			return fmt.Errorf("line %d, column %d: %s", line, column, reason)
		}
		return errors.New(reason)
	}
	d.text, d.entries = text, nil
	var parser unstable.Parser
	parser.Reset([]byte(text))
	for table := -1; parser.NextExpression(); {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			d.index(node, table)
			continue
		}
		path, key := keyOf(node)
		table = len(d.entries)
		d.entries = append(d.entries, entry{path: path, span: span{lineStart(text, key.start), key.end}, kind: node.Kind, parent: -1})
	}
	return parser.Error()
}

func (d *TOML) index(pair *unstable.Node, parent int) {
	path, key := keyOf(pair)
	value := pair.Value()
	e := entry{path: path, span: spanOf(pair), kind: value.Kind, parent: parent}
	if parent >= 0 {
		e.scope = len(d.entries[parent].path)
		e.path = slices.Concat(d.entries[parent].path, path)
	}
	if e.kind != unstable.Array && e.kind != unstable.InlineTable {
		e.strings = []string{string(value.Data)}
		d.entries = append(d.entries, e)
		return
	}
	e.list = list{open: key.end + strings.IndexAny(d.text[key.end:], "[{"), close: e.end - 1}
	for items := value.Children(); items.Next(); {
		e.list.items = append(e.list.items, spanOf(items.Node()))
		if items.Node().Kind == unstable.String {
			e.strings = append(e.strings, string(items.Node().Data))
		}
	}
	self := len(d.entries)
	d.entries = append(d.entries, e)
	for items := value.Children(); e.kind == unstable.InlineTable && items.Next(); {
		d.index(items.Node(), self)
	}
}

func spanOf(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

func keyOf(node *unstable.Node) (path []string, whole span) {
	for parts := node.Key(); parts.Next(); {
		if path == nil {
			whole = spanOf(parts.Node())
		}
		path, whole.end = append(path, string(parts.Node().Data)), spanOf(parts.Node()).end
	}
	return path, whole
}

// String is the whole document.
func (d *TOML) String() string { return d.mark + d.text }

// Empty reports whether the document is blank.
func (d *TOML) Empty() bool { return strings.TrimSpace(d.text) == "" }

// Has reports whether anything is defined at or beneath path.
func (d *TOML) Has(path ...string) bool {
	return slices.ContainsFunc(d.entries, func(e entry) bool { return hasPrefix(e.path, path) })
}

// Keys names what is defined directly beneath path.
func (d *TOML) Keys(path ...string) (keys []string) {
	for _, e := range d.entries {
		if len(e.path) > len(path) && hasPrefix(e.path, path) && !slices.Contains(keys, e.path[len(path)]) {
			keys = append(keys, e.path[len(path)])
		}
	}
	return keys
}

// Strings lists the strings in the array at path.
func (d *TOML) Strings(path ...string) []string {
	if i := d.find(path); i >= 0 && d.entries[i].kind == unstable.Array {
		return d.entries[i].strings
	}
	return nil
}

// Scalar is the string at path, or the spelling of another single value.
// Anything else is "".
func (d *TOML) Scalar(path ...string) string {
	if i := d.find(path); i >= 0 && d.entries[i].kind != unstable.Array && len(d.entries[i].strings) == 1 {
		return d.entries[i].strings[0]
	}
	return ""
}

// Append adds a string to the array at path, and makes the array if need be.
func (d *TOML) Append(path []string, value string) error {
	i := d.find(path)
	if i < 0 {
		return d.Add(path, "["+QuoteTOML(value)+"]")
	}
	array := d.entries[i]
	if array.kind != unstable.Array || len(array.strings) != len(array.list.items) {
		return fmt.Errorf("line %d: %s is not an array of strings", lineNumber(d.text, array.start), dotted(path))
	}
	return d.load(array.list.add(d.text, false, func(string, bool) string { return QuoteTOML(value) }))
}

// Add defines a new key in a table, and makes the table if need be. value is TOML text.
func (d *TOML) Add(path []string, value string) error {
	table, eol := path[:len(path)-1], lineEnd(d.text)
	pair := func(scope int) string { return dotted(path[scope:]) + " = " + value }
	for _, e := range slices.Backward(d.entries) {
		inLine := e.parent < 0 || d.entries[e.parent].kind != unstable.InlineTable
		switch {
		case e.kind == unstable.InlineTable && hasPrefix(table, e.path):
			return d.load(e.list.add(d.text, false, func(string, bool) string { return pair(len(e.path)) }))
		case e.kind == unstable.Table && slices.Equal(e.path, table):
			return d.insertLine(e, pair(len(table)))
		case e.kind == unstable.Table:
		case hasPrefix(table, e.path):
			return fmt.Errorf("line %d: %s is not a table", lineNumber(d.text, e.start), dotted(e.path))
		case e.kind != unstable.ArrayTable && inLine && hasPrefix(e.path, table) && e.scope <= len(table):
			return d.insertLine(e, pair(e.scope))
		}
	}
	block := "[" + dotted(table) + "]" + eol + pair(len(table))
	switch {
	case d.text == "":
		return d.load(block + eol)
	case strings.HasSuffix(d.text, "\n"):
		return d.load(d.text + eol + block + eol)
	}
	return d.load(d.text + eol + eol + block)
}

func (d *TOML) insertLine(after entry, line string) error {
	at := d.endOfLine(after.end)
	return d.load(d.text[:at] + lineEnd(d.text) + indentAt(d.text, after.start) + line + d.text[at:])
}

// RemoveString takes a string out of the array at path, and the array if it held nothing else.
func (d *TOML) RemoveString(path []string, value string) error {
	position := slices.Index(d.Strings(path...), value)
	if position < 0 {
		return nil
	}
	array := d.entries[d.find(path)]
	if len(array.strings) != len(array.list.items) {
		return fmt.Errorf("line %d: %s is not an array of strings", lineNumber(d.text, array.start), dotted(path))
	}
	if array.list.holdsOnly(d.text) {
		return d.Remove(path...)
	}
	return d.load(array.list.remove(d.text, position))
}

// Remove takes out the key at path, and the header of a table that held nothing else.
func (d *TOML) Remove(path ...string) error {
	i := d.find(path)
	if i < 0 {
		return nil
	}
	e := d.entries[i]
	if e.parent >= 0 && d.entries[e.parent].kind == unstable.InlineTable {
		table := d.entries[e.parent].list
		return d.load(table.remove(d.text, slices.Index(table.items, e.span)))
	}
	if strings.TrimSpace(d.text[e.end:d.endOfLine(e.end)]) != "" {
		return d.load(d.text[:e.start] + strings.TrimLeft(d.text[e.end:], " \t")) // a comment follows
	}

	start, end, eol := lineStart(d.text, e.start), d.endOfLine(e.end), lineEnd(d.text)
	alone := e.parent >= 0 && e.parent == i-1 && (i+1 == len(d.entries) || d.entries[i+1].parent != e.parent)
	if alone && strings.TrimSpace(d.text[d.entries[e.parent].end:start]) == "]" {
		start = d.entries[e.parent].start
		if strings.HasSuffix(d.text[:start], eol+eol) {
			start -= len(eol)
		}
	}
	if start == 0 {
		return d.load(strings.TrimLeft(d.text[end:], "\r\n"))
	}
	return d.load(strings.TrimSuffix(d.text[:start-1], "\r") + d.text[end:])
}

func (d *TOML) find(path []string) int {
	return slices.IndexFunc(d.entries, func(e entry) bool { return slices.Equal(e.path, path) })
}

func (d *TOML) endOfLine(at int) int {
	if n := strings.IndexAny(d.text[at:], "\r\n"); n >= 0 {
		return at + n
	}
	return len(d.text)
}

func hasPrefix(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func dotted(path []string) string {
	const bare = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	parts := slices.Clone(path)
	for i, part := range parts {
		if part == "" || strings.Trim(part, bare) != "" {
			parts[i] = QuoteTOML(part)
		}
	}
	return strings.Join(parts, ".")
}

// QuoteTOML writes s as a TOML string. JSON's escapes are TOML's, but for DEL.
func QuoteTOML(s string) string { return strings.ReplaceAll(QuoteJSON(s), "\x7f", `\u007f`) }
