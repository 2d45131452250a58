package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
)

// The parser recurses once for each level, so a hostile file could overflow the stack.
const maxBrackets = 20_000

// JSON is a document whose top level is an object. It may have comments and
// trailing commas. A path names object members, and array elements by number.
type JSON struct {
	mark, text string
	root       hujson.Value
}

// ParseJSON reads text. A blank text is an empty object.
func ParseJSON(text string) (*JSON, error) {
	doc := &JSON{}
	doc.mark, text = cutMark(text)
	if strings.TrimSpace(text) == "" {
		text = "{}" + lineEnd(text)
	}
	if !utf8.ValidString(text) {
		return nil, errNotUTF8
	}
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return nil, fmt.Errorf("more than %d objects and arrays", maxBrackets)
	}
	if err := doc.load(text); err != nil {
		return nil, err
	}
	if doc.root.Value.Kind() != '{' {
		return nil, fmt.Errorf("line %d: the top level is not an object", lineNumber(text, doc.root.StartOffset))
	}
	return doc, nil
}

func (d *JSON) load(text string) error {
	// The line break ends a last comment that the user's editor left open.
	root, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	d.text, d.root = text, root
	return nil
}

// String is the whole document.
func (d *JSON) String() string { return d.mark + d.text }

// Marked reports whether the document starts with a byte order mark.
func (d *JSON) Marked() bool { return d.mark != "" }

// Plain reports whether the document has neither comments nor trailing commas.
func (d *JSON) Plain() bool { return d.root.IsStandard() }

// Empty reports whether the document is "{}", with no comment.
func (d *JSON) Empty() bool { return strings.Join(strings.Fields(d.text), "") == "{}" }

// Has reports whether there is a value at path.
func (d *JSON) Has(path ...string) bool { return d.find(path) != nil }

// Len counts the members or elements at path.
func (d *JSON) Len(path ...string) int {
	if value := d.find(path); value != nil {
		return len(listOf(value).items)
	}
	return 0
}

// Keys names the members of the object at path.
func (d *JSON) Keys(path ...string) (keys []string) {
	if value := d.find(path); value != nil {
		if object, ok := value.Value.(*hujson.Object); ok {
			for _, member := range object.Members {
				keys = append(keys, member.Name.Value.(hujson.Literal).String())
			}
		}
	}
	return keys
}

// Scalar is the string at path, or the spelling of a number or truth value.
// Anything else is "".
func (d *JSON) Scalar(path ...string) string {
	if value := d.find(path); value != nil {
		if literal, ok := value.Value.(hujson.Literal); ok {
			return literal.String()
		}
	}
	return ""
}

// Strings lists the scalars in the array at path.
func (d *JSON) Strings(path ...string) (values []string) {
	for i := range d.Len(path...) {
		values = append(values, d.Scalar(slices.Concat(path, []string{strconv.Itoa(i)})...))
	}
	return values
}

// Set puts value, which is JSON text, at path, and makes the objects that lead there.
func (d *JSON) Set(path []string, value string) error {
	if old := d.find(path); old != nil {
		return d.load(d.text[:old.StartOffset] + value + d.text[old.EndOffset:])
	}
	parent, name := path[:len(path)-1], QuoteJSON(path[len(path)-1])+": "
	if !d.Has(parent...) {
		return d.Set(parent, "{"+name+value+"}")
	}
	return d.add(parent, '{', "an object", name, value)
}

// Append adds value, which is JSON text, to the array at path, and makes the array if need be.
func (d *JSON) Append(path []string, value string) error {
	if !d.Has(path...) {
		return d.Set(path, "["+value+"]")
	}
	return d.add(path, '[', "an array", "", value)
}

func (d *JSON) add(path []string, kind hujson.Kind, kindName, name, value string) error {
	container := d.find(path)
	if container.Value.Kind() != kind {
		return fmt.Errorf("line %d: %s is not %s", lineNumber(d.text, container.StartOffset), strings.Join(path, "."), kindName)
	}
	return d.load(listOf(container).add(d.text, true, func(indent string, inline bool) string {
		var laidOut bytes.Buffer
		if inline || json.Indent(&laidOut, []byte(value), indent, indentUnit(d.text)) != nil {
			return name + value
		}
		return name + strings.ReplaceAll(laidOut.String(), "\n", lineEnd(d.text))
	}))
}

// Remove takes out the value at path, and each container that held nothing else.
func (d *JSON) Remove(path ...string) error {
	if !d.Has(path...) {
		return nil
	}
	parentPath := path[:len(path)-1]
	parent := d.find(parentPath)
	siblings := listOf(parent)
	if !siblings.holdsOnly(d.text) {
		i, _ := child(parent, path[len(path)-1])
		return d.load(siblings.remove(d.text, i))
	}
	if len(parentPath) > 0 {
		return d.Remove(parentPath...)
	}
	return d.load(d.text[:siblings.open+1] + d.text[siblings.close:])
}

func (d *JSON) find(path []string) *hujson.Value {
	value := &d.root
	for _, step := range path {
		_, value = child(value, step)
		if value == nil {
			return nil
		}
	}
	return value
}

// child takes the last of two members with one name, as JavaScript does.
func child(parent *hujson.Value, step string) (int, *hujson.Value) {
	switch container := parent.Value.(type) {
	case *hujson.Object:
		for i, member := range slices.Backward(container.Members) {
			if member.Name.Value.(hujson.Literal).String() == step {
				return i, &container.Members[i].Value
			}
		}
	case *hujson.Array:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(container.Elements) {
			return i, &container.Elements[i]
		}
	}
	return 0, nil
}

func listOf(value *hujson.Value) list {
	l := list{open: value.StartOffset, close: value.EndOffset - 1}
	switch container := value.Value.(type) {
	case *hujson.Object:
		for _, member := range container.Members {
			l.items = append(l.items, span{member.Name.StartOffset, member.Value.EndOffset})
		}
	case *hujson.Array:
		for _, element := range container.Elements {
			l.items = append(l.items, span{element.StartOffset, element.EndOffset})
		}
	}
	return l
}

// QuoteJSON writes s as a JSON string. Unlike encoding/json it leaves < > & readable.
func QuoteJSON(s string) string { return string(hujson.String(s)) }
