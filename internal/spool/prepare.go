package spool

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tollrun/tollrun/internal/protocol"
	"github.com/tollrun/tollrun/internal/redact"
	"github.com/tollrun/tollrun/internal/verdict"
)

// A record within these bounds fits a request even if JSON escapes every byte.
const (
	maxName    = 128
	maxLine    = 2 << 10
	maxText    = 8 << 10
	maxCommand = 4 << 10
	maxArgv    = 8 << 10
	maxOthers  = 4 << 10
	maxPolicy  = 16 << 10
)

// Prepare fills in the ID, time and pid where they are unset, and bounds every field. Command, which the
// caller sets to the call's whole text, becomes the one command concerned, masked. Argv and Text stay
// as they are: the daemon compares execs with them, and masks what it stores.
func Prepare(record protocol.Record) protocol.Record {
	if record.Kind == protocol.RecordDenial && !record.Masked {
		// The word after a cd need not be a directory.
		for _, err := os.Stat(record.Dir); err != nil && record.Dir != filepath.Dir(record.Dir); _, err = os.Stat(record.Dir) {
			record.Dir, record.DirGuessed = filepath.Dir(record.Dir), true
		}
	}
	return prepare(record, redact.In(record.Dir))
}

// Accept is Prepare for the daemon, which does not look at a client's files.
func Accept(record protocol.Record) protocol.Record { return prepare(record, nil) }

func prepare(record protocol.Record, files redact.Files) protocol.Record {
	record.ID = cmp.Or(record.ID, newID())
	record.PID = cmp.Or(record.PID, os.Getpid())
	if record.Time.IsZero() {
		record.Time = time.Now()
	}
	for _, name := range []*string{&record.ID, &record.Adapter, &record.Session, &record.Call, &record.Classifier, &record.Rule} {
		*name = cut(*name, maxName)
	}
	record.Dir, record.GitDir = Path(record.Dir), Path(record.GitDir)
	if !record.Masked {
		mask(&record, files)
	}
	record.Reason, record.Text, record.Command = cut(record.Reason, maxLine), cut(record.Text, maxText), cut(record.Command, maxCommand)

	var whole bool
	record.Argv, whole = Argv(record.Argv)
	record.Exact = record.Exact && whole
	record.Others, whole = others(record.Others)
	record.OthersCut = record.OthersCut || !whole
	if p := record.Policy; p != nil && size(slices.Concat(p.Heavy, p.Light, p.Toolchains, []string{p.Resource})) > maxPolicy {
		record.Policy = nil
	}
	return record
}

func mask(record *protocol.Record, files redact.Files) {
	text := record.Command
	record.Masked, record.Command = true, ""
	switch record.Kind {
	case protocol.RecordDenial:
		record.DirGuessed = record.DirGuessed || !record.Exact || strings.Contains(record.Dir, replacement) || !redact.StandsAlone(text, record.Argv)
	case protocol.RecordFault:
		record.Reason = redact.Without(record.Reason, cut(text, maxText))
	default:
		record.Text = cmp.Or(record.Text, text)
	}
	// The canary knows its own records by the paths of its stage.
	for _, rest := range strings.Split(text, protocol.ExperimentPrefix)[1:] {
		record.Command += protocol.ExperimentPrefix + rest[:strings.IndexAny(rest+" ", " \n")] + " "
	}
	if record.Command == "" && record.Kind != protocol.RecordPass {
		record.Command = files.Command(text, record.Argv)
	}
}

// blur masks the words that Prepare left, for a record that is written to a file.
func blur(record protocol.Record) protocol.Record {
	var whole bool
	record.Argv, whole = verdict.Blur(record.Argv)
	record.Text, record.Exact, record.Others = "", record.Exact && whole, slices.Clone(record.Others)
	for i, other := range record.Others {
		record.Others[i].Argv, whole = verdict.Blur(other.Argv)
		record.Others[i].Exact = other.Exact && whole
	}
	return record
}

// others keeps as many further denied commands as fit, and reports whether those are all.
func others(commands []verdict.Command) (kept []verdict.Command, whole bool) {
	room := maxOthers
	for _, c := range commands {
		c.Argv, whole = Argv(c.Argv)
		c.Exact, c.Rule, c.GitDir = c.Exact && whole, cut(c.Rule, maxName), Path(c.GitDir)
		room -= maxName + len(c.GitDir) + size(c.Argv)
		if room < 0 {
			return kept, false
		}
		kept = append(kept, c)
	}
	return kept, true
}

// Path returns a path as it is stored, so that two of them can be compared.
func Path(path string) string { return cut(validUTF8(path), maxLine) }

const replacement = "\uFFFD"

// validUTF8 puts one U+FFFD for each run of bytes that JSON cannot carry. A word then
// reads the same whether it came from the kernel or by way of a harness and the hook.
func validUTF8(text string) string {
	text = strings.ToValidUTF8(text, replacement)
	for strings.Contains(text, replacement+replacement) {
		text = strings.ReplaceAll(text, replacement+replacement, replacement)
	}
	return text
}

// Argv returns as many of a command's words as a record holds, and whether those are all.
func Argv(argv []string) (words []string, whole bool) {
	if len(argv) == 0 {
		return nil, true
	}
	words = slices.Clone(argv)
	room := maxArgv
	for i := range words {
		words[i] = validUTF8(words[i])
		room -= size(words[i : i+1])
		if room < 0 {
			return words[:i], false
		}
	}
	return words, true
}

func size(words []string) (bytes int) {
	for _, word := range words {
		bytes += len(word) + 1
	}
	return bytes
}

const ellipsis = "…"

// WasCut reports whether a field of a prepared record may lack its end.
func WasCut(text string) bool { return strings.HasSuffix(text, ellipsis) }

func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}

func newID() string { return fmt.Sprintf("%016x", rand.Uint64()) }
