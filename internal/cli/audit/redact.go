package audit

import (
	"path"
	"slices"
	"strings"

	"github.com/tollrun/tollrun/classifier"
	"github.com/tollrun/tollrun/internal/redact"
	"github.com/tollrun/tollrun/internal/verdict"
)

// redactRecords applies today's redaction to what an older release stored, such as a call's whole text.
// Denied words and executed ones change alike, so they still match.
func redactRecords(records verdict.Records) {
	for i := range records.Denials {
		d := &records.Denials[i]
		d.Command, d.Argv = redact.Command(d.Command, d.Argv), redact.Argv(d.Argv)
		for j := range d.Execs {
			d.Execs[j].Argv = redact.Argv(d.Execs[j].Argv)
		}
		for j := range d.Permits {
			d.Permits[j].Argv = redact.Argv(d.Permits[j].Argv)
		}
	}
	for i := range records.Notes {
		note := &records.Notes[i]
		note.Command, note.Reason = noteCommand(*note), redact.Text(note.Reason)
	}
}

// noteCommand picks the command concerned by the note's rule, since a note has no words of its own.
func noteCommand(note verdict.Note) string {
	segments, plain := classifier.Commands(note.Command)
	if note.Kind == verdict.Fault || len(segments) == 0 || plain && len(segments) == 1 {
		return redact.Command(note.Command, nil)
	}
	// The rule is "git/SHAPE" or "TOOLCHAIN/CHECK", and a check is mostly named after a word of its command.
	family, check, _ := strings.Cut(note.Rule, "/")
	concerned := segments[len(segments)-1]
	for _, name := range []string{family, check} {
		i := slices.IndexFunc(segments, func(s classifier.Segment) bool {
			return slices.ContainsFunc(s.Argv, func(word string) bool { return path.Base(word) == name })
		})
		if i >= 0 {
			concerned = segments[i]
		}
	}
	return redact.Command(note.Command, concerned.Argv)
}
