package spool

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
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

// Prepare fills in the ID, time and pid where they are unset, removes secrets and bounds every
// field. Command, which the caller sets to the call's whole text, becomes the one command concerned.
func Prepare(record protocol.Record) protocol.Record {
	record.ID = cmp.Or(record.ID, newID())
	record.PID = cmp.Or(record.PID, os.Getpid())
	if record.Time.IsZero() {
		record.Time = time.Now()
	}
	for _, name := range []*string{&record.ID, &record.Adapter, &record.Session, &record.Call, &record.Classifier, &record.Rule} {
		*name = cut(*name, maxName)
	}
	record.Dir, record.GitDir = Path(record.Dir), Path(record.GitDir)
	// Redaction comes first: half a URL would hide its password.
	record.Reason = cut(redact.Text(record.Reason), maxLine)
	switch record.Kind {
	case protocol.RecordDenial:
		record.DirGuessed = record.DirGuessed || !record.Exact || strings.Contains(record.Dir, replacement) || !redact.StandsAlone(record.Command, record.Argv)
	case protocol.RecordRewrite, protocol.RecordOverride:
		record.Text = cmp.Or(record.Text, record.Command)
	}
	record.Text = cut(redact.Text(record.Text), maxText)
	// A pass is never stored, and the canary knows its own records by their whole text.
	if record.Kind == protocol.RecordPass || strings.Contains(record.Command, protocol.ExperimentPrefix) {
		record.Command = cut(redact.Text(record.Command), maxText)
	} else {
		record.Command = cut(redact.Command(record.Command, record.Argv), maxCommand)
	}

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

// Argv returns a command's words as they may be stored, and whether those are all of them.
func Argv(argv []string) (words []string, whole bool) {
	if len(argv) == 0 {
		return nil, true
	}
	words = redact.Argv(argv)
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
