package settings

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestTOMLAppendFollowsTheFileAndRemoveUndoesIt(t *testing.T) {
	path := []string{"t", "k"}
	for name, c := range map[string]struct{ before, after string }{
		"empty":            {"", "[t]\nk = [\"x\"]\n"},
		"other table":      {"[u]\nk = 1\n", "[u]\nk = 1\n\n[t]\nk = [\"x\"]\n"},
		"no last line end": {"a = 1", "a = 1\n\n[t]\nk = [\"x\"]"},
		"table":            {"[t] # mine\nz = 1\n[u]\n", "[t] # mine\nz = 1\nk = [\"x\"]\n[u]\n"},
		"commented header": {"[t] # mine\n", "[t] # mine\nk = [\"x\"]\n"},
		"only a sub-table": {"[t.sub]\nz = 1\n", "[t.sub]\nz = 1\n\n[t]\nk = [\"x\"]\n"},
		"quoted header":    {"[ 't' ]\n\"k\" = ['y']\n", "[ 't' ]\n\"k\" = ['y', \"x\"]\n"},
		"dotted sibling":   {"t.z = 1\n[u]\n", "t.z = 1\nt.k = [\"x\"]\n[u]\n"},
		"dotted key":       {"t.k = [\n  'y', # why\n]\n", "t.k = [\n  'y', # why\n  \"x\",\n]\n"},
		"inline table":     {"t = { z = 1 }\n", "t = { z = 1, k = [\"x\"] }\n"},
		"inline array":     {"t = { k = ['y'] }\n", "t = { k = ['y', \"x\"] }\n"},
		"CRLF and BOM":     {"\ufeffa = 1\r\n", "\ufeffa = 1\r\n\r\n[t]\r\nk = [\"x\"]\r\n"},
		"header in a text": {"a = '''\n[t]\n'''\n", "a = '''\n[t]\n'''\n\n[t]\nk = [\"x\"]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			doc, err := ParseTOML(c.before)
			must(t, err)
			must(t, doc.Append(path, "x"))
			if diff := cmp.Diff(c.after, doc.String()); diff != "" {
				t.Errorf("after Append (-want +got):\n%s", diff)
			}
			must(t, doc.RemoveString(path, "x"))
			if diff := cmp.Diff(c.before, doc.String()); diff != "" {
				t.Errorf("after RemoveString (-want +got):\n%s", diff)
			}
		})
	}
}

func TestTOMLRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"a = 1\nb =\n":   "line 2, column",
		"a = 1\na = 2\n": "already",
		"\nt = 1\n":      "line 2: t is not a table",
		"[[t]]\n":        "line 1: t is not a table",
		"[t]\nk = 'y'\n": "line 2: t.k is not an array of strings",
		"[t]\nk = [1]\n": "line 2: t.k is not an array of strings",
	} {
		doc, err := ParseTOML(text)
		if err == nil {
			err = doc.Append([]string{"t", "k"}, "x")
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTOMLKeysAndValuesStayText(t *testing.T) {
	const odd = "/a.b \"c\"\\\n\x7fé"
	doc, err := ParseTOML("")
	must(t, err)
	must(t, doc.Append([]string{"t", odd}, odd))
	if diff := cmp.Diff([]string{odd}, doc.Strings("t", odd)); diff != "" {
		t.Error(diff)
	}
}

func TestTOMLEditsLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		array, values := drawArray(t, "# note, ]\n")
		before, path := "[t]\nk = "+array+" # note\n", []string{"t", "k"}
		doc, err := ParseTOML(before)
		must(t, err)
		must(t, doc.Append(path, "x"))
		values = append(values, "x")

		i := rapid.IntRange(0, len(values)-1).Draw(t, "removed")
		must(t, doc.RemoveString(path, values[i]))
		checkRemoval(t, before, doc.String(), values, i, doc.Strings(path...))
	})
}
