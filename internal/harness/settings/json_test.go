package settings

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// TestMain makes the properties repeatable. Pass -rapid.seed to explore.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "5")
	os.Exit(m.Run())
}

func TestJSONAppendFollowsTheFileAndRemoveUndoesIt(t *testing.T) {
	for name, c := range map[string]struct{ before, after string }{
		"empty":          {"{}\n", "{\n  \"a\": {\n    \"b\": [\n      \"x\"\n    ]\n  }\n}\n"},
		"one line":       {`{"z":1}`, `{"z":1, "a": {"b": ["x"]}}`},
		"tabs":           {"{\n\t\"a\": {\n\t\t\"z\": 1\n\t}\n}", "{\n\t\"a\": {\n\t\t\"z\": 1,\n\t\t\"b\": [\n\t\t\t\"x\"\n\t\t]\n\t}\n}"},
		"CRLF and BOM":   {"\ufeff{\"a\": {\"b\": [\r\n    1\r\n]}}\r\n", "\ufeff{\"a\": {\"b\": [\r\n    1,\r\n    \"x\"\r\n]}}\r\n"},
		"line comment":   {"{\"a\": {\"b\": [1 // one, \n]}}", "{\"a\": {\"b\": [1, // one, \n  \"x\"\n]}}"},
		"block comment":  {`{"a": {"b": [1 /* , */]}}`, `{"a": {"b": [1, /* , */ "x"]}}`},
		"only a comment": {"{\"a\": {\"b\": [\n  // none\n]}}", "{\"a\": {\"b\": [\n  // none\n  \"x\"\n]}}"},
		"trailing comma": {"{\"a\": {\"b\": [\n  1,\n]}}", "{\"a\": {\"b\": [\n  1,\n  \"x\",\n]}}"},
		"repeated name":  {`{"a": 0, "a": {"b": [1]}}`, `{"a": 0, "a": {"b": [1, "x"]}}`},
		"open comment":   {`{"a": {"b": [1]}} // end`, `{"a": {"b": [1, "x"]}} // end`},
	} {
		t.Run(name, func(t *testing.T) {
			doc, err := ParseJSON(c.before)
			must(t, err)
			must(t, doc.Append([]string{"a", "b"}, `"x"`))
			if diff := cmp.Diff(c.after, doc.String()); diff != "" {
				t.Errorf("after Append (-want +got):\n%s", diff)
			}
			must(t, doc.Remove("a", "b", strconv.Itoa(doc.Len("a", "b")-1)))
			if diff := cmp.Diff(c.before, doc.String()); diff != "" {
				t.Errorf("after Remove (-want +got):\n%s", diff)
			}
		})
	}
}

func TestJSONRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1\n\"b\": 2}":       "line 3, column 1",
		"\n[]":                         "line 2: the top level is not an object",
		"{\n\"a\": null}":              "line 2: a is not an object",
		`{"a": {"b": {}}}`:             "line 1: a.b is not an array",
		"\xff\xfe{\x00}\x00":           "not UTF-8",
		strings.Repeat("[", 1_000_000): "more than 20000 objects and arrays",
	} {
		doc, err := ParseJSON(text)
		if err == nil {
			err = doc.Append([]string{"a", "b"}, "1")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: got %v, want %q", text, err, want)
		}
	}
}

// drawArray draws an array of the strings "0", "1"... with any spacing and comments between them.
func drawArray(t *rapid.T, comments ...string) (text string, values []string) {
	gap := func() string {
		pieces := rapid.SampledFrom(append([]string{" ", "\t", "\n", "\n  "}, comments...))
		return strings.Join(rapid.SliceOfN(pieces, 0, 3).Draw(t, "gap"), "")
	}
	text = "["
	for i := range rapid.IntRange(1, 4).Draw(t, "length") {
		if i > 0 {
			text += ","
		}
		values = append(values, strconv.Itoa(i))
		text += gap() + QuoteJSON(values[i]) + gap()
	}
	if rapid.Bool().Draw(t, "trailing comma") {
		text += "," + gap()
	}
	text += "]"
	if rapid.Bool().Draw(t, "CRLF") {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text, values
}

func TestJSONEditsLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		array, values := drawArray(t, "// note, ]\n", "/* note, ] */", "/*/ note\n*/")
		before := `{"a": ` + array + "}"
		doc, err := ParseJSON(before)
		must(t, err)
		must(t, doc.Append([]string{"a"}, `"x"`))
		values = append(values, "x")

		i := rapid.IntRange(0, len(values)-1).Draw(t, "removed")
		must(t, doc.Remove("a", strconv.Itoa(i)))
		checkRemoval(t, before, doc.String(), values, i, doc.Strings("a"))
	})
}

func checkRemoval(t *rapid.T, before, after string, values []string, removed int, left []string) {
	if values[removed] == "x" && after != before {
		t.Fatalf("adding and removing turned %q into %q", before, after)
	}
	if want := slices.Delete(values, removed, removed+1); !slices.Equal(left, want) {
		t.Fatalf("%q holds %q, want %q", after, left, want)
	}
	if strings.Count(after, "note") != strings.Count(before, "note") {
		t.Fatalf("a comment of %q is missing from %q", before, after)
	}
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
